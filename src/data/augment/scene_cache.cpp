#include "data/augment/scene_cache.hpp"

namespace lungo::augment {

SharedScene SceneCache::get(Index record, const std::function<Scene()>& make) {
  std::unique_lock lock(mutex_);
  if (const auto found = scenes_.find(record); found != scenes_.end()) return found->second;
  lock.unlock();
  SharedScene scene = std::make_shared<const Scene>(make());
  lock.lock();
  if (!scenes_.emplace(record, scene).second) return scene;
  order_.push_back(record);
  for (bytes_left_ -= std::ssize(scene->image.pixels); bytes_left_ < 0; order_.pop_front())
    bytes_left_ += std::ssize(scenes_.extract(order_.front()).mapped()->image.pixels);
  return scene;
}

}  // namespace lungo::augment
