// An image together with its objects, and the steps that must move both alike.
#pragma once

#include <memory>

#include "data/annotated_record.hpp"
#include "data/augment/pixels.hpp"

namespace lungo::augment {

/// Where a stored image lies in a scene, in fractions of the scene. If it is mirrored, xmin is
/// above xmax.
struct Frame {
  Box place{0, 0, 1, 1};

  /// From fractions of the scene to fractions of the stored image.
  Box to_source(const Box& box) const;
};

/// Rows of 0 and 1, for a part of a scene.
struct Patch {
  Rectangle place;
  std::vector<std::uint8_t> pixels;
};

struct SceneObject {
  Object object;  ///< Its box is in fractions of the scene, and its outline as it was stored.
  Size labelled_size;
  Frame frame;
  Box visible{0, 0, 1, 1};     ///< The part of the scene that shows the object's image.
  std::optional<Patch> drawn;  ///< Its pixels, if a frame cannot say where it lies.

  /// Its outline in a scene of this size, as rows of 0 and 1. Without one, its box.
  std::vector<std::uint8_t> pixels(Size scene) const;
};

struct Scene {
  Image image;
  std::vector<SceneObject> objects;
  Frame frame;
  Size source;        ///< Of the stored image.
  Size content;       ///< Less the padding at the right and the bottom that a batch adds.
  Index dropped = 0;  ///< Objects that it has lost on the way.

  Size size() const { return {image.width, image.height}; }
  /// The content's height and width, and how many times the stored image has been enlarged.
  std::array<float, 3> info() const;

  /// Makes `window`, in today's fractions, the whole of the scene, and drops the objects that are
  /// then outside or that `emit` rejects. The image is the caller's to replace.
  void look_through(const Box& window, const Emit& emit = {});

  void crop(Rectangle part, const Emit& emit);
  void pad(int left, int top, Size whole, const Resize& resize);
  void mirror();
};

/// One that a cache may hold too.
using SharedScene = std::shared_ptr<const Scene>;

/// Decodes the record's image to 1 or 3 channels.
Scene scene_of(AnnotatedRecord record, int channels);

/// In fractions of an image of `size`.
Box fractions_of(Rectangle part, Size size);

/// The nearest pixels to a box in such fractions: at least one, and all inside.
Rectangle pixels_of(const Box& box, Size size);

}  // namespace lungo::augment
