// Each channel has a filter of its own, so channels fill the vectors and there is no product.
#include "device/alignment.hpp"
#include "device/cpu/convolvers/convolvers.hpp"

namespace lungo::cpu {
namespace {

// The rows of a sweep, cut into stretches. The weights of a tap lie together.
class Stretches {
 public:
  Stretches(const Crew& crew, const Sweep& sweep)
      : sweep_(sweep),
        // Each value costs a load, as a dozen of a product's multiplications do.
        parts_(crew.threads_for(12 * static_cast<double>(sweep.pixels()) *
                                static_cast<double>((sweep.taps() + 1) * sweep.source_channels))) {}

  Index parts() const { return parts_; }
  Index weight_floats() const { return aligned(sweep_.all_taps() * sweep_.source_channels); }

  // Calls `work(stretch, where its first result lies, part)`.
  template <typename Work>
  void for_each(const Work& work) const {
    const std::vector<Range> runs = alike_columns();
    const Course& down = sweep_.down;
    const Course& across = sweep_.across;
    in_parts(parts_, [&](Index part) {
      std::vector<Stretch::Tap> taps;
      const Range lines = share_of(sweep_.batch * down.count, part, parts_);
      for (Index line = lines.begin; line < lines.end; ++line) {
        const Index image = line / down.count;
        const Index row = line % down.count;
        for (const Range& run : runs) {
          list_taps(image, row, run.begin, taps);
          work(Stretch{taps, run.size(), sweep_.source_channels,
                       sweep_.source_at(0, 0, across.source_step),
                       sweep_.result_at(0, 0, across.result_step)},
               sweep_.result_at(image, down.result_of(row), across.result_of(run.begin)), part);
        }
      }
    });
  }

 private:
  std::vector<Range> alike_columns() const {
    std::vector<Range> runs;
    for (Index i = 0; i < sweep_.across.count; ++i) {
      if (i == 0 || sweep_.across.taps_inside(i) != sweep_.across.taps_inside(i - 1))
        runs.push_back({i, i});
      ++runs.back().end;
    }
    return runs;
  }

  void list_taps(Index image, Index row, Index column, std::vector<Stretch::Tap>& taps) const {
    const Range rows = sweep_.down.taps_inside(row);
    const Range columns = sweep_.across.taps_inside(column);
    taps.clear();
    for (Index i = rows.begin; i < rows.end; ++i) {
      for (Index j = columns.begin; j < columns.end; ++j) {
        taps.push_back({sweep_.source_at(image, sweep_.down.source_of(row, i),
                                         sweep_.across.source_of(column, j)),
                        sweep_.weight_of(i, j) * sweep_.source_channels});
      }
    }
  }

  Sweep sweep_;
  Index parts_;
};

class DepthwiseSweep {
 public:
  DepthwiseSweep(const Crew& crew, const Sweep& sweep, const Operands& operands)
      : kernels_(crew.kernels), sweep_(sweep), stretches_(crew, sweep), operands_(operands) {}

  Index workspace_floats() const { return stretches_.weight_floats(); }

  void run(float* weights) const {
    const Index taps = sweep_.all_taps();
    std::vector<Index> places(taps);
    for (Index tap = 0; tap < taps; ++tap) places[tap] = tap * sweep_.source_channels;
    kernels_.transpose(operands_.w, taps, sweep_.source_channels, places, weights);
    std::vector<std::vector<Index>> unmeasured(stretches_.parts());
    stretches_.for_each([&](const Stretch& stretch, Index place, Index part) {
      kernels_.weigh_taps(stretch, operands_.source, weights, operands_.finish.from(0, place),
                          operands_.result + place);
      if (!operands_.measured) return;
      for (Index i = 0; i < stretch.pixels; ++i)
        unmeasured[part].push_back(place + i * stretch.result_step);
      if (unmeasured[part].size() >= kPixelsWorthMeasuring) measure(unmeasured[part], part);
    });
    for (Index part = 0; operands_.measured && part < stretches_.parts(); ++part)
      measure(unmeasured[part], part);
  }

 private:
  static constexpr std::size_t kPixelsWorthMeasuring = 48;

  void measure(std::vector<Index>& places, Index part) const {
    operands_.measure(kernels_, places, {0, sweep_.result_channels}, part);
    places.clear();
  }

  const Kernels& kernels_;
  Sweep sweep_;
  Stretches stretches_;
  Operands operands_;
};

class DepthwiseGradient {
 public:
  DepthwiseGradient(const Crew& crew, const Sweep& sweep, const GradientOperands& operands)
      : kernels_(crew.kernels), sweep_(sweep), stretches_(crew, sweep), operands_(operands) {}

  Index workspace_floats() const { return stretches_.parts() * stretches_.weight_floats(); }

  void run(float* sums) const {
    const Index part_step = stretches_.weight_floats();
    std::fill_n(sums, workspace_floats(), 0.0F);
    stretches_.for_each([&](const Stretch& stretch, Index place, Index part) {
      kernels_.correlate_taps(stretch, operands_.x, operands_.dy + place, sums + part * part_step);
    });
    const Index taps = sweep_.all_taps();
    const Index channels = sweep_.source_channels;
    for (Index part = 0; part < stretches_.parts(); ++part, sums += part_step) {
      for (Index c = 0; c < channels; ++c) {
        for (Index tap = 0; tap < taps; ++tap)
          operands_.dw[c * taps + tap] += sums[tap * channels + c];
      }
    }
  }

 private:
  const Kernels& kernels_;
  Sweep sweep_;
  Stretches stretches_;
  GradientOperands operands_;
};

}  // namespace

std::unique_ptr<FusingConvolver> make_depthwise(const Crew& crew) {
  return std::make_unique<SweepingConvolver<DepthwiseSweep, DepthwiseGradient>>("depthwise", crew);
}

}  // namespace lungo::cpu
