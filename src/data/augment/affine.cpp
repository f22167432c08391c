#include "data/augment/affine.hpp"

#include <cmath>
#include <numbers>

#include "base/full_library.hpp"
#include "data/augment/stretch.hpp"
#include "data/opencv.hpp"

namespace lungo::augment {
namespace {

// Of points, with the corner of the first pixel as the origin.
using Map = cv::Matx33f;

Map moving(float x, float y) {
  return {1, 0, x, 0, 1, y, 0, 0, 1};
}

Map scaling(float x, float y) {
  return {x, 0, 0, 0, y, 0, 0, 0, 1};
}

Map to_pixels_of(Size size) {
  return scaling(static_cast<float>(size.width), static_cast<float>(size.height));
}

Map to_fractions_of(Size size) {
  return scaling(1 / static_cast<float>(size.width), 1 / static_cast<float>(size.height));
}

// From a plane whose origin is to come near the middle of the canvas, in the canvas's pixels.
Map random_map(const Options& options, Size canvas, Draws& draws) {
  const Affine& limits = *options.affine;
  const auto within = [&](float limit) { return draws.between(-limit, limit); };
  const auto angle = [&](float degrees) {
    return within(degrees) * std::numbers::pi_v<float> / 180;
  };
  const float factor = 1 + within(limits.scale);
  const float turn = angle(limits.rotation);
  const Map turning{std::cos(turn), -std::sin(turn), 0, std::sin(turn), std::cos(turn), 0, 0, 0, 1};
  const Map shearing{1, std::tan(angle(limits.shear)), 0, std::tan(angle(limits.shear)), 1, 0, 0, 0,
                     1};
  const float x = (0.5F + within(limits.shift)) * static_cast<float>(canvas.width);
  const float y = (0.5F + within(limits.shift)) * static_cast<float>(canvas.height);
  const bool mirrored = options.mirror && draws.chance(0.5F);
  return moving(x, y) * shearing * turning * scaling(mirrored ? -factor : factor, factor);
}

bool keeps_axes(const Map& map) {
  return map(0, 1) == 0 && map(1, 0) == 0;
}

Box around_corners(const Map& map, const Box& box) {
  Box around{INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (const float x : {box.xmin, box.xmax}) {
    for (const float y : {box.ymin, box.ymax}) {
      const cv::Vec3f to = map * cv::Vec3f(x, y, 1);
      around = enclosure(around, {to[0], to[1], to[0], to[1]});
    }
  }
  return around;
}

// The pixels of an image of this size that lie in a part that is given in fractions.
cv::Rect area_of(const Box& part, Size size) {
  const Box reach =
      part.clipped().scaled(static_cast<float>(size.width), static_cast<float>(size.height));
  if (reach.empty()) return {};
  return {cv::Point(cvRound(reach.xmin), cvRound(reach.ymin)),
          cv::Point(cvRound(reach.xmax), cvRound(reach.ymax))};
}

// `map` is between fractions. The result is from pixels to those of the area, with the centre of
// the first as the origin.
Map between_pixels(const Map& map, Size from, Size to, const cv::Rect& area) {
  return moving(-0.5F - static_cast<float>(area.x), -0.5F - static_cast<float>(area.y)) *
         to_pixels_of(to) * map * to_fractions_of(from) * moving(0.5F, 0.5F);
}

// Draws `from` on the `part` of `to` that is given in fractions.
void draw_through(const Map& map, const cv::Mat& from, const Box& part, const cv::Mat& to,
                  int interpolation) {
  const cv::Rect area = area_of(part, {to.cols, to.rows});
  if (area.empty()) return;
  const Map pixels = between_pixels(map, {from.cols, from.rows}, {to.cols, to.rows}, area);
  cv::warpAffine(from, to(area), pixels.get_minor<2, 3>(0, 0), area.size(), interpolation,
                 keeps_axes(map) ? cv::BORDER_REPLICATE : cv::BORDER_TRANSPARENT);
}

void draw_picture(const Map& map, const Scene& from, Scene& to) {
  const Box part = around_corners(map, {0, 0, 1, 1});
  if (!keeps_axes(map))
    return draw_through(map, matrix_of(from.image), part, matrix_of(to.image), cv::INTER_LINEAR);
  const cv::Rect area = area_of(part, to.size());
  if (area.empty()) return;
  const Map pixels = between_pixels(map, from.size(), to.size(), area);
  const auto axis = [&](int i) { return Stretch{-pixels(i, 2) / pixels(i, i), 1 / pixels(i, i)}; };
  draw_stretched(from.image, axis(0), axis(1), {area.x, area.y, area.width, area.height}, to.image);
}

// Returns whether enough of it shows.
bool carry_over(SceneObject& each, const Map& map, Size canvas, const Options& options) {
  constexpr float kLeastPixels = 2;
  Box& box = each.object.box;
  const Box whole = around_corners(map, box.clipped());
  if (box.clipped().empty() || !options.emit.keeps({0, 0, 1, 1}, whole)) return false;
  box = whole.clipped();
  const bool is_cut = box != whole;
  if (!options.keeps_outlines && keeps_axes(map)) {
    each.object.mask.reset();
    each.object.polygons.clear();
  }
  if (each.object.has_outline() && !box.empty()) {
    const Mask stored = each.object.outline(each.labelled_size.width, each.labelled_size.height);
    cv::Mat drawn = cv::Mat::zeros(canvas.height, canvas.width, CV_8UC1);
    draw_through(map, matrix_at(stored.pixels().data(), stored.width, stored.height, 1), box, drawn,
                 cv::INTER_NEAREST);
    const cv::Rect shown = cv::boundingRect(drawn);
    Patch& patch = each.drawn.emplace(Patch{{shown.x, shown.y, shown.width, shown.height}});
    patch.pixels.resize(shown.area());
    if (!shown.empty())
      drawn(shown).copyTo(matrix_at(patch.pixels.data(), shown.width, shown.height, 1));
    if (is_cut || !keeps_axes(map)) box = intersection(box, fractions_of(patch.place, canvas));
  }
  const Box pixels = around_corners(to_pixels_of(canvas), box);
  return !box.empty() && (!is_cut || std::min(pixels.width(), pixels.height()) >= kLeastPixels);
}

}  // namespace

Scene through_random_map(std::vector<Piece> pieces, const Canvas& canvas, const Options& options,
                         Draws& draws) {
  const Size size = canvas.size;
  Map from_plane = to_fractions_of(size) * random_map(options, size, draws);
  if (pieces.size() > 1) {
    const float x = draws.between(-0.5F, 0.5F) * static_cast<float>(size.width);
    const float y = draws.between(-0.5F, 0.5F) * static_cast<float>(size.height);
    from_plane = from_plane * moving(x, y);
    std::swap(pieces[0], pieces[draws.below(std::ssize(pieces))]);
  }
  Scene whole{.image = plain(size, pieces[0].scene->image.channels, canvas.resize->pad_values),
              .source = size,
              .content = size};
  for (int corner = 0; corner < std::ssize(pieces); ++corner) {
    const Piece& piece = pieces[corner];
    const Map placing = pieces.size() == 1 ? moving(-0.5F, -0.5F)
                                           : moving(corner % 2 == 0 ? -1 : 0, corner < 2 ? -1 : 0);
    const Map map = from_plane * to_pixels_of(piece.size) * placing;
    draw_picture(map, *piece.scene, whole);
    for (SceneObject each : piece.scene->objects) {
      if (carry_over(each, map, size, options)) {
        whole.objects.push_back(std::move(each));
      } else {
        ++whole.dropped;
      }
    }
  }
  return whole;
}
LUNGO_OFFER(through_random_map);

}  // namespace lungo::augment
