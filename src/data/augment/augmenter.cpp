// The expansion and the crop are chosen from the boxes alone. Only the pixels that then remain are
// resized and distorted, and no expanded image is ever made.
#include "data/augment/augmenter.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/full_library.hpp"
#include "data/augment/affine.hpp"
#include "data/augment/crop_sampler.hpp"

namespace lungo::augment {
namespace {

// A side that should come out whole must not lose a pixel to rounding.
Size scaled(Size size, double factor, double rounding = 1e-6) {
  const auto side = [&](int pixels) {
    return static_cast<int>(std::clamp(pixels * factor + rounding, 1.0, 1e9));
  };
  return {side(size.width), side(size.height)};
}

double factor_to_fit(Size size, Size room) {
  return std::min(1.0 * room.width / size.width, 1.0 * room.height / size.height);
}

Size fitted_into(Size size, Size room) {
  return scaled(size, factor_to_fit(size, room));
}

Size resized_size(Size size, const Resize* resize) {
  if (resize == nullptr) return size;
  const Size target{resize->width, resize->height};
  if (resize->mode == Resize::Mode::kWarp) return target;
  if (resize->rectangular) return scaled(size, factor_to_fit(size, target), 0.5);
  if (resize->mode == Resize::Mode::kFitAndPad) return fitted_into(size, target);
  const Size covering =
      scaled(size, std::max(1.0 * target.width / size.width, 1.0 * target.height / size.height));
  const int longest = resize->longest_side;
  const bool too_long = longest > 0 && std::max(covering.width, covering.height) > longest;
  return too_long ? fitted_into(size, {longest, longest}) : covering;
}

// Four scenes meet at a random point, and each shows a random part of itself (Bochkovskiy et al.,
// 2020).
Scene mosaic(const std::function<Scene(int)>& piece, Size size, int channels, Draws& draws) {
  constexpr Emit kMostlyShown{Emit::Rule::kCovered, 0.25F};
  const Rectangle first =
      pixels_of({0, 0, draws.between(0.2F, 0.8F), draws.between(0.2F, 0.8F)}, size);
  Scene whole{.image = Image(size.width, size.height, channels), .source = size, .content = size};
  for (int corner = 0; corner < 4; ++corner) {
    const int left = corner % 2 * first.width;
    const int top = corner / 2 * first.height;
    const Size room{left == 0 ? first.width : size.width - left,
                    top == 0 ? first.height : size.height - top};
    if (room.width == 0 || room.height == 0) continue;
    Scene part = piece(corner);
    part.crop(
        {static_cast<int>(draws.below(size.width - room.width + 1)),
         static_cast<int>(draws.below(size.height - room.height + 1)), room.width, room.height},
        kMostlyShown);
    paste(part.image, left, top, whole.image);
    part.look_through(fractions_of({-left, -top, size.width, size.height}, room));
    std::move(part.objects.begin(), part.objects.end(), std::back_inserter(whole.objects));
    whole.dropped += part.dropped;
  }
  return whole;
}

}  // namespace

bool Augmenter::follows_images() const {
  return options_.crop_height == 0 &&
         (options_.resizes.empty() || options_.resizes[0].mode == Resize::Mode::kFitSmallSide ||
          options_.resizes[0].rectangular);
}

const Resize* Augmenter::choose_resize(Random random) const {
  float total = 0;
  for (const Resize& resize : options_.resizes) total += resize.weight;
  float left = total * random.uniform(0);
  for (const Resize& resize : options_.resizes) {
    left -= resize.weight;
    if (left < 0) return &resize;
  }
  return options_.resizes.empty() ? nullptr : &options_.resizes.front();
}

Canvas Augmenter::canvas_for(Size image, const Resize* resize) const {
  if (options_.crop_height > 0) return {resize, {options_.crop_width, options_.crop_height}};
  if (!follows_images()) return {resize, {resize->width, resize->height}};
  const Size size = resized_size(image, resize);
  const int multiple = resize == nullptr ? 1 : resize->multiple;
  const auto rounded = [&](int side) {
    return static_cast<int>(divide_up(side, multiple) * multiple);
  };
  return {resize, {rounded(size.width), rounded(size.height)}};
}

// In the image's pixels. It reaches outside if the image is expanded.
Rectangle Augmenter::choose_window(const Scene& scene, Draws& draws) const {
  Rectangle whole{0, 0, scene.image.width, scene.image.height};
  if (draws.chance(options_.expansion.probability)) {
    const Size size = scaled(scene.size(), draws.between(1, options_.expansion.range.high));
    whole = {-static_cast<int>(draws.below(size.width - whole.width + 1)),
             -static_cast<int>(draws.below(size.height - whole.height + 1)), size.width,
             size.height};
  }
  const Frame expanded{fractions_of(whole, scene.size())};
  std::vector<Box> boxes;
  for (const SceneObject& each : scene.objects) {
    if (!each.object.crowd) boxes.push_back(expanded.to_source(each.object.box));
  }
  const Rectangle crop =
      pixels_of(choose_crop(options_.samplers, boxes, draws), {whole.width, whole.height});
  return {whole.left + crop.left, whole.top + crop.top, crop.width, crop.height};
}

void Augmenter::render(Scene& scene, const Canvas& canvas, Draws& draws) const {
  const Rectangle window = choose_window(scene, draws);
  Size size = resized_size({window.width, window.height}, canvas.resize);
  if (follows_images() && (size.width > canvas.size.width || size.height > canvas.size.height))
    size = fitted_into(size, canvas.size);

  scene.look_through(fractions_of(window, scene.size()), options_.emit);
  const Box shown = scene.frame.place.clipped();
  const int channels = scene.image.channels;
  if (shown.empty()) {
    scene.image = plain(size, channels, options_.fill);
    return;
  }
  const Rectangle from = pixels_of(fractions_of(window, scene.size()).clipped(), scene.size());
  const Rectangle to = pixels_of(shown, size);
  auto interpolation = Resize::Interpolation::kLinear;
  if (canvas.resize != nullptr) {
    const auto& choices = canvas.resize->interpolations;
    interpolation = choices[draws.below(std::ssize(choices))];
  }
  scene.image = resampled(scene.image, from, {to.width, to.height}, interpolation);
  distort(scene.image, options_.distortion, draws);
  if (scene.size() != size)
    scene.image = padded(scene.image, to.left, to.top, size, {.pad_values = options_.fill});
}

void Augmenter::crop(Scene& scene, Draws& draws) const {
  const Size spare{scene.image.width - options_.crop_width,
                   scene.image.height - options_.crop_height};
  if (spare.width < 0 || spare.height < 0) {
    throw Error(
        fmt::format("it comes to {}x{}, which is too small for a crop of {}x{}", scene.image.width,
                    scene.image.height, options_.crop_width, options_.crop_height),
        "add a `resize_param`, or make the crop smaller");
  }
  const auto place = [&](int pixels) {
    return options_.training ? static_cast<int>(draws.below(pixels + 1)) : pixels / 2;
  };
  scene.crop({place(spare.width), place(spare.height), options_.crop_width, options_.crop_height},
             options_.emit);
}

Scene Augmenter::single(Scene scene, const Canvas& canvas, Draws& draws) const {
  render(scene, canvas, draws);
  if (canvas.resize != nullptr && canvas.resize->mode == Resize::Mode::kFitAndPad) {
    const Size whole = canvas.resize->rectangular
                           ? canvas.size
                           : Size{canvas.resize->width, canvas.resize->height};
    scene.pad((whole.width - scene.image.width) / 2, (whole.height - scene.image.height) / 2, whole,
              *canvas.resize);
  }
  add_noise(scene.image, options_.noise, draws);
  if (options_.crop_height > 0) crop(scene, draws);
  if (options_.mirror && draws.chance(0.5F)) scene.mirror();
  scene.content = scene.size();
  scene.pad(0, 0, canvas.size, {.pad_values = options_.fill});
  return scene;
}

Scene Augmenter::shrunk(Scene scene) const {
  const Resize& largest = *std::ranges::max_element(options_.resizes, {}, &Resize::width);
  const Size size = resized_size(scene.size(), &largest);
  if (size.width < scene.image.width && size.height < scene.image.height)
    scene.image = resampled(scene.image, {0, 0, scene.image.width, scene.image.height}, size);
  const Affine limits = options_.affine.value_or(Affine{});
  if (!options_.keeps_outlines && limits.rotation == 0 && limits.shear == 0) return scene;
  // An outline is drawn anew for each sample, and one of a large photo would take long.
  const Size enough = scaled(size, 2);
  for (SceneObject& each : scene.objects) {
    if (!each.object.has_outline() || each.labelled_size.width <= 2 * enough.width) continue;
    each.object.mask = Mask::from_pixels(each.pixels(enough), enough.width, enough.height);
    each.object.polygons.clear();
    each.labelled_size = enough;
  }
  return scene;
}

Scene Augmenter::mapped(const std::vector<SharedScene>& scenes, const Canvas& canvas,
                        Draws& draws) const {
  std::vector<Piece> pieces;
  pieces.reserve(scenes.size());
  for (const SharedScene& scene : scenes)
    pieces.push_back({scene, resized_size(scene->size(), canvas.resize)});
  Scene whole = LUNGO_FULL(through_random_map, "apply `affine_param`")(std::move(pieces), canvas,
                                                                       options_, draws);
  distort(whole.image, options_.distortion, draws);
  add_noise(whole.image, options_.noise, draws);
  return whole;
}

Scene Augmenter::apply(const SharedScene& scene, const Canvas& canvas, Random random,
                       const std::function<SharedScene(Draws&)>& other) const {
  Draws draws(random);
  const bool is_mosaic = other && draws.chance(options_.mosaic_probability);
  if (options_.affine) {
    std::vector<SharedScene> scenes = {scene};
    while (is_mosaic && scenes.size() < 4) scenes.push_back(other(draws));
    return mapped(scenes, canvas, draws);
  }
  if (!is_mosaic) return single(*scene, canvas, draws);
  const auto piece = [&](int corner) {
    return single(corner == 0 ? *scene : *other(draws), canvas, draws);
  };
  return mosaic(piece, canvas.size, scene->image.channels, draws);
}

Scene Augmenter::apply(Scene scene, const Canvas& canvas, Random random) const {
  if (options_.affine)
    return apply(std::make_shared<const Scene>(std::move(scene)), canvas, random, nullptr);
  Draws draws(random);
  return single(std::move(scene), canvas, draws);
}

}  // namespace lungo::augment
