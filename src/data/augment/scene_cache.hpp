// Decoded scenes that are kept for the next time, since a mosaic draws four for each sample.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "data/augment/scene.hpp"

namespace lungo::augment {

/// Thread-safe. It keeps the first that fit, which under shuffling hits as often as any other rule.
class SceneCache {
 public:
  explicit SceneCache(Index bytes) : bytes_left_(bytes) {}

  Scene get(Index record, const std::function<Scene()>& make);

 private:
  std::mutex mutex_;
  std::map<Index, Scene> scenes_;
  Index bytes_left_;
};

}  // namespace lungo::augment
