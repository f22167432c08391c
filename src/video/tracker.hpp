// Lasting ids for the objects in a video, by ByteTrack's method (Zhang et al., 2022): sure
// detections are matched with the tracks first, and unsure ones, as of a hidden object, with the
// rest.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lungo/shape.hpp"
#include "video/motion.hpp"

namespace lungo::video {

struct Sighting {
  Box box;
  int label = 0;
  float score = 0;
  bool is_sure = false;  ///< It reaches its class's threshold. Only such a one starts a track.
};

class Tracker {
 public:
  /// Detections below this are of no use even to keep a track.
  static constexpr float kLeastScore = 0.1F;

  /// A track that is not seen is kept for a second, at this many frames.
  explicit Tracker(double frames_a_second)
      : patience_(static_cast<Index>(std::clamp(frames_a_second, 5.0, 240.0))) {}

  /// Frames rise, and may skip. It gives each sighting's id, which count from 1. A new object has
  /// none until it is seen twice running, except in the first frame.
  std::vector<std::optional<Index>> follow(Index frame, std::span<const Sighting> sightings);

 private:
  struct Track {
    Motion motion;
    int label = 0;
    Index began_at = 0;
    Index seen_at = 0;
    std::optional<Index> id;
    float crowding = 0;  // Its greatest IoU with another, as both are expected.
  };
  struct Round;

  void match(const Round& round, Index frame, std::span<const Sighting> sightings,
             std::vector<std::optional<Index>>& ids);

  Index patience_;
  std::optional<Index> frame_;  // The one before.
  Index last_id_ = 0;
  std::vector<Track> tracks_;
};

}  // namespace lungo::video
