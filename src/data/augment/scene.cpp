#include "data/augment/scene.hpp"

#include <algorithm>
#include <cmath>

namespace lungo::augment {
namespace {

Box upright_box(Box box) {
  if (box.xmin > box.xmax) std::swap(box.xmin, box.xmax);
  return box;
}

// For each pixel of the scene along one axis, the stored pixel under its centre, or -1.
std::vector<int> sources_along(int pixels, Range visible, Range frame, int stored) {
  std::vector<int> sources(pixels, -1);
  for (int i = 0; i < pixels; ++i) {
    const float centre = (static_cast<float>(i) + 0.5F) / static_cast<float>(pixels);
    const float source = (centre - frame.low) / (frame.high - frame.low);
    if (centre < visible.low || centre > visible.high || source < 0 || source >= 1) continue;
    sources[i] = std::min(static_cast<int>(source * static_cast<float>(stored)), stored - 1);
  }
  return sources;
}

void drop_empty_objects(Scene& scene) {
  scene.dropped += static_cast<Index>(std::erase_if(
      scene.objects, [](const SceneObject& each) { return each.object.box.empty(); }));
}

}  // namespace

Box Frame::to_source(const Box& box) const {
  return upright_box(seen_through(place, box));
}

std::vector<std::uint8_t> SceneObject::pixels(Size scene) const {
  std::vector<std::uint8_t> result(Index{scene.width} * scene.height);
  if (drawn) {
    const Rectangle& place = drawn->place;
    for (Index y = 0; y < place.height; ++y) {
      std::copy_n(&drawn->pixels[y * place.width], place.width,
                  &result[(place.top + y) * scene.width + place.left]);
    }
    return result;
  }
  const Mask mask = object.has_outline() ? object.outline(labelled_size.width, labelled_size.height)
                                         : Mask{1, 1, {0, 1}};
  const Box shown = object.has_outline() ? visible : object.box;
  const std::vector<std::uint8_t> stored = mask.pixels();
  const std::vector<int> columns = sources_along(scene.width, {shown.xmin, shown.xmax},
                                                 {frame.place.xmin, frame.place.xmax}, mask.width);
  const std::vector<int> rows = sources_along(scene.height, {shown.ymin, shown.ymax},
                                              {frame.place.ymin, frame.place.ymax}, mask.height);
  for (Index y = 0; y < scene.height; ++y) {
    if (rows[y] < 0) continue;
    const std::uint8_t* row = &stored[Index{rows[y]} * mask.width];
    for (Index x = 0; x < scene.width; ++x)
      result[y * scene.width + x] = columns[x] < 0 ? 0 : row[columns[x]];
  }
  return result;
}

std::array<float, 3> Scene::info() const {
  return {
      static_cast<float>(content.height), static_cast<float>(content.width),
      frame.place.height() * static_cast<float>(image.height) / static_cast<float>(source.height)};
}

void Scene::look_through(const Box& window, const Emit& emit) {
  frame.place = seen_through(window, frame.place);
  for (SceneObject& each : objects) {
    Box& box = each.object.box;
    box = emit.keeps(window, box) ? seen_through(window, box).clipped() : Box{};
    each.frame.place = seen_through(window, each.frame.place);
    each.visible = seen_through(window, each.visible).clipped();
  }
  drop_empty_objects(*this);
}

void Scene::crop(Rectangle part, const Emit& emit) {
  look_through(fractions_of(part, size()), emit);
  image = resampled(image, part, {part.width, part.height});
}

void Scene::pad(int left, int top, Size whole, const Resize& resize) {
  if (whole == size()) return;
  look_through(fractions_of({-left, -top, whole.width, whole.height}, size()));
  image = padded(image, left, top, whole, resize);
}

void Scene::mirror() {
  const auto flipped = [](const Box& box) {
    return Box{1 - box.xmin, box.ymin, 1 - box.xmax, box.ymax};
  };
  flip_left_to_right(image);
  frame.place = flipped(frame.place);
  for (SceneObject& each : objects) {
    each.object.box = upright_box(flipped(each.object.box));
    each.frame.place = flipped(each.frame.place);
    each.visible = upright_box(flipped(each.visible));
  }
  drop_empty_objects(*this);
}

Scene scene_of(AnnotatedRecord record, int channels) {
  Scene scene{image_in(record.datum, channels)};
  scene.source = scene.content = scene.size();
  const Size labelled = record.width > 0 ? Size{record.width, record.height} : scene.size();
  for (Object& object : record.objects) scene.objects.push_back({std::move(object), labelled});
  return scene;
}

Box fractions_of(Rectangle part, Size size) {
  const auto share = [](int pixels, int whole) {
    return static_cast<float>(pixels) / static_cast<float>(whole);
  };
  return {share(part.left, size.width), share(part.top, size.height),
          share(part.left + part.width, size.width), share(part.top + part.height, size.height)};
}

Rectangle pixels_of(const Box& box, Size size) {
  const auto span = [](double low, double high, int whole) {
    const auto at = [&](double share) { return static_cast<int>(std::lround(share * whole)); };
    const int first = std::clamp(at(low), 0, whole - 1);
    return std::pair(first, std::clamp(at(high), first + 1, whole) - first);
  };
  const auto [left, width] = span(box.xmin, box.xmax, size.width);
  const auto [top, height] = span(box.ymin, box.ymax, size.height);
  return {left, top, width, height};
}

}  // namespace lungo::augment
