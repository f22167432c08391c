// The filters' gradient as a sum, over rows of pixels or tiles, of the products of each output
// channel's gradient with each of the values that its filter read.
#pragma once

#include "device/cpu/convolvers/parts.hpp"
#include "device/cpu/convolvers/point_terms.hpp"

namespace lungo::cpu {

/// Where the sums are few, each thread keeps them all for its share of the rows. Otherwise all
/// threads pack some rows together, and each then takes its share of the sums.
class FilterGradient {
 public:
  static constexpr std::array<PointTerm, 1> kOnlyTerm{};

  struct Sizes {
    Index rows;
    Index filters;
    Index columns;
    PointTerms terms = {kOnlyTerm, {1, 1, 1}};  ///< There is a product for each.
  };

  using Multiply = decltype(Kernels::multiply);

  FilterGradient(const Crew& crew, const Sizes& sizes, Multiply product);
  FilterGradient(const FilterGradient&) = delete;
  FilterGradient& operator=(const FilterGradient&) = delete;
  virtual ~FilterGradient() = default;

  Index workspace_floats() const;
  void run(float* workspace) const;

 protected:
  static constexpr Index kRowsInScratch = 16;

  using Sources = decltype(Product::ahead);

  const Kernels& kernels() const { return kernels_; }

 private:
  struct Packed {
    Panels gradients;
    Panels inputs;
  };
  struct Sums {
    float* data;
    Index filter_step;
    Index point_step;
  };

  /// Both start at row 0 of `to`. The scratch has room for the columns of kRowsInScratch rows, and
  /// a vector.
  virtual void pack_gradients(Range rows, const Panels& to) const = 0;
  virtual void pack_inputs(Range rows, const Panels& to, float* scratch) const = 0;
  /// Roughly, the memory that packing these rows is the first to read.
  virtual Sources sources_of(Range rows) const = 0;
  /// Adds these sums to the gradient of one filter.
  virtual void add(Index filter, Range columns, const float* sums, Index point_step) const = 0;

  void run_apart(float* workspace) const;
  void run_together(float* workspace) const;
  void pack(Range rows, Index first_row, Packed to, float* scratch) const;
  void multiply(const Packed& packed, Index rows, Range filters, Range columns, const Sums& sums,
                bool adds, const Sources& ahead = {}) const;

  Packed packed_in(float* memory) const;
  Index packed_floats() const;
  Sums sums_in(float* memory) const;
  Index sums_floats() const;
  Index own_floats() const;

  const Kernels& kernels_;
  Multiply product_;
  Sizes sizes_;
  Index parts_;
  bool apart_;
  Index rows_at_once_;
  Blocks filter_blocks_;
  Blocks column_blocks_;
};

}  // namespace lungo::cpu
