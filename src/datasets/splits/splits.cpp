#include "datasets/splits/splits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/log.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "datasets/splits/division.hpp"

namespace lungo::datasets {
namespace {

using Names = std::vector<std::string>;
using enum SplitKind;

Names names_of(const std::vector<Split>& splits) {
  Names names;
  for (const Split& split : splits) names.push_back(split.name);
  return names;
}

Split readable(const Split& split) {
  if (split.fault) throw Error(*split.fault);
  return split;
}

Indices other_than(Indices images, const Indices& others) {
  const std::set<Index> left_out(others.begin(), others.end());
  std::erase_if(images, [&](Index i) { return left_out.contains(i); });
  return images;
}

void append(Indices& images, const Indices& more) {
  images.insert(images.end(), more.begin(), more.end());
}

// With a copy in training, an image can only join that.
std::map<Index, std::size_t> splits_by_first_copy(const std::vector<Split>& splits,
                                                  const Survey& survey) {
  std::map<Index, std::size_t> found;
  for (const bool for_training : {true, false}) {
    for (std::size_t s = 0; s < splits.size(); ++s) {
      if (is_for_training(split_kind(splits[s].name)) != for_training) continue;
      for (const Index i : splits[s].images) found.emplace(survey.first_copy[i], s);
    }
  }
  return found;
}

void warn_of_strays(const Catalog& catalog) {
  Indices placed = catalog.undivided();
  for (const Split& split : catalog.own_splits()) append(placed, split.images);
  const Indices strays = other_than(catalog.whole(), placed);
  if (strays.empty()) return;
  log_warning(
      {fmt::format("{} left out for being in no split, such as {}",
                   counted(std::ssize(strays), "labelled image"), catalog.describe(strays[0]))});
}

// The `val` of a `trainval` may be another source, as two LMDBs are.
void keep_validation_from_training(const Catalog& catalog, std::vector<Split>& splits) {
  const auto val = std::ranges::find(splits, "val", &Split::name);
  if (val == splits.end()) return;
  const Indices& first_copy = catalog.survey().first_copy;
  std::set<Index> held;
  for (const Index i : val->images) held.insert(first_copy[i]);
  std::erase_if(std::ranges::find(splits, "train", &Split::name)->images, [&](Index i) {
    return catalog.from_trainval().contains(i) && held.contains(first_copy[i]);
  });
}

// A test split is often published without labels, or named and left out of an export.
std::optional<Diagnostic> why_useless(const Catalog& catalog, const Split* test) {
  if (test == nullptr) return Diagnostic{catalog.title() + " has no split `test`"};
  if (test->fault) return test->fault->diagnostics().front();
  const auto is_bare = [&](Index i) {
    const SurveyedImage& image = catalog.survey().images[i];
    return image.fault.empty() && image.objects.empty();
  };
  if (!std::ranges::all_of(test->images, is_bare)) return std::nullopt;
  return Diagnostic{fmt::format("split `{}` of {} has no object", test->name, catalog.title())};
}

Error indivisible(const Catalog& catalog, const Indices& images) {
  if (images.size() < 2) {
    return Error(fmt::format("{} has only one image, and cannot be divided", catalog.title()),
                 "leave `--split` out");
  }
  return Error(
      {{fmt::format("the {} of {} are all copies of one, so any test split would be a leak",
                    counted(std::ssize(images), "image"), catalog.title()),
        {},
        {fmt::format("two of them are {} and {}", catalog.describe(images[0]),
                     catalog.describe(images[1]))},
        "add other images, or give the dataset splits of its own"}});
}

}  // namespace

Split whole_of(const Catalog& catalog) {
  const Names own = names_of(catalog.own_splits());
  if (std::ranges::any_of(catalog.parts(), &Part::needs_split)) {
    throw Error(fmt::format("{} is a whole dataset, and no split is named", catalog.title()),
                fmt::format("pass `--split=all`, or `--split` as {}{}", quoted_list(own),
                            catalog.parts()[0].format == "folders"
                                ? "; if they are classes, pass `--format=folders`"
                                : ""));
  }
  Split whole{"", catalog.whole()};
  for (const Split& split : catalog.own_splits()) {
    if (split.fault) throw Error(*split.fault);
    whole.categories.insert(whole.categories.end(), split.categories.begin(),
                            split.categories.end());
  }
  if (own.size() > 1) {
    log_warning({fmt::format("no split is named, so all of {} is taken as one", catalog.title()),
                 {},
                 {},
                 fmt::format("to keep them apart, pass `--split=all`, or `--split` as {}",
                             quoted_list(own))});
  }
  return whole;
}

Splits::Splits(const Catalog& catalog, Use use)
    : catalog_(catalog), use_(use), splits_(catalog.own_splits()) {
  warn_of_strays(catalog);
  if (!catalog.from_trainval().empty()) keep_validation_from_training(catalog, splits_);
  if (!catalog.undivided().empty()) {
    add_division(catalog.undivided());
  } else if (use == Use::kTogether && splits_.size() == 1 &&
             is_for_training(split_kind(splits_[0].name))) {
    Indices images = readable(splits_[0]).images;
    splits_.clear();
    add_division(std::move(images));
  }
}

void Splits::add_division(Indices images) {
  const Survey& survey = catalog_.survey();
  const Index total = std::ssize(images);
  is_all_divided_ = splits_.empty();
  const std::map<Index, std::size_t> settled = splits_by_first_copy(splits_, survey);
  Indices unreadable;
  std::erase_if(images, [&](Index i) {
    if (!survey.images[i].fault.empty()) {
      unreadable.push_back(i);
      return true;
    }
    const auto copy = settled.find(survey.first_copy[i]);
    if (copy != settled.end()) splits_[copy->second].images.push_back(i);
    return copy != settled.end();
  });
  const Division division = divide(catalog_, images);
  if (is_all_divided_ && unreadable.empty() && division.test.empty())
    throw indivisible(catalog_, images);

  const auto add_to = [&](const std::string& name, const Indices& more) {
    auto split = std::ranges::find(splits_, name, &Split::name);
    if (split == splits_.end()) split = splits_.insert(split, {name});
    append(split->images, more);
    append(split->images, unreadable);
  };
  const bool only_validates = only_of(kVal, "val") != nullptr && only_of(kTest, "test") == nullptr;
  const std::string held_out = only_validates ? "val" : "test";
  add_to("train", division.train);
  add_to(held_out, division.test);
  log_info(fmt::format("Divided the {} of {}{}: {} for `train` and {} for `{}`",
                       counted(total, "image"), catalog_.title(),
                       is_all_divided_ ? "" : " that are in no split", division.train.size(),
                       division.test.size(), held_out));
}

const Split* Splits::only_of(SplitKind kind, const std::string& asked) const {
  Names names = names_of(splits_);
  std::erase_if(names, [&](const std::string& name) { return split_kind(name) != kind; });
  if (names.size() > 1) {
    throw Error(fmt::format("{} has several splits that `{}` may mean", catalog_.title(), asked),
                fmt::format("pass `--split` as {}", quoted_list(names)));
  }
  return names.empty() ? nullptr : &*std::ranges::find(splits_, names[0], &Split::name);
}

std::optional<Split> Splits::stand_in(SplitKind wanted, const std::string& asked) const {
  const auto of_kind = [&](SplitKind kind) { return only_of(kind, asked); };
  const Split* other = of_kind(wanted == kTest    ? kVal
                               : wanted == kVal   ? kTest
                               : wanted == kTrain ? kTrainVal
                                                  : kTrain);
  if (other == nullptr) return std::nullopt;
  Split split = readable(*other);
  if (is_all_divided_) return split;
  std::string what = fmt::format("`{}`", split.name);
  const Split* val = is_for_training(wanted) ? of_kind(kVal) : nullptr;
  if (wanted == kTrain && val != nullptr) {
    split.images = other_than(split.images, readable(*val).images);
    split.name = "train";
    what += fmt::format(" without `{}`", val->name);
  } else if (wanted == kTrainVal && val != nullptr) {
    if (of_kind(kTest) == nullptr) {
      throw Error(fmt::format("{} has no split `test`, so `{}` stands in for that, and cannot be "
                              "in `{}` too",
                              catalog_.title(), val->name, asked),
                  "train on `--split=train`, or leave `--split` out to take both and test on none");
    }
    append(split.images, other_than(readable(*val).images, split.images));
    split.name = "trainval";
    what += fmt::format(" and `{}`", val->name);
  } else if (wanted == kTest && use_ == Use::kOne && of_kind(kTrainVal) != nullptr) {
    throw Error(fmt::format("{} has no split `{}`, and `{}` cannot stand in, as it is also in `{}`",
                            catalog_.title(), asked, split.name, of_kind(kTrainVal)->name),
                fmt::format("pass `--split={}`, and train on `--split=train`", split.name));
  }
  log_warning(
      {fmt::format("{} has no split `{}`; taking {} for it", catalog_.title(), asked, what)});
  return split;
}

Error Splits::absent(const std::string& asked) const {
  const Names own = names_of(splits_);
  const bool only_trains = own.size() == 1 && is_for_training(split_kind(own[0]));
  if (is_all_divided_) {
    return Error(fmt::format("{} has no split `{}`, nor any of its own", catalog_.title(), asked),
                 "pass `--split` as `all`, `train` or `test` to have it divided");
  }
  return Error(
      fmt::format("{} has no split `{}`, only {}", catalog_.title(), asked,
                  quoted_list(own, "and")),
      only_trains ? "`--split=all` divides it and writes both splits; make the training data again "
                    "that way, since all of it would hold the test images"
                  : suggest(asked, own, "pass `--split` as one of those, or as `all`"));
}

std::vector<Split> Splits::to_write(bool with_trainval_beside_train) const {
  const auto kind_of = [](const Split& split) { return split_kind(split.name); };
  const auto has = [&](SplitKind kind) { return std::ranges::count(splits_, kind, kind_of) > 0; };
  std::vector<Split> all;
  if (has(kTrainVal) && has(kVal) && !has(kTrain)) all.push_back(named("train"));
  const bool has_train = has(kTrain) || !all.empty();
  for (const Split& split : splits_) {
    if (kind_of(split) != kTrainVal || with_trainval_beside_train || !has_train)
      all.push_back(readable(split));
  }
  // What a `trainval` has beyond the others must not be lost with it.
  if (has(kTrainVal) && has_train && !with_trainval_beside_train) {
    Indices rest = readable(*only_of(kTrainVal, "trainval")).images;
    for (const Split& split : all) rest = other_than(rest, split.images);
    if (has(kVal)) {
      append(std::ranges::find(all, kTrain, kind_of)->images, rest);
    } else if (!rest.empty()) {
      all.push_back({"val", rest});
    }
  }
  std::ranges::stable_sort(all, {}, [&](const Split& split) {
    return std::pair(kind_of(split) == kNone, kind_of(split));
  });
  return all;
}

Split Splits::named(const std::string& name) const {
  if (const auto own = std::ranges::find(splits_, name, &Split::name); own != splits_.end())
    return readable(*own);
  const SplitKind wanted = split_kind(name);
  // "train" may stand for "train2017", but "train2014" may not.
  if (wanted != kNone && name.find_first_of("0123456789") == name.npos) {
    if (const Split* same = only_of(wanted, name)) return readable(*same);
    if (std::optional<Split> other = stand_in(wanted, name)) return *other;
  }
  throw absent(name);
}

std::string Splits::usual_test() const {
  const Split* test = only_of(kTest, "test");
  std::optional<Diagnostic> why = why_useless(catalog_, test);
  if (!why) return "test";
  const Split* val = only_of(kVal, "val");
  if (val == nullptr || val->fault) return val == nullptr || test != nullptr ? "test" : "val";
  why->message += fmt::format("; taking `{}` for it", val->name);
  log_warning(*why);
  return "val";
}

std::pair<Split, Split> Splits::for_training(const std::string& names) const {
  Names wanted = names == kAllSplits ? Names{} : split_list(names);
  if (wanted.empty()) wanted.emplace_back("train");
  if (wanted.size() == 1) wanted.push_back(usual_test());
  const Error no_other(fmt::format("`--split={}` leaves no other split to test on", names),
                       "name the one to train on and the one to test on, as in "
                       "`--split=trainval,test`");
  if (wanted.size() > 2) throw Error(no_other);
  std::pair both(named(wanted[0]), named(wanted[1]));
  const SplitKind trained = split_kind(both.first.name);
  if (both.first.name == both.second.name ||
      (trained == kTrainVal && !are_other_splits(trained, split_kind(both.second.name)) &&
       split_kind(both.second.name) != kNone)) {
    throw Error(no_other);
  }
  return both;
}

}  // namespace lungo::datasets
