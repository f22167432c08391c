// A tensor with four axes, addressed by pixel in either layout.
#pragma once

#include "layers/layer_file.hpp"
#include "lungo/parallel.hpp"

namespace lungo {

struct Place {
  Index image = 0;
  Index channel = 0;
  Index row = 0;
  Index column = 0;
};

struct Images {
  Images(const Shape& shape, Layout layout)
      : images(shape[0]),
        channels(shape[1]),
        height(shape[2]),
        width(shape[3]),
        planar(layout == Layout::kPlanar) {}

  constexpr Index pixels() const { return height * width; }
  /// `pixel` counts along the rows of one plane.
  constexpr ValueIndex index(Index image, Index channel, Index pixel) const {
    const Index before = image * pixels() + pixel;
    return {planar ? (image * channels + channel) * pixels() + pixel : before * channels + channel,
            before};
  }
  /// Of another pixel in the plane of `at`.
  constexpr ValueIndex index(const Place& at, Index row, Index column) const {
    return index(at.image, at.channel, row * width + column);
  }

  Index images;
  Index channels;
  Index height;
  Index width;
  bool planar;
};

/// Throws Error unless the shape has four axes.
inline void require_images(const Shape& shape) {
  if (shape.rank() != 4) {
    throw Error("its bottom needs 4 axes", "check which blob it reads, or reshape that first");
  }
}

namespace detail {

template <typename Function>
LUNGO_KERNEL void along_row(Index line, Index column, const Images& images,
                            const Function& function) {
  const Index plane = line / images.height;
  function(ValueIndex{line * images.width + column},
           Place{plane / images.channels, plane % images.channels, line % images.height, column});
}

template <typename Function>
LUNGO_KERNEL void along_pixel(Index pixel, Index channel, const Images& images,
                              const Function& function) {
  const Index line = pixel / images.width;
  function(ValueIndex{pixel * images.channels + channel, pixel},
           Place{line / images.height, channel, line % images.height, pixel % images.width});
}

// A GPU has nothing to vectorise, so one kernel serves both layouts.
template <typename Function>
LUNGO_KERNEL void at_place(Index i, const Images& images, const Function& function) {
  images.planar ? along_row(i / images.width, i % images.width, images, function)
                : along_pixel(i / images.channels, i % images.channels, images, function);
}

}  // namespace detail

/// Calls `function(index, place)` for every value.
template <typename Function>
void for_each_place(Device& device, const Images& images, const Function& function) {
#ifdef __CUDACC__
  if (device.is_gpu()) {
    return detail::gpu_for<detail::at_place<Function>>(
        device, images.images * images.channels * images.pixels(), images, function);
  }
#endif
  if (images.planar) {
    const Grid lines{images.images * images.channels * images.height, images.width};
    detail::cpu_for<detail::along_row<Function>>(device, lines, images, function);
  } else {
    const Grid pixels{images.images * images.pixels(), images.channels};
    detail::cpu_for<detail::along_pixel<Function>>(device, pixels, images, function);
  }
}

}  // namespace lungo
