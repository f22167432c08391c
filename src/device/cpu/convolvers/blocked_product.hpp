// A pass as the product of two packed matrices: rows of pixels or tiles, and columns of filters.
#pragma once

#include "device/cpu/convolvers/parts.hpp"

namespace lungo::cpu {

/// The smaller of the two is packed once, for all threads. Each packs the other a block at a time,
/// and uses it while it is in the cache.
class BlockedProduct {
 public:
  struct Sizes {
    Blocks rows;
    Blocks columns;
    // Either is none if it is not packed beforehand.
    Index row_block_floats;
    Index column_block_floats;
    Index scratch_floats;
    double multiplications;
    /// Threads take whole rows, as they do in the layers around, so that no result has to pass
    /// from one core's cache to another's. The columns must need no packing.
    bool divides_rows = false;
  };

  /// `prepared_columns` are those of an earlier `prepare`, if there was one.
  BlockedProduct(const Crew& crew, const Sizes& sizes, const float* prepared_columns = nullptr);
  BlockedProduct(const BlockedProduct&) = delete;
  BlockedProduct& operator=(const BlockedProduct&) = delete;
  virtual ~BlockedProduct() = default;

  Index workspace_floats() const;
  /// Packs all the columns, for any number of runs.
  Index prepared_floats() const { return all_columns_floats(); }
  void prepare(float* columns) const;
  void run(float* workspace) const;

 protected:
  struct Thread {
    Index part;
    float* scratch;
  };

  const Kernels& kernels() const { return kernels_; }
  const Sizes& sizes() const { return sizes_; }

 private:
  virtual void pack_rows(Range rows, float* to) const = 0;
  virtual void pack_columns(Range columns, float* to) const = 0;
  /// What packing them will read, as far as it lies in one piece.
  virtual std::span<const float> source_of_rows(Range rows) const = 0;
  virtual std::span<const float> source_of_columns(Range columns) const = 0;
  /// Writes that block of the result, and fetches `ahead` into the cache.
  virtual void multiply(Range rows, const float* packed_rows, Range columns,
                        const float* packed_columns, Thread thread,
                        std::span<const float> ahead) const = 0;

  Index all_rows_floats() const { return sizes_.rows.count * sizes_.row_block_floats; }
  Index all_columns_floats() const { return sizes_.columns.count * sizes_.column_block_floats; }
  bool shares_rows() const { return all_rows_floats() < all_columns_floats(); }
  Index own_floats() const;
  void run_by_rows(float* workspace) const;
  /// Of the kind that is not shared.
  std::span<const float> source_of_block(Index block, const float* all_columns) const;

  const Kernels& kernels_;
  Sizes sizes_;
  Index parts_;
  const float* prepared_columns_;
};

}  // namespace lungo::cpu
