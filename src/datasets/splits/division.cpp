#include "datasets/splits/division.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

namespace lungo::datasets {
namespace {

constexpr Index kFifths = 5;

enum class Side { kOpen, kTrain, kTest };

// Images that must stay together.
struct Group {
  Index size() const { return std::ssize(images); }

  Indices images;
  std::uint64_t rank = UINT64_MAX;  // The lowest go to the test.
  std::set<int> classes;
  Side side = Side::kOpen;
};

// The images of one class.
struct Stratum {
  Index quota() const { return std::max<Index>((images + kFifths / 2) / kFifths, 1); }
  bool is_on_both_sides() const { return trained > 0 && tested > 0; }

  std::vector<Group*> groups;  // By rank.
  Index images = 0;
  Index open_groups = 0;
  Index trained = 0;
  Index tested = 0;
  std::uint64_t rank = 0;  // Orders classes of one size without their names or labels.
};

// Images without objects count as a class of their own, the last.
std::set<int> classes_in(const Survey& survey, Index i) {
  std::set<int> classes = survey.images[i].classes();
  if (classes.empty()) classes.insert(static_cast<int>(survey.class_names.size()));
  return classes;
}

// Only images with the same pixels need their names to tell them apart.
std::uint64_t rank_by_name(const Catalog& catalog, Index i) {
  const std::filesystem::path name = catalog.name(i);
  const std::string photo = name.stem().string().substr(0, name.stem().string().find(".rf."));
  return content_hash(photo, catalog.survey().images[i].print.hash);
}

// Blank images show nothing that could leak. So where they are most of a class, keeping them
// together would cost that class a split, and gain nothing.
bool is_mere_filler(const Survey& survey, const Indices& group, const Indices& class_sizes) {
  std::map<int, Index> sizes;
  for (const Index i : group) {
    if (!survey.images[i].print.is_blank) return false;
    for (const int c : classes_in(survey, i)) ++sizes[c];
  }
  return group.size() > 1 && std::ranges::any_of(sizes, [&](const auto& of_class) {
           return of_class.second > 1 && 2 * of_class.second > class_sizes[of_class.first];
         });
}

std::vector<Group> groups_of(const Catalog& catalog, const Indices& images) {
  const Survey& survey = catalog.survey();
  std::map<Index, Indices> copies;
  Indices class_sizes(survey.class_names.size() + 1);
  for (const Index i : images) {
    copies[survey.first_copy[i]].push_back(i);
    for (const int c : classes_in(survey, i)) ++class_sizes[c];
  }
  std::map<std::uint64_t, Group> by_rank;
  for (const auto& [first, members] : copies) {
    const bool parts = is_mere_filler(survey, members, class_sizes);
    std::uint64_t lowest = UINT64_MAX;
    for (const Index i : members) lowest = std::min(lowest, survey.images[i].print.hash);
    for (const Index i : members) {
      // The lowest of many hashes is small, so it is hashed again.
      const std::uint64_t rank = parts ? rank_by_name(catalog, i) : content_hash({}, lowest);
      Group& group = by_rank[rank];
      group.rank = rank;
      group.images.push_back(i);
      group.classes.merge(classes_in(survey, i));
    }
  }
  std::vector<Group> groups;
  for (auto& [rank, group] : by_rank) groups.push_back(std::move(group));
  return groups;
}

// Iterative stratification: the rarest class chooses first, and the others make do.
class Stratifier {
 public:
  Stratifier(std::vector<Group>& groups, std::size_t classes) : strata_(classes + 1) {
    for (Group& group : groups) {
      for (const int c : group.classes) {
        Stratum& stratum = strata_[c];
        stratum.groups.push_back(&group);
        stratum.images += group.size();
        stratum.open_groups += 1;
        stratum.rank += group.rank;
      }
    }
  }

  // A choice for one class may leave another with a single group, which then comes next.
  void reach_both_sides() {
    for (int c = 0; c + 1 < std::ssize(strata_); ++c) waiting_.insert(urgency_of(c));
    while (!waiting_.empty()) {
      Stratum& stratum = strata_[std::get<2>(waiting_.extract(waiting_.begin()).value())];
      const auto merit = [&](const Group* group) {
        return std::pair(std::max(group->size(), stratum.quota()), group->rank);
      };
      for (const Side side : {Side::kTrain, Side::kTest}) {
        if ((side == Side::kTrain ? stratum.trained : stratum.tested) > 0) continue;
        std::vector<Group*> open = stratum.groups;
        std::erase_if(open, [](const Group* group) { return group->side != Side::kOpen; });
        if (open.empty()) break;
        place(side == Side::kTrain ? *std::ranges::max(open, {}, merit)
                                   : *std::ranges::min(open, {}, merit),
              side);
      }
    }
  }

  void fill_quotas() {
    std::vector<Stratum*> order;
    for (Stratum& stratum : strata_) order.push_back(&stratum);
    std::ranges::sort(order, {}, [](const Stratum* s) { return std::pair(s->images, s->rank); });
    for (const Stratum* stratum : order) {
      const Index quota = (stratum->images + kFifths / 2) / kFifths;
      for (Group* group : stratum->groups) {
        if (group->side != Side::kOpen) continue;
        const bool comes_nearer = 2 * stratum->tested + group->size() <= 2 * quota;
        place(*group, comes_nearer ? Side::kTest : Side::kTrain);
      }
    }
  }

 private:
  std::tuple<Index, std::uint64_t, int> urgency_of(int c) const {
    return {strata_[c].open_groups, strata_[c].rank, c};
  }

  void place(Group& group, Side side) {
    group.side = side;
    for (const int c : group.classes) {
      const bool waits = waiting_.erase(urgency_of(c)) > 0;
      Stratum& stratum = strata_[c];
      stratum.open_groups -= 1;
      (side == Side::kTrain ? stratum.trained : stratum.tested) += group.size();
      if (waits && !stratum.is_on_both_sides()) waiting_.insert(urgency_of(c));
    }
  }

  std::vector<Stratum> strata_;
  std::set<std::tuple<Index, std::uint64_t, int>> waiting_;
};

}  // namespace

Division divide(const Catalog& catalog, const Indices& images) {
  std::vector<Group> groups = groups_of(catalog, images);
  Stratifier stratifier(groups, catalog.survey().class_names.size());
  stratifier.reach_both_sides();
  stratifier.fill_quotas();
  // No class had two photos.
  if (groups.size() > 1 && std::ranges::count(groups, Side::kTest, &Group::side) == 0) {
    const Index count = std::max<Index>((std::ssize(groups) + kFifths / 2) / kFifths, 1);
    for (Index i = 0; i < count; ++i) groups[i].side = Side::kTest;
  }
  Division division;
  for (const Group& group : groups) {
    Indices& side = group.side == Side::kTest ? division.test : division.train;
    side.insert(side.end(), group.images.begin(), group.images.end());
  }
  std::ranges::sort(division.train);
  std::ranges::sort(division.test);
  return division;
}

Indices fraction_of(const Catalog& catalog, const Indices& images, double share) {
  if (share >= 1 || images.empty()) return images;
  const Survey& survey = catalog.survey();
  std::vector<std::tuple<bool, std::uint64_t, std::uint64_t, Index>> ranked;
  std::set<Index> taken;
  for (const Index i : images) {
    if (survey.images[i].fault.empty()) {
      ranked.emplace_back(true, content_hash("fraction", survey.images[i].print.hash),
                          rank_by_name(catalog, i), i);
    } else {
      taken.insert(i);  // Its fault is still to be told.
    }
  }
  std::ranges::sort(ranked);
  std::set<int> met;
  for (auto& [can_wait, rank, tie, i] : ranked) {
    for (const int c : classes_in(survey, i)) can_wait &= !met.insert(c).second;
  }
  std::ranges::sort(ranked);
  const auto count = static_cast<double>(ranked.size());
  ranked.resize(std::min<std::size_t>(std::max(std::llround(share * count), 1LL), ranked.size()));
  for (const auto& entry : ranked) taken.insert(std::get<3>(entry));
  Indices kept = images;
  std::erase_if(kept, [&](Index i) { return !taken.contains(i); });
  return kept;
}

}  // namespace lungo::datasets
