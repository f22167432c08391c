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
  };

  BlockedProduct(const Crew& crew, const Sizes& sizes);
  BlockedProduct(const BlockedProduct&) = delete;
  BlockedProduct& operator=(const BlockedProduct&) = delete;
  virtual ~BlockedProduct() = default;

  Index workspace_floats() const;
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
  Index own_floats() const;

  const Kernels& kernels_;
  Sizes sizes_;
  Index parts_;
};

}  // namespace lungo::cpu
