// Takes a scene through every step of augmentation, to the size at which a net sees it.
#pragma once

#include <functional>

#include "data/augment/scene.hpp"

namespace lungo::augment {

/// What all the images of a batch have in common.
struct Canvas {
  const Resize* resize = nullptr;  ///< Null leaves images at their own scale.
  Size size;
};

/// Thread-safe.
class Augmenter {
 public:
  explicit Augmenter(Options options) : options_(std::move(options)) {}

  const Options& options() const { return options_; }

  /// Whether the size of the result follows that of the image.
  bool follows_images() const;
  /// One of the options' sizes, by their weights; null if there is none.
  const Resize* choose_resize(Random random) const;
  /// The smallest canvas for an image of this size.
  Canvas canvas_for(Size image, const Resize* resize) const;

  /// With no more pixels than an affine map starts from, so that it is worth keeping.
  Scene shrunk(Scene scene) const;

  /// The result has the canvas's size. `other` gives a further scene at random, for a mosaic.
  Scene apply(const SharedScene& scene, const Canvas& canvas, Random random,
              const std::function<SharedScene(Draws&)>& other) const;
  Scene apply(Scene scene, const Canvas& canvas, Random random) const;

 private:
  Rectangle choose_window(const Scene& scene, Draws& draws) const;
  void render(Scene& scene, const Canvas& canvas, Draws& draws) const;
  void crop(Scene& scene, Draws& draws) const;
  Scene single(Scene scene, const Canvas& canvas, Draws& draws) const;
  Scene mapped(const std::vector<SharedScene>& scenes, const Canvas& canvas, Draws& draws) const;

  Options options_;
};

}  // namespace lungo::augment
