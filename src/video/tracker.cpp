#include "video/tracker.hpp"

#include <array>

#include "video/assignment.hpp"

namespace lungo::video {
namespace {

// NMS leaves a second box on an object now and then, as of another class.
bool repeats_tracked(std::size_t i, std::span<const Sighting> sightings,
                     const std::vector<std::optional<Index>>& ids) {
  constexpr float kSameObject = 0.5F;
  for (std::size_t other = 0; other < sightings.size(); ++other) {
    if (ids[other] && iou(sightings[i].box, sightings[other].box) > kSameObject) return true;
  }
  return false;
}

}  // namespace

struct Tracker::Round {
  bool takes_sure = false;
  bool takes_confirmed = false;
  bool takes_lost = false;
  float least_overlap = 0;
};

void Tracker::match(const Round& round, Index frame, std::span<const Sighting> sightings,
                    std::vector<std::optional<Index>>& ids) {
  // A class may flicker, so another counts against a pair, and does not rule it out.
  constexpr float kOtherClass = 0.5F;
  // Two objects that cross are often found as one, and its box would turn either of them round.
  constexpr float kDoubtWhenHidden = 20;
  std::vector<Track*> rows;
  std::vector<std::vector<float>> gains;
  for (Track& track : tracks_) {
    const bool is_lost = track.seen_at != frame_;
    if (track.seen_at == frame || track.id.has_value() != round.takes_confirmed ||
        (is_lost && !round.takes_lost))
      continue;
    rows.push_back(&track);
    // A track that a stray box has just begun must not take an old one's object.
    const float standing =
        std::min(static_cast<float>(frame - track.began_at) / static_cast<float>(patience_), 1.F);
    std::vector<float>& row = gains.emplace_back(sightings.size());
    for (std::size_t i = 0; i < sightings.size(); ++i) {
      if (ids[i] || sightings[i].is_sure != round.takes_sure) continue;
      row[i] = (iou(track.motion.box(), sightings[i].box) - round.least_overlap) *
               (sightings[i].label == track.label ? 1 : kOtherClass);
      row[i] *= sightings[i].score * standing;
    }
  }
  const std::vector<int> columns = best_pairing(gains);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (columns[row] == kUnpaired) continue;
    Track& track = *rows[row];
    const Sighting& seen = sightings[columns[row]];
    track.motion.correct(seen.box, 1 + kDoubtWhenHidden * track.crowding);
    track.seen_at = frame;
    if (seen.is_sure) track.label = seen.label;
    if (!track.id) track.id = ++last_id_;
    ids[columns[row]] = track.id;
  }
}

std::vector<std::optional<Index>> Tracker::follow(Index frame,
                                                  std::span<const Sighting> sightings) {
  constexpr std::array kRounds = {
      Round{.takes_sure = true, .takes_confirmed = true, .takes_lost = true, .least_overlap = 0.2F},
      Round{.takes_confirmed = true, .least_overlap = 0.5F},
      Round{.takes_sure = true, .least_overlap = 0.3F}};
  for (Track& track : tracks_) {
    for (Index step = 0; step < std::min(frame - *frame_, patience_); ++step)
      track.motion.advance(track.seen_at == frame_);
  }
  for (Track& track : tracks_) {
    track.crowding = 0;
    for (const Track& other : tracks_) {
      if (&other != &track && other.id)
        track.crowding = std::max(track.crowding, iou(track.motion.box(), other.motion.box()));
    }
  }
  std::vector<std::optional<Index>> ids(sightings.size());
  for (const Round& round : kRounds) match(round, frame, sightings, ids);

  std::erase_if(tracks_, [&](const Track& track) {
    return frame - track.seen_at > (track.id ? patience_ : 0);
  });
  for (std::size_t i = 0; i < sightings.size(); ++i) {
    if (ids[i] || !sightings[i].is_sure || repeats_tracked(i, sightings, ids)) continue;
    if (!frame_) ids[i] = ++last_id_;
    tracks_.push_back({Motion(sightings[i].box), sightings[i].label, frame, frame, ids[i]});
  }
  frame_ = frame;
  return ids;
}

}  // namespace lungo::video
