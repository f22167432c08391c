// Each channel has a filter of its own, so channels fill the vectors and there is no product.
#include "device/alignment.hpp"
#include "device/cpu/convolvers/convolvers.hpp"

namespace lungo::cpu {
namespace {

// The rows of a pass, cut into stretches. The weights of a tap lie together.
class Stretches {
 public:
  Stretches(const Crew& crew, const ConvolutionPass& pass)
      : pass_(pass),
        // Each value costs a load, as a dozen of a product's multiplications do.
        parts_(crew.threads_for(12 * static_cast<double>(pass.pixels()) *
                                static_cast<double>((pass.taps() + 1) * pass.source_channels))) {}

  Index parts() const { return parts_; }
  Index weight_floats() const { return aligned(pass_.all_taps() * pass_.source_channels); }

  // Calls `work(stretch, where its first result lies, part)`.
  template <typename Work>
  void for_each(const Work& work) const {
    const std::vector<Range> runs = alike_columns();
    const Course& down = pass_.down;
    const Course& across = pass_.across;
    in_parts(parts_, [&](Index part) {
      std::vector<Stretch::Tap> taps;
      const Range lines = share_of(pass_.batch * down.count, part, parts_);
      for (Index line = lines.begin; line < lines.end; ++line) {
        const Index image = line / down.count;
        const Index row = line % down.count;
        for (const Range& run : runs) {
          list_taps(image, row, run.begin, taps);
          work(Stretch{taps, run.size(), pass_.source_channels,
                       pass_.source_at(0, 0, across.source_step),
                       pass_.result_at(0, 0, across.result_step)},
               pass_.result_at(image, down.result_of(row), across.result_of(run.begin)), part);
        }
      }
    });
  }

 private:
  std::vector<Range> alike_columns() const {
    std::vector<Range> runs;
    for (Index i = 0; i < pass_.across.count; ++i) {
      if (i == 0 || pass_.across.taps_inside(i) != pass_.across.taps_inside(i - 1))
        runs.push_back({i, i});
      ++runs.back().end;
    }
    return runs;
  }

  void list_taps(Index image, Index row, Index column, std::vector<Stretch::Tap>& taps) const {
    const Range rows = pass_.down.taps_inside(row);
    const Range columns = pass_.across.taps_inside(column);
    taps.clear();
    for (Index i = rows.begin; i < rows.end; ++i) {
      for (Index j = columns.begin; j < columns.end; ++j) {
        taps.push_back({pass_.source_at(image, pass_.down.source_of(row, i),
                                        pass_.across.source_of(column, j)),
                        pass_.weight_of(i, j) * pass_.source_channels});
      }
    }
  }

  ConvolutionPass pass_;
  Index parts_;
};

class DepthwisePass {
 public:
  DepthwisePass(const Crew& crew, const ConvolutionPass& pass, const Operands& operands)
      : kernels_(crew.kernels), pass_(pass), stretches_(crew, pass), operands_(operands) {}

  Index workspace_floats() const { return stretches_.weight_floats(); }

  Index prepared_floats() const { return stretches_.weight_floats(); }

  void prepare(float* weights) const {
    const Index taps = pass_.all_taps();
    std::vector<Index> places(taps);
    for (Index tap = 0; tap < taps; ++tap) places[tap] = tap * pass_.source_channels;
    kernels_.transpose(operands_.w, taps, pass_.source_channels, places, weights);
  }

  void run(float* workspace) const {
    if (!pass_.prepared) prepare(workspace);
    const float* weights = pass_.prepared ? operands_.w : workspace;
    std::vector<std::vector<Index>> unmeasured(stretches_.parts());
    stretches_.for_each([&](const Stretch& stretch, Index place, Index part) {
      kernels_.weigh_taps(stretch, operands_.source, weights, operands_.epilogue.from(0, place),
                          operands_.result + place);
      if (!operands_.epilogue.measured) return;
      for (Index i = 0; i < stretch.pixels; ++i)
        unmeasured[part].push_back(place + i * stretch.result_step);
      if (unmeasured[part].size() >= kPixelsWorthMeasuring) measure(unmeasured[part], part);
    });
    for (Index part = 0; operands_.epilogue.measured && part < stretches_.parts(); ++part)
      measure(unmeasured[part], part);
  }

 private:
  static constexpr std::size_t kPixelsWorthMeasuring = 48;

  void measure(std::vector<Index>& places, Index part) const {
    operands_.measure(kernels_, places, {0, pass_.result_channels}, part);
    places.clear();
  }

  const Kernels& kernels_;
  ConvolutionPass pass_;
  Stretches stretches_;
  Operands operands_;
};

class DepthwiseGradient {
 public:
  DepthwiseGradient(const Crew& crew, const ConvolutionPass& pass, const GradientOperands& operands)
      : kernels_(crew.kernels), pass_(pass), stretches_(crew, pass), operands_(operands) {}

  Index workspace_floats() const { return stretches_.parts() * stretches_.weight_floats(); }

  void run(float* sums) const {
    const Index part_step = stretches_.weight_floats();
    std::fill_n(sums, workspace_floats(), 0.0F);
    stretches_.for_each([&](const Stretch& stretch, Index place, Index part) {
      kernels_.correlate_taps(stretch, operands_.x, operands_.dy + place, sums + part * part_step);
    });
    const Index taps = pass_.all_taps();
    const Index channels = pass_.source_channels;
    for (Index part = 0; part < stretches_.parts(); ++part, sums += part_step) {
      for (Index c = 0; c < channels; ++c) {
        for (Index tap = 0; tap < taps; ++tap)
          operands_.dw[c * taps + tap] += sums[tap * channels + c];
      }
    }
  }

 private:
  const Kernels& kernels_;
  ConvolutionPass pass_;
  Stretches stretches_;
  GradientOperands operands_;
};

}  // namespace

std::unique_ptr<Convolver> make_depthwise(const Crew& crew) {
  return std::make_unique<PassConvolver<DepthwisePass, DepthwiseGradient>>("depthwise", crew);
}

}  // namespace lungo::cpu
