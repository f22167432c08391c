// Decoded scenes that are kept for the next time, since a mosaic draws four for each sample.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "data/augment/scene.hpp"

namespace lungo::augment {

/// Thread-safe. It keeps the latest that fit.
class SceneCache {
 public:
  explicit SceneCache(Index bytes) : bytes_left_(bytes) {}

  SharedScene get(Index record, const std::function<Scene()>& make);

 private:
  std::mutex mutex_;
  std::map<Index, SharedScene> scenes_;
  std::deque<Index> order_;
  Index bytes_left_;
};

}  // namespace lungo::augment
