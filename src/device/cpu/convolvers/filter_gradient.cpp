#include "device/cpu/convolvers/filter_gradient.hpp"

#include "device/alignment.hpp"

namespace lungo::cpu {
namespace {

// Gradients are packed in strips of this many filters.
constexpr Index kStrip = kMostLanes;
constexpr Index kMostSumsApart = 1 << 20;
constexpr Index kFiltersAtOnce = 64;
constexpr Index kColumnsAtOnce = 64;

// Packed rows should stay in cache, yet be enough to repay a pass over the sums.
struct Packing {
  Index floats;
  Index fewest_rows;
  Index most_rows;
};
constexpr Packing kApart{1 << 16, 64, 256};
constexpr Packing kTogether{1 << 21, 256, 512};

Index rows_at_once(const FilterGradient::Sizes& s, const Packing& packing) {
  const PointTerm& points = s.terms.points;
  const Index fitting = packing.floats / (points.result * s.filters + points.source * s.columns);
  return std::min(s.rows, std::clamp(fitting, packing.fewest_rows, packing.most_rows));
}

}  // namespace

FilterGradient::FilterGradient(const Crew& crew, const Sizes& sizes, Multiply product)
    : kernels_(crew.kernels),
      product_(product),
      sizes_(sizes),
      parts_(crew.threads_for(
          static_cast<double>(sizes.rows) *
          static_cast<double>(std::ssize(sizes.terms.all) * sizes.filters * sizes.columns))),
      apart_(sizes.terms.points.filter * sizes.filters * sizes.columns <= kMostSumsApart),
      rows_at_once_(rows_at_once(sizes, apart_ ? kApart : kTogether)),
      filter_blocks_(sizes.filters, kFiltersAtOnce, kStrip),
      column_blocks_(sizes.columns, kColumnsAtOnce, crew.kernels.panel) {
  if (apart_) parts_ = std::min(parts_, divide_up(sizes.rows, rows_at_once_));
}

FilterGradient::Packed FilterGradient::packed_in(float* memory) const {
  const auto panels_for = [&](Index columns, Index width) {
    const Index panel_step = staggered(rows_at_once_ * width);
    return Panels{memory, width, panel_step, staggered(divide_up(columns, width) * panel_step)};
  };
  Packed packed{panels_for(sizes_.filters, kStrip), panels_for(sizes_.columns, kernels_.panel)};
  if (memory != nullptr)
    packed.inputs.data += sizes_.terms.points.result * packed.gradients.point_step;
  return packed;
}

Index FilterGradient::packed_floats() const {
  const Packed packed = packed_in(nullptr);
  return aligned(sizes_.terms.points.result * packed.gradients.point_step +
                 sizes_.terms.points.source * packed.inputs.point_step);
}

FilterGradient::Sums FilterGradient::sums_in(float* memory) const {
  const Index filters = apart_ ? sizes_.filters : filter_blocks_.longest;
  const Index columns = apart_ ? round_up(sizes_.columns, kMostLanes) : column_blocks_.longest;
  return {memory, columns, staggered(filters * columns)};
}

Index FilterGradient::sums_floats() const {
  return aligned(sizes_.terms.points.filter * sums_in(nullptr).point_step);
}

// A thread's sums, its scratch, and perhaps its packed rows.
Index FilterGradient::own_floats() const {
  return sums_floats() + aligned(kRowsInScratch * sizes_.columns + kMostLanes) +
         (apart_ ? packed_floats() : 0);
}

Index FilterGradient::workspace_floats() const {
  return parts_ * own_floats() + (apart_ ? 0 : packed_floats());
}

void FilterGradient::run(float* workspace) const {
  apart_ ? run_apart(workspace) : run_together(workspace);
}

void FilterGradient::pack(Range rows, Index first_row, Packed to, float* scratch) const {
  to.gradients.data = to.gradients.at(first_row, 0);
  to.inputs.data = to.inputs.at(first_row, 0);
  pack_gradients(rows, to.gradients);
  pack_inputs(rows, to.inputs, scratch);
}

void FilterGradient::multiply(const Packed& packed, Index rows, Range filters, Range columns,
                              const Sums& sums, bool adds, const Sources& ahead) const {
  const Index products = std::ssize(sizes_.terms.all) * divide_up(filters.size(), kStrip);
  Index done = 0;
  BegunSums begun;
  for (const PointTerm& term : sizes_.terms.all) {
    const bool is_begun = begun.is_begun_by_earlier_term(term.filter) || adds;
    for (Index first = filters.begin; first < filters.end; first += kStrip, ++done) {
      float* c =
          sums.data + term.filter * sums.point_step + (first - filters.begin) * sums.filter_step;
      product_({.rows = std::min(kStrip, filters.end - first),
                .columns = round_up(columns.size(), kernels_.lanes),
                .depth = rows,
                .a = packed.gradients.at(0, first) + term.result * packed.gradients.point_step,
                .a_row_step = 1,
                .a_depth_step = kStrip,
                .b = packed.inputs.at(0, columns.begin) + term.source * packed.inputs.point_step,
                .b_panel_step = packed.inputs.panel_step,
                .c = c,
                .c_row_step = sums.filter_step,
                .epilogue = {.addend = is_begun ? c : nullptr},
                .ahead = {share_of(ahead[0], done, products), share_of(ahead[1], done, products)}});
    }
  }
}

void FilterGradient::run_apart(float* workspace) const {
  const Range all_filters{0, sizes_.filters};
  const Range all_columns{0, sizes_.columns};
  in_parts(parts_, [&](Index part) {
    float* own = workspace + part * own_floats();
    const Packed packed = packed_in(own + own_floats() - packed_floats());
    const Range share = share_of(sizes_.rows, part, parts_);
    const Blocks batches(share.size(), rows_at_once_, 1);
    for (Index batch = 0; batch < batches.count; ++batch) {
      const Range rows{share.begin + batches[batch].begin, share.begin + batches[batch].end};
      pack(rows, 0, packed, own + sums_floats());
      multiply(packed, rows.size(), all_filters, all_columns, sums_in(own), batch > 0,
               sources_of({rows.end, std::min(rows.end + rows.size(), share.end)}));
    }
  });
  const Sums first = sums_in(workspace);
  const Index part_step = own_floats();
  share_items(sizes_.filters, parts_, [&](Index filter, Index /*part*/) {
    for (Index part = 0; part < parts_; ++part) {
      add(filter, all_columns, first.data + part * part_step + filter * first.filter_step,
          first.point_step);
    }
  });
}

void FilterGradient::run_together(float* workspace) const {
  const Index part_step = own_floats();
  const Packed packed = packed_in(workspace + parts_ * part_step);
  const Blocks batches(sizes_.rows, rows_at_once_, 1);
  for (Index batch = 0; batch < batches.count; ++batch) {
    const Range rows = batches[batch];
    in_parts(parts_, [&](Index part) {
      const Range share = share_of(rows.size(), part, parts_);
      pack({rows.begin + share.begin, rows.begin + share.end}, share.begin, packed,
           workspace + part * part_step + sums_floats());
    });
    share_items(filter_blocks_.count * column_blocks_.count, parts_, [&](Index item, Index part) {
      const Range filters = filter_blocks_[item / column_blocks_.count];
      const Range columns = column_blocks_[item % column_blocks_.count];
      const Sums sums = sums_in(workspace + part * part_step);
      multiply(packed, rows.size(), filters, columns, sums, false);
      for (Index i = 0; i < filters.size(); ++i)
        add(filters.begin + i, columns, sums.data + i * sums.filter_step, sums.point_step);
    });
  }
}

}  // namespace lungo::cpu
