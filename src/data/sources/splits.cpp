#include "data/sources/splits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/log.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "data/lines.hpp"
#include "lungo/random.hpp"

namespace lungo::sources {
namespace {

using Names = std::vector<std::string>;
using enum SplitKind;

Names words_of(std::string name) {
  std::replace_if(
      name.begin(), name.end(), [](char c) { return c == '_' || c == '-' || c == '.' || c == ' '; },
      ',');
  return split_list(name);
}

std::string without_year(const std::string& word) {
  return lower_case(word.substr(0, word.find_last_not_of("0123456789") + 1));
}

SplitKind kind_of_word(const std::string& word) {
  static const std::map<std::string, SplitKind> kinds = {
      {"train", kTrain}, {"training", kTrain}, {"trainval", kTrainVal}, {"val", kVal},
      {"valid", kVal},   {"validation", kVal}, {"test", kTest},         {"testing", kTest}};
  const auto found = kinds.find(without_year(word));
  return found == kinds.end() ? kNone : found->second;
}

Names only_one_of_kind(const Names& own, SplitKind kind, const SourceOptions& options) {
  Names found = own;
  std::erase_if(found, [&](const std::string& name) { return split_kind(name) != kind; });
  if (found.size() <= 1) return found;
  throw Error(
      fmt::format("`{}` has several splits that `{}` may mean", options.path, options.split),
      fmt::format("pass `--split` as {}", quoted_list(found)));
}

Names stand_ins(const Names& own, SplitKind wanted, const SourceOptions& options) {
  const auto of_kind = [&](SplitKind kind) { return only_one_of_kind(own, kind, options); };
  if (wanted == kTest) return of_kind(kVal);
  if (wanted == kVal) return of_kind(kTest);
  if (wanted == kTrain) return of_kind(kTrainVal);
  Names both = of_kind(kTrain);
  if (!both.empty()) std::ranges::copy(of_kind(kVal), std::back_inserter(both));
  return both;
}

std::uint64_t rank_of(const std::string& name, std::uint64_t seed) {
  Random random(seed);
  for (const char c : name) random = random.fork(static_cast<unsigned char>(c));
  return random.bits(0);
}

}  // namespace

SplitKind split_kind(const std::string& name) {
  static const std::set<std::string> fillers = {"",       "obj",         "data", "set", "images",
                                                "labels", "annotations", "list", "imgs"};
  Names words = words_of(name);
  std::erase_if(words,
                [](const std::string& word) { return fillers.contains(without_year(word)); });
  return words.size() == 1 ? kind_of_word(words[0]) : kNone;
}

std::string split_word_in(const std::string& name) {
  const Names words = words_of(name);
  const auto found = std::find_if(words.rbegin(), words.rend(), [](const std::string& word) {
    return kind_of_word(word) != kNone;
  });
  return found == words.rend() ? "" : *found;
}

Names choose_splits(const Names& own, const SourceOptions& options) {
  if (std::count(own.begin(), own.end(), options.split) > 0) return {options.split};
  const SplitKind wanted = split_kind(options.split);
  // "train" may stand for "train2017", but "train2014" may not.
  if (wanted != kNone && without_year(options.split).size() == options.split.size()) {
    if (Names same = only_one_of_kind(own, wanted, options); !same.empty()) return same;
    if (Names others = stand_ins(own, wanted, options); !others.empty()) {
      log_warning({fmt::format("`{}` has no split `{}`; taking {} for it", options.path,
                               options.split, quoted_list(others, "and")),
                   {},
                   {},
                   "keep the pictures that you test on out of training"});
      return others;
    }
  }
  throw Error(fmt::format("`{}` has no split `{}`, only {}", options.path, options.split,
                          quoted_list(own, "and")),
              suggest(options.split, own,
                      "to have a split divided into `train` and `test`, name its own folder or "
                      "COCO file as the source"));
}

std::vector<Index> seeded_split(const Names& names, const SourceOptions& options) {
  constexpr Index kParts = 5;
  const Index count = std::ssize(names);
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (options.split.empty() || !options.divides) return order;
  const SplitKind kind = split_kind(options.split);
  if (kind == kNone) {
    throw Error(
        fmt::format("`{}` has no split `{}`, nor any of its own", options.path, options.split),
        "pass `--split=train` or `--split=test` to have it divided");
  }
  if (count < 2) {
    throw Error(fmt::format("`{}` has only one picture, and cannot be divided", options.path),
                "leave `--split` out");
  }
  std::vector<std::uint64_t> ranks;
  for (const std::string& name : names) ranks.push_back(rank_of(name, options.seed));
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return ranks[a] < ranks[b]; });
  const auto first_for_training = order.begin() + std::max<Index>((count + kParts / 2) / kParts, 1);
  if (kind == kTrain || kind == kTrainVal) {
    order.erase(order.begin(), first_for_training);
  } else {
    order.erase(first_for_training, order.end());
  }
  std::sort(order.begin(), order.end());
  log_info(
      fmt::format("`{}` has no splits of its own: `{}` is {} of its {} pictures, drawn with "
                  "seed {}, which the other split needs too",
                  options.path, options.split, order.size(), count, options.seed));
  return order;
}

void warn_of_taking_all(const Names& own, const SourceOptions& options) {
  if (own.size() < 2) return;
  log_warning({fmt::format("no split is named, so all of `{}` goes into one LMDB", options.path),
               {},
               {},
               fmt::format("to keep them apart, pass `--split` as {}", quoted_list(own))});
}

}  // namespace lungo::sources
