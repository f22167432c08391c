#include "datasets/copies/copies.hpp"

#include <filesystem>
#include <map>
#include <numeric>

#include "base/progress.hpp"
#include "data/file_tree.hpp"
#include "data/in_order.hpp"
#include "datasets/copies/candidates.hpp"

namespace lungo::datasets {
namespace {

class DisjointSets {
 public:
  explicit DisjointSets(Index count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  Index first_of(Index i) {
    while (parents_[i] != i) i = parents_[i] = parents_[parents_[i]];
    return i;
  }
  /// Returns whether they were apart.
  bool join(Index a, Index b) {
    a = first_of(a);
    b = first_of(b);
    parents_[std::max(a, b)] = std::min(a, b);
    return a != b;
  }

 private:
  std::vector<Index> parents_;
};

// A round decodes only pairs that would join two groups if all the likelier ones held. Those are
// fewer than the images, even where every image is like every other.
void join_confirmed(std::vector<Candidate> candidates, const std::vector<Index>& images,
                    const std::function<Image(Index)>& decode, int threads, DisjointSets& groups) {
  constexpr int kRounds = 3;
  for (int round = 0; round < kRounds; ++round) {
    DisjointSets hoped = groups;
    std::vector<std::pair<Index, Index>> pairs;
    std::erase_if(candidates, [&](const Candidate& one) {
      if (!hoped.join(images[one.a], images[one.b])) return false;
      pairs.emplace_back(images[one.a], images[one.b]);
      return true;
    });
    if (pairs.empty()) return;
    Progress progress("Comparing", "pairs", std::ssize(pairs));
    for_each_in_order(
        std::ssize(pairs), threads,
        [&](Index i) { return show_the_same(decode(pairs[i].first), decode(pairs[i].second)); },
        [&](Index i, bool are_copies) {
          if (are_copies) groups.join(pairs[i].first, pairs[i].second);
          progress.update(i + 1);
        });
  }
}

}  // namespace

std::string roboflow_photo_of(const std::string& name) {
  std::string photo = std::filesystem::path(name).filename();
  const std::size_t mark = photo.find(".rf.");  // A second upload adds a second.
  if (mark == photo.npos) return {};
  photo.resize(mark);
  // It writes the first file's ending after an underscore.
  const std::size_t ending = photo.rfind('_');
  if (ending != photo.npos && has_image_extension("a." + photo.substr(ending + 1)))
    photo.resize(ending);
  return photo;
}

std::vector<Index> group_copies(const std::vector<ImageIdentity>& images,
                                const std::function<Image(Index)>& decode, int threads) {
  DisjointSets groups(std::ssize(images));
  std::map<std::uint64_t, Index> by_hash;
  std::map<std::string_view, Index> by_photo;
  for (Index i = 0; i < std::ssize(images); ++i) {
    const auto& [print, photo] = images[i];
    if (print == nullptr) continue;
    groups.join(i, by_hash.emplace(print->hash, i).first->second);
    if (!photo.empty()) groups.join(i, by_photo.emplace(photo, i).first->second);
  }

  std::vector<Index> distinct;
  std::vector<const Fingerprint*> prints;
  for (const auto& [hash, i] : by_hash) {
    if (images[i].print->width == 0 || images[i].print->is_blank) continue;
    distinct.push_back(i);
    prints.push_back(images[i].print);
  }
  join_confirmed(candidate_copies(prints), distinct, decode, threads, groups);

  std::vector<Index> firsts(images.size());
  for (Index i = 0; i < std::ssize(images); ++i) firsts[i] = groups.first_of(i);
  return firsts;
}

}  // namespace lungo::datasets
