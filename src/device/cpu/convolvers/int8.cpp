// The direct way in whole numbers. The input becomes bytes on its way into the product.
#include <atomic>

#include "device/alignment.hpp"
#include "device/cpu/convolvers/blocked_product.hpp"
#include "device/cpu/convolvers/convolvers.hpp"
#include "device/cpu/convolvers/windows.hpp"

namespace lungo::cpu {
namespace {

Int8Order order_of(const Convolution& p) {
  return {p.in_channels, p.kernel.count()};
}

std::uint8_t* bytes_at(float* words) {
  return reinterpret_cast<std::uint8_t*>(words);
}

// Where the parts of prepared filters lie. The first float says whether their runs fit 16 bits.
struct PreparedLayout {
  PreparedLayout(const Kernels& kernels, const Convolution& p)
      : scales(aligned(1)),
        shifts(scales + aligned(p.out_channels)),
        panels(shifts + aligned(p.out_channels)),
        panel_step(order_of(p).quads() * kernels.panel),
        end(panels + divide_up(p.out_channels, kernels.panel) * panel_step) {}

  Index scales;
  Index shifts;
  Index panels;
  Index panel_step;
  Index end;
};

// With 1x1 filters, each thread quantises the pixels that it multiplies. Larger windows overlap,
// and are gathered from a copy of the input in bytes.
class Int8Pass : public BlockedProduct {
 public:
  Int8Pass(const Crew& crew, const Convolution& p, const Quantization& input,
           const Operands& operands)
      : BlockedProduct(crew, sizes_of(crew.kernels, p)),
        crew_(crew),
        quads_(*crew.kernels.quads()),
        order_(order_of(p)),
        layout_(crew.kernels, p),
        input_(input),
        pass_(forward_pass(p).between(operands.source, operands.result)),
        operands_(operands) {}

  Index workspace_floats() const { return copy_floats() + BlockedProduct::workspace_floats(); }

  void run(float* workspace) {
    if (!windows_are_pixels(pass_)) quantize_source(workspace);
    BlockedProduct::run(workspace + copy_floats());
  }

 private:
  static Sizes sizes_of(const Kernels& kernels, const Convolution& p) {
    const ConvolutionPass pass = forward_pass(p);
    const Index quads = order_of(p).quads();
    const Blocks pixels = pixel_blocks(pass, quads);
    const Blocks filters = filter_blocks(kernels, pass, quads);
    return {pixels,
            filters,
            pixels.longest * staggered(quads) + kMostLanes,
            0,
            0,
            static_cast<double>(pixels.total) * static_cast<double>(2 * quads * filters.total)};
  }

  Index source_pixels() const {
    return pass_.batch * pass_.down.source_size * pass_.across.source_size;
  }
  Index copy_floats() const {
    return windows_are_pixels(pass_) ? 0 : aligned(source_pixels() * order_.padded_channels() / 4);
  }

  void quantize_source(float* copy) {
    const Index channels = order_.channels;
    const Index step = order_.padded_channels();
    const Index parts = crew_.threads_for(4 * static_cast<double>(source_pixels() * step));
    in_parts(parts, [&](Index part) {
      const Range pixels = share_of(source_pixels(), part, parts);
      quads_.quantize(operands_.source + pass_.source_at(0, 0, pixels.begin), pixels.size(),
                      channels, input_, bytes_at(copy) + pixels.begin * step, step);
    });
    pass_.source_channels = step;
    pass_.source_gap = 0;
    operands_.source = {copy, DataType::kInt8};
  }

  void pack_rows(Range pixels, float* to) const override {
    const Index step = staggered(order_.quads());
    if (!windows_are_pixels(pass_))
      return gather_windows(kernels(), pass_, operands_.source, pixels, to, step,
                            input_.zero_point);
    quads_.quantize(operands_.source + pass_.source_at(0, 0, pixels.begin), pixels.size(),
                    order_.channels, input_, bytes_at(to), step * kFloatBytes);
  }

  void pack_columns(Range /*filters*/, float* /*to*/) const override {}
  std::span<const float> source_of_columns(Range /*filters*/) const override { return {}; }

  std::span<const float> source_of_rows(Range pixels) const override {
    return memory_of(operands_.source, pass_.newly_read(pixels));
  }

  // What a row holds past its window meets weights of zero.
  void multiply(Range pixels, const float* windows, Range filters, const float* /*packed*/,
                Thread /*thread*/, std::span<const float> ahead) const override {
    const Places places = places_of(pass_, pixels);
    const float* prepared = operands_.w;
    EpilogueOperands epilogue = operands_.epilogue;
    epilogue.scale = prepared + layout_.scales;
    epilogue.shift = prepared + layout_.shifts;
    const auto product = prepared[0] != 0 ? quads_.multiply_in_runs : quads_.multiply;
    product({.rows = pixels.size(),
             .columns = filters.size(),
             .depth = order_.quads(),
             .a = windows,
             .a_row_step = staggered(order_.quads()),
             .b = prepared + layout_.panels + filters.begin * order_.quads(),
             .b_panel_step = layout_.panel_step,
             .c = operands_.result + filters.begin,
             .c_rows = places.data(),
             .epilogue = epilogue.from(filters.begin, filters.begin),
             .ahead = {ahead}});
  }

  Crew crew_;
  const QuadKernels& quads_;
  Int8Order order_;
  PreparedLayout layout_;
  Quantization input_;
  ConvolutionPass pass_;
  Operands operands_;
};

class Int8 : public Int8Convolver {
 public:
  explicit Int8(const Crew& crew) : crew_(crew) {}

  Index prepared_floats(const Convolution& problem) const override {
    return PreparedLayout(crew_.kernels, problem).end;
  }

  void prepare(const Convolution& p, const Quantization& input, const Int8Filters& filters,
               float* prepared) const override {
    const PreparedLayout layout(crew_.kernels, p);
    const Int8Order order = order_of(p);
    const Index width = crew_.kernels.panel;
    std::atomic<bool> runs_fit = true;
    share_items(divide_up(p.out_channels, width), crew_.threads, [&](Index panel, Index /*part*/) {
      float* words = prepared + layout.panels + panel * layout.panel_step;
      std::fill_n(words, layout.panel_step, 0.0F);
      std::vector<float> whole(p.filter_size());
      for (Index c = panel * width; c < std::min((panel + 1) * width, p.out_channels); ++c) {
        const float* filter = filters.whole + c * p.filter_size();
        std::transform(filter, filter + p.filter_size(), whole.begin(),
                       [](float w) { return whole_weight(w); });
        if (order.largest_run(whole) > Int8Order::kLargestRun) runs_fit = false;
        const auto total =
            static_cast<double>(put_column(whole, order, bytes_at(words + c % width)));
        // The products take each byte as it is, and the shift takes its zero point out again.
        const float scale = prepared[layout.scales + c] = filters.scales[c] * input.scale;
        prepared[layout.shifts + c] = static_cast<float>(
            (filters.biases != nullptr ? filters.biases[c] : 0) - total * input.zero_point * scale);
      }
    });
    prepared[0] = runs_fit ? 1 : 0;
  }

  Index workspace_floats(const Convolution& problem) const override {
    return Int8Pass(crew_, problem, {}, {}).workspace_floats();
  }

  void forward(const Convolution& problem, const Quantization& input, ConstValues x,
               const float* prepared, const EpilogueOperands& epilogue, MutableValues y,
               const Tensor& workspace) const override {
    Int8Pass(crew_, problem, input, {x, prepared, epilogue, y}).run(workspace.data);
  }

 private:
  // Returns the sum of its weights.
  Index put_column(std::span<const float> whole, const Int8Order& order, std::uint8_t* to) const {
    const Index line_bytes = crew_.kernels.panel * kFloatBytes;
    Index total = 0;
    for (Index channel = 0; channel < order.channels; ++channel) {
      for (Index tap = 0; tap < order.taps; ++tap) {
        const Index place = order.place_of(channel, tap);
        const auto weight = static_cast<int>(whole[channel * order.taps + tap]);
        to[place / 4 * line_bytes + place % 4] = static_cast<std::uint8_t>(weight);
        total += weight;
      }
    }
    return total;
  }

  Crew crew_;
};

}  // namespace

std::unique_ptr<Int8Convolver> make_int8(const Crew& crew) {
  return crew.kernels.quads() != nullptr ? std::make_unique<Int8>(crew) : nullptr;
}

}  // namespace lungo::cpu
