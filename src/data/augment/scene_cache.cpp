#include "data/augment/scene_cache.hpp"

namespace lungo::augment {

Scene SceneCache::get(Index record, const std::function<Scene()>& make) {
  std::unique_lock lock(mutex_);
  if (const auto found = scenes_.find(record); found != scenes_.end()) return found->second;
  lock.unlock();
  Scene scene = make();
  lock.lock();
  if (const Index bytes = std::ssize(scene.image.pixels);
      bytes <= bytes_left_ && scenes_.emplace(record, scene).second)
    bytes_left_ -= bytes;
  return scene;
}

}  // namespace lungo::augment
