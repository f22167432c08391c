#include "device/cpu/convolvers/blocked_product.hpp"

#include "device/alignment.hpp"

namespace lungo::cpu {

BlockedProduct::BlockedProduct(const Crew& crew, const Sizes& sizes)
    : kernels_(crew.kernels),
      sizes_(sizes),
      parts_(std::min(crew.threads_for(sizes.multiplications),
                      sizes.rows.count * sizes.columns.count)) {
  for (Index* floats :
       {&sizes_.row_block_floats, &sizes_.column_block_floats, &sizes_.scratch_floats}) {
    *floats = aligned(*floats);
  }
}

// With room for either kind of block, sharing the other kind for a smaller batch needs no more.
Index BlockedProduct::own_floats() const {
  return sizes_.scratch_floats + std::max(sizes_.row_block_floats, sizes_.column_block_floats);
}

Index BlockedProduct::workspace_floats() const {
  return parts_ * own_floats() + std::min(all_rows_floats(), all_columns_floats());
}

void BlockedProduct::run(float* workspace) const {
  const Sizes& s = sizes_;
  const bool shares_rows = all_rows_floats() < all_columns_floats();
  const Blocks& inner = shares_rows ? s.rows : s.columns;
  const Blocks& outer = shares_rows ? s.columns : s.rows;
  const Index inner_floats = shares_rows ? s.row_block_floats : s.column_block_floats;
  const Index outer_floats = shares_rows ? s.column_block_floats : s.row_block_floats;
  float* shared = workspace + parts_ * own_floats();

  if (inner_floats > 0) {
    share_items(inner.count, std::min(parts_, inner.count), [&](Index block, Index /*part*/) {
      float* to = shared + block * inner_floats;
      shares_rows ? pack_rows(inner[block], to) : pack_columns(inner[block], to);
    });
  }
  in_parts(parts_, [&](Index part) {
    float* scratch = workspace + part * own_floats();
    float* own = scratch + s.scratch_floats;
    const Range items = share_of(outer.count * inner.count, part, parts_);
    for (Index item = items.begin; item < items.end; ++item) {
      const Range mine = outer[item / inner.count];
      const Index block = item % inner.count;
      if (outer_floats > 0 && (block == 0 || item == items.begin))
        shares_rows ? pack_columns(mine, own) : pack_rows(mine, own);
      std::span<const float> ahead;
      if ((item / inner.count + 1) * inner.count < items.end) {
        const Range next = outer[item / inner.count + 1];
        ahead = share_of(shares_rows ? source_of_columns(next) : source_of_rows(next), block,
                         inner.count);
      }
      const float* theirs = shared + block * inner_floats;
      shares_rows ? multiply(inner[block], theirs, mine, own, {part, scratch}, ahead)
                  : multiply(mine, own, inner[block], theirs, {part, scratch}, ahead);
    }
  });
}

}  // namespace lungo::cpu
