#include "device/pixels.hpp"

#include "lungo/parallel.hpp"

namespace lungo {
namespace {

struct Pictures {
  PixelCoding coding;
  const std::uint8_t* bytes;
  Index bytes_of_each;
  const float* extents;
  Index channels;
  Index height;
  Index width;
};

// `Step` bytes lie between the values of a line.
template <int Step>
LUNGO_KERNEL void normalize_line(Index line, int first, int end, const Pictures& p, float* y) {
  const Index row = line % p.height;
  const Index c = line / p.height % p.channels;
  const Index image = line / p.height / p.channels;
  const Index stored = p.coding.reversed ? p.channels - 1 - c : c;
  const std::uint8_t* from =
      p.bytes + image * p.bytes_of_each +
      (Step > 1 ? row * p.width * Step + stored : (stored * p.height + row) * p.width);
  int shown = end;
  if (const float* extent = p.extents + 3 * image; p.extents != nullptr)
    shown = static_cast<float>(row) < extent[0] ? std::min(static_cast<int>(extent[1]), end) : 0;
  const float mean = p.coding.means[c];
  const float scale = p.coding.scales[c];
  float* to = y + line * p.width;
  LUNGO_INDEPENDENT
  for (Index x = first; x < shown; ++x) to[x] = (static_cast<float>(from[x * Step]) - mean) * scale;
  for (Index x = std::max(first, shown); x < end; ++x) to[x] = 0;
}

template <int Step>
LUNGO_KERNEL void normalize_run(Index task, Index length, const Pictures& p, float* y) {
  const Index runs = divide_up(p.width, length);
  const Index first = task % runs * length;
  normalize_line<Step>(task / runs, static_cast<int>(first),
                       static_cast<int>(std::min(first + length, p.width)), p, y);
}

}  // namespace

void normalize_pixels(Device& device, const PixelCoding& coding, const float* pictures,
                      const float* extents, const Tensor& y) {
  const Shape& shape = y.shape;
  const Pictures all{coding,
                     reinterpret_cast<const std::uint8_t*>(pictures),
                     4 * floats_for(shape.count(1), DataType::kInt8),
                     extents,
                     shape[1],
                     shape[2],
                     shape[3]};
  // A GPU thread writes 16 bytes, and a CPU thread whole lines.
  const Index length = device.is_gpu() ? 4 : shape[3];
  const Tasks runs{shape.count(0, 3) * divide_up(shape[3], length)};
  if (coding.interleaved && shape[1] == 3)
    return parallel_for<normalize_run<3>>(device, runs, length, all, y.data);
  parallel_for<normalize_run<1>>(device, runs, length, all, y.data);
}

}  // namespace lungo
