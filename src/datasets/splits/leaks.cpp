#include "datasets/splits/leaks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/text.hpp"
#include "datasets/copies/copies.hpp"
#include "datasets/splits/split_names.hpp"

namespace lungo::datasets {
namespace {

bool is_held_out_from(const Split& held_out, const Split& training) {
  const SplitKind held = split_kind(held_out.name);
  const SplitKind trained = split_kind(training.name);
  return is_held_out(held) && is_for_training(trained) && are_other_splits(held, trained);
}

void add_leaks(const Catalog& catalog, const Split& training, const Split& held_out,
               std::vector<Leaks>& all) {
  if (training.fault || held_out.fault || !is_held_out_from(held_out, training)) return;
  Leaks leaks = leaks_between(catalog, training, held_out);
  if (!leaks.images.empty()) all.push_back(std::move(leaks));
}

void add_leaks_of_held_out(const Catalog& catalog, const Split& held_out,
                           const std::vector<Split>& splits, std::vector<Leaks>& all) {
  const bool has_trainval = std::ranges::any_of(splits, [&](const Split& split) {
    return split_kind(split.name) == SplitKind::kTrainVal && is_held_out_from(held_out, split);
  });
  for (const Split& training : splits) {
    if (!has_trainval || split_kind(training.name) == SplitKind::kTrainVal)
      add_leaks(catalog, training, held_out, all);
  }
}

}  // namespace

Leaks leaks_between(const Catalog& catalog, const Split& training, const Split& held_out) {
  const Survey& survey = catalog.survey();
  const std::set<Index> trained(training.images.begin(), training.images.end());
  std::unordered_map<Index, Index> by_first_copy;
  for (const Index i : trained) by_first_copy.emplace(survey.first_copy[i], i);
  Leaks leaks{training.name, held_out.name, std::ssize(held_out.images)};
  for (const Index i : held_out.images) {
    const auto copy = by_first_copy.find(survey.first_copy[i]);
    if (copy == by_first_copy.end() || !survey.images[i].fault.empty()) continue;
    leaks.images.push_back({i, trained.contains(i) ? i : copy->second});
  }
  return leaks;
}

std::vector<Leaks> leaks_among(const Catalog& catalog, const std::vector<Split>& splits) {
  std::vector<Leaks> all;
  for (const Split& held_out : splits) add_leaks_of_held_out(catalog, held_out, splits, all);
  return all;
}

std::vector<Leaks> leaks_of(const Catalog& catalog, const Split& chosen,
                            const std::vector<Split>& splits) {
  std::vector<Leaks> all;
  add_leaks_of_held_out(catalog, chosen, splits, all);
  for (const Split& held_out : splits) add_leaks(catalog, chosen, held_out, all);
  return all;
}

std::string describe(const Catalog& catalog, const Leak& leak) {
  const std::string tested = catalog.describe(leak.tested);
  const std::string trained = catalog.describe(leak.trained);
  if (tested == trained) return tested + " is in both";
  const std::string photo = roboflow_photo_of(catalog.name(leak.tested));
  const bool is_variant = !photo.empty() && photo == roboflow_photo_of(catalog.name(leak.trained));
  return fmt::format("{} is a {} of {}", tested, is_variant ? "variant" : "copy", trained);
}

Diagnostic describe(const Catalog& catalog, const Leaks& leaks) {
  constexpr std::size_t kMostListed = 100;
  const std::size_t count = leaks.images.size();
  Diagnostic said{fmt::format("{} of the {} in `{}` also {} in `{}`, which flatters the score",
                              count, counted(leaks.held_out_size, "image"), leaks.held_out,
                              count == 1 ? "stands" : "stand", leaks.training),
                  {},
                  {},
                  "remove them from one of the splits; `lungo inspect --out` shows them"};
  for (std::size_t i = 0; i < std::min(count, kMostListed); ++i)
    said.notes.push_back(describe(catalog, leaks.images[i]));
  if (count > kMostListed)
    said.notes.push_back(fmt::format("and {} more, which `--json` lists", count - kMostListed));
  return said;
}

}  // namespace lungo::datasets
