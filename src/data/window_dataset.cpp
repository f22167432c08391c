#include "data/window_dataset.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "data/faults.hpp"
#include "data/image_files.hpp"
#include "data/listed_image.hpp"
#include "data/window_file.hpp"

namespace lungo {
namespace {

// Along one axis: which pixels of the image are taken, and where in the crop they go.
struct Stretch {
  Index first;
  Index length;
  Index offset;
  Index warped;
};

// What lies outside the image stays blank, so the rest keeps its scale.
Stretch fit(float centre, float half, Index image, Index crop, bool reversed) {
  const Index first = std::lround(centre - half);
  const Index last = std::lround(centre + half);
  const Index before = std::max<Index>(-first, 0);
  const Index after = std::max<Index>(last - image + 1, 0);
  const float zoom = static_cast<float>(crop) / static_cast<float>(last - first + 1);
  const Index length = last - first + 1 - before - after;
  const Index offset = std::lround(static_cast<float>(reversed ? after : before) * zoom);
  return {first + before, length, offset,
          std::min<Index>(std::lround(static_cast<float>(length) * zoom), crop - offset)};
}

Image cut(const Image& image, const Stretch& across, const Stretch& down) {
  Image part(across.length, down.length, image.channels);
  for (Index y = 0; y < down.length; ++y) {
    std::copy_n(image.row(down.first + y) + across.first * image.channels,
                across.length * image.channels, part.row(y));
  }
  return resized(part, static_cast<int>(across.warped), static_cast<int>(down.warped));
}

class WindowDataset final : public Dataset {
 public:
  WindowDataset(WindowFile file, WindowSampling sampling, const Transform& transform,
                Location named_at)
      : sampling_(std::move(sampling)),
        transform_(transform),
        transformer_(transform),
        named_at_(std::move(named_at)),
        channels_(file.channels == 1 ? 1 : 3),
        images_(std::move(file.images), sampling_.file),
        objects_in_batch_(
            static_cast<Index>(static_cast<float>(sampling_.batch_size) * sampling_.object_share)) {
    if (transform.crop_size <= 2 * sampling_.context) {
      throw Error(transform.where, "it needs a `crop_size` of more than twice `context_pad`",
                  "set it to the side of the net's input");
    }
    if (transform_.rgb || !transform_.deviations.empty()) {
      throw Error(transform_.where, "WindowData applies neither `rgb` nor `std_value`",
                  "remove them, and use `scale`");
    }
    transformer_.require_mean_for(sample_shapes()[0]);
    for (const Window& window : file.windows) {
      if (window.overlap >= sampling_.object_overlap) {
        objects_.push_back(window);
      } else if (window.overlap < sampling_.background_overlap) {
        background_.push_back(window);
        background_.back().label = 0;
      }
    }
    const bool lacks_objects = objects_.empty() && objects_in_batch_ > 0;
    if (lacks_objects || (background_.empty() && objects_in_batch_ < sampling_.batch_size)) {
      throw Error(named_at_,
                  fmt::format("`{}` has no window that counts as {}", sampling_.file,
                              lacks_objects ? "an object" : "background"),
                  "check its overlaps against `fg_threshold` and `bg_threshold`");
    }
    require_files(images_, named_at_);
  }

  Index size() const override {
    return divide_up(std::ssize(objects_) + std::ssize(background_), sampling_.batch_size) *
           sampling_.batch_size;
  }
  std::vector<Shape> sample_shapes() const override {
    return {{channels_, transform_.crop_size, transform_.crop_size}, {}};
  }
  std::string describe(Index /*record*/) const override {
    return fmt::format("a window of `{}`", sampling_.file);
  }

  void load(Index record, Random random, std::span<float* const> tops) const override {
    const bool object = record % sampling_.batch_size >= sampling_.batch_size - objects_in_batch_;
    const std::vector<Window>& pool = object ? objects_ : background_;
    const Window& window = pool[random.below(0, std::ssize(pool))];
    try {
      const Image image = decode_listed_image(images_.read(window.image).bytes, channels_,
                                              sampling_.file, named_at_)
                              .image;
      warp(image, window, transform_.mirror && random.below(1, 2) == 1, tops[0]);
    } catch (const Error& fault) {
      throw Error({cannot_use(images_.describe(window.image), fault, "correct the window file",
                              named_at_)});
    }
    *tops[1] = static_cast<float>(window.label);
  }

 private:
  void warp(const Image& image, const Window& window, bool mirrored, float* out) const {
    const Index crop = transform_.crop_size;
    float half_width = static_cast<float>(window.right - window.left + 1) / 2;
    float half_height = static_cast<float>(window.bottom - window.top + 1) / 2;
    float x = static_cast<float>(window.left) + half_width;
    float y = static_cast<float>(window.top) + half_height;
    if (sampling_.context > 0 || sampling_.square) {
      if (sampling_.square) half_width = half_height = std::max(half_width, half_height);
      const float growth =
          static_cast<float>(crop) / static_cast<float>(crop - 2 * sampling_.context);
      half_width *= growth;
      half_height *= growth;
    } else {  // Caffe's grown window is a pixel longer than this exact one.
      for (float* value : {&x, &y, &half_width, &half_height}) *value -= 0.5F;
    }
    const Stretch across = fit(x, half_width, image.width, crop, mirrored);
    const Stretch down = fit(y, half_height, image.height, crop, false);
    if (std::min({across.length, down.length, across.warped, down.warped}) < 1) {
      throw Error(fmt::format("its window from {},{} to {},{} lies outside it", window.left,
                              window.top, window.right, window.bottom));
    }

    const Image part = cut(image, across, down);
    std::fill_n(out, channels_ * crop * crop, 0);
    for (Index c = 0; c < channels_; ++c) {
      for (Index row = down.offset; row < down.offset + part.height; ++row) {
        for (Index i = 0; i < part.width; ++i) {
          const float pixel =
              part.row(row - down.offset)[(mirrored ? part.width - 1 - i : i) * channels_ + c];
          const Index column = across.offset + i;
          out[(c * crop + row) * crop + column] =
              (pixel - transformer_.centred_mean(c, row, column)) * transform_.scale;
        }
      }
    }
  }

  WindowSampling sampling_;
  Transform transform_;
  Transformer transformer_;
  Location named_at_;
  int channels_;
  ImageFiles images_;
  Index objects_in_batch_;
  std::vector<Window> objects_;
  std::vector<Window> background_;
};

}  // namespace

std::shared_ptr<const Dataset> open_window_dataset(const WindowSampling& sampling,
                                                   const Transform& transform,
                                                   const Location& named_at) {
  return std::make_shared<const WindowDataset>(
      read_window_file(sampling.file, sampling.root, named_at), sampling, transform, named_at);
}

}  // namespace lungo
