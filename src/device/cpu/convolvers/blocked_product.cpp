#include "device/cpu/convolvers/blocked_product.hpp"

#include "device/alignment.hpp"

namespace lungo::cpu {

BlockedProduct::BlockedProduct(const Crew& crew, const Sizes& sizes, const float* prepared_columns)
    : kernels_(crew.kernels),
      sizes_(sizes),
      parts_(crew.threads_for(sizes.multiplications)),
      prepared_columns_(prepared_columns) {
  for (Index* floats :
       {&sizes_.row_block_floats, &sizes_.column_block_floats, &sizes_.scratch_floats}) {
    *floats = aligned(*floats);
  }
  // With few blocks, one more or less is much of a thread's work.
  if (sizes_.divides_rows || sizes_.rows.count * sizes_.columns.count % parts_ != 0)
    sizes_.rows = sizes_.rows.shared_by(parts_);
  parts_ = std::min(parts_, sizes_.rows.count * sizes_.columns.count);
}

// With room for either kind of block, sharing the other kind for a smaller batch needs no more.
Index BlockedProduct::own_floats() const {
  return sizes_.scratch_floats + std::max(sizes_.row_block_floats, sizes_.column_block_floats);
}

Index BlockedProduct::workspace_floats() const {
  return parts_ * own_floats() + std::min(all_rows_floats(), all_columns_floats());
}

void BlockedProduct::prepare(float* columns) const {
  const Blocks& blocks = sizes_.columns;
  share_items(blocks.count, std::min(parts_, blocks.count), [&](Index block, Index /*part*/) {
    pack_columns(blocks[block], columns + block * sizes_.column_block_floats);
  });
}

void BlockedProduct::run(float* workspace) const {
  const Sizes& s = sizes_;
  float* shared = workspace + parts_ * own_floats();
  const float* all_columns = prepared_columns_;
  if (shares_rows() && s.divides_rows && s.rows.count >= parts_) return run_by_rows(workspace);
  if (shares_rows() && s.row_block_floats > 0) {
    share_items(s.rows.count, std::min(parts_, s.rows.count), [&](Index block, Index /*part*/) {
      pack_rows(s.rows[block], shared + block * s.row_block_floats);
    });
  } else if (!shares_rows() && all_columns == nullptr && s.column_block_floats > 0) {
    prepare(shared);
    all_columns = shared;
  }

  const Blocks& inner = shares_rows() ? s.rows : s.columns;
  const Blocks& outer = shares_rows() ? s.columns : s.rows;
  const bool packs = shares_rows() ? all_columns == nullptr : s.row_block_floats > 0;
  in_parts(parts_, [&](Index part) {
    float* scratch = workspace + part * own_floats();
    float* own = scratch + s.scratch_floats;
    const Range items = share_of(outer.count * inner.count, part, parts_);
    for (Index item = items.begin; item < items.end; ++item) {
      const Index mine = item / inner.count;
      const Index theirs = item % inner.count;
      if (packs && (theirs == 0 || item == items.begin))
        shares_rows() ? pack_columns(outer[mine], own) : pack_rows(outer[mine], own);
      std::span<const float> ahead;
      if ((mine + 1) * inner.count < items.end)
        ahead = share_of(source_of_block(mine + 1, all_columns), theirs, inner.count);
      const Index row = shares_rows() ? theirs : mine;
      const Index column = shares_rows() ? mine : theirs;
      multiply(s.rows[row], shares_rows() ? shared + row * s.row_block_floats : own,
               s.columns[column],
               all_columns != nullptr ? all_columns + column * s.column_block_floats : own,
               {part, scratch}, ahead);
    }
  });
}

// A block of columns stays in the cache for all of a thread's rows.
void BlockedProduct::run_by_rows(float* workspace) const {
  const Sizes& s = sizes_;
  float* all_rows = workspace + parts_ * own_floats();
  in_parts(parts_, [&](Index part) {
    const Range rows = share_of(s.rows.count, part, parts_);
    for (Index column = 0; column < s.columns.count; ++column) {
      std::span<const float> next;
      if (column + 1 < s.columns.count) next = source_of_block(column + 1, prepared_columns_);
      for (Index row = rows.begin; row < rows.end; ++row) {
        float* packed = all_rows + row * s.row_block_floats;
        if (column == 0 && s.row_block_floats > 0) pack_rows(s.rows[row], packed);
        multiply(s.rows[row], packed, s.columns[column],
                 prepared_columns_ != nullptr ? prepared_columns_ + column * s.column_block_floats
                                              : nullptr,
                 {part, workspace + part * own_floats()},
                 share_of(next, row - rows.begin, rows.size()));
      }
    }
  });
}

std::span<const float> BlockedProduct::source_of_block(Index block,
                                                       const float* all_columns) const {
  if (!shares_rows()) return source_of_rows(sizes_.rows[block]);
  if (all_columns == nullptr) return source_of_columns(sizes_.columns[block]);
  return {all_columns + block * sizes_.column_block_floats,
          all_columns + (block + 1) * sizes_.column_block_floats};
}

}  // namespace lungo::cpu
