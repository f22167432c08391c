// The layers that normalise.
#include <numeric>

#include "export/folding.hpp"
#include "export/onnx/translation.hpp"

namespace lungo::deploy {
namespace {

Shape by_channel(const Translation& t, Index count) {
  return Shape(Ints(t.bottom_shape().rank() - 1, 1)).with(0, count);
}

Ints axes_from(int first, const Shape& shape) {
  Ints axes(shape.rank() - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

void batch_norm(const Translation& t) {
  const std::optional<ChannelLine> line = line_of(t.layer, t.net.cpu);
  if (!line) refuse("it needs channels, and stored statistics in place of each batch's");
  const Shape shape = by_channel(t, std::ssize(line->scale));
  t.give(t.bottom() * t.builder().floats(shape, line->scale) +
         t.builder().floats(shape, line->shift));
}

void normalize(const Translation& t) {
  const Params options = t.options("norm_param");
  const Ints axes = options.get<bool>("across_spatial") ? axes_from(1, t.bottom_shape()) : Ints{1};
  const Wire squares = op("ReduceSumSquare", {t.bottom()}, {{"axes", axes}});
  t.give(t.bottom() / op("Sqrt", {squares + options.get<float>("eps")}) *
         t.weight(0, by_channel(t, t.layer.stored.blobs[0].shape.count())));
}

void lrn(const Translation& t) {
  const Params options = t.options("lrn_param");
  const auto size = options.get<Index>("local_size");
  const auto alpha = options.get<float>("alpha");
  const auto beta = options.get<float>("beta");
  const Wire x = t.bottom();
  if (options.get<std::string>("norm_region") == "ACROSS_CHANNELS") {
    return t.give(
        op("LRN", {x},
           {{"size", size}, {"alpha", alpha}, {"beta", beta}, {"bias", options.get<float>("k")}}));
  }
  const Wire mean =
      op("AveragePool", {x * x},
         {{"kernel_shape", Ints(2, size)}, {"pads", Ints(4, size / 2)}, {"count_include_pad", 1}});
  t.give(x * op("Pow", {mean * alpha + 1, t.builder().scalar(-beta)}));
}

void mvn(const Translation& t) {
  const Params options = t.options("mvn_param");
  const int first = options.get<bool>("across_channels") ? 1 : 2;
  if (t.bottom_shape().rank() <= first) refuse("each of its groups has a single value");
  const auto mean = [&](const Wire& x) {
    return op("ReduceMean", {x}, {{"axes", axes_from(first, t.bottom_shape())}});
  };
  const Wire centred = t.bottom() - mean(t.bottom());
  if (!options.get<bool>("normalize_variance")) return t.give(centred);
  t.give(centred / (op("Sqrt", {mean(centred * centred)}) + options.get<float>("eps")));
}

const RegisterTranslations kNorms = {{"BatchNorm", batch_norm},
                                     {"BN", batch_norm},
                                     {"LRN", lrn},
                                     {"MVN", mvn},
                                     {"Normalize", normalize}};

}  // namespace
}  // namespace lungo::deploy
