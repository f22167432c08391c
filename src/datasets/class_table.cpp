#include "datasets/class_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"
#include "data/class_names.hpp"
#include "data/database_writer.hpp"
#include "data/file_tree.hpp"
#include "data/label_map.hpp"

namespace lungo::datasets {
namespace {

using Names = std::vector<std::string>;

bool is_label_map(const std::string& file) {
  const std::string head = head_of(file);
  return extension_of(file) == ".prototxt" ||
         (head.find("item") != head.npos && head.find("label:") != head.npos);
}

std::set<std::string> known_classes(const Names& named, const Names& known, std::string_view flag) {
  constexpr std::size_t kMostShown = 20;
  std::set<std::string> found;
  for (const std::string& name : named) {
    if (std::ranges::count(known, *found.insert(composed(name)).first) > 0) continue;
    throw Error(fmt::format("`--{}` names `{}`, which is no class", flag, visible(name)),
                suggest(name, known,
                        known.size() > kMostShown ? "`lungo inspect` lists the classes"
                                                  : "choose from " + quoted_list(known, "and")));
  }
  return found;
}

}  // namespace

std::vector<Category> categories_named(const Names& names) {
  std::vector<Category> categories;
  for (const std::string& name : names) categories.push_back({name});
  return categories;
}

void make_names_distinct(std::vector<Category>& categories) {
  std::set<std::string> seen;
  for (Category& category : categories) {
    while (!seen.insert(composed(category.name)).second)
      category.name = fmt::format("{} ({})", category.name, category.id);
  }
}

Names read_checked_names(const std::string& path) {
  Names names = read_class_names(path);
  for (const std::string& name : names) {
    if (visible(name) == name) continue;
    throw Error(fmt::format("class `{}` in `{}` is not plain UTF-8", visible(name), path),
                "save the file as UTF-8, with one name on each line");
  }
  return names;
}

ClassTable::ClassTable(const Names& names, bool has_background) : has_background_(has_background) {
  if (has_background) names_.emplace_back(kBackgroundName);
  for (const std::string& name : names) {
    if (labels_.emplace(composed(name), static_cast<int>(names_.size())).second)
      names_.push_back(name);
  }
}

ClassTable ClassTable::read(const std::string& path, bool has_background) {
  const std::string file = is_folder(path) ? fmt::format("{}/{}", path, kClassNamesFile) : path;
  require_path(file, "list of classes");
  ClassTable table({}, has_background);
  if (is_label_map(file)) {
    const int background = has_background ? 0 : -1;
    const std::vector<LabelMapItem> items = read_label_items(file, {}, background);
    table.names_ = names_by_label(items, background);
    for (const auto name : {&LabelMapItem::name, &LabelMapItem::display_name}) {
      for (const LabelMapItem& item : items) {
        if (item.label != background) table.labels_.emplace(composed(item.*name), item.label);
      }
    }
  } else {
    Names names = read_checked_names(file);
    std::erase(names, "__ignore__");  // LabelMe's lists start with it.
    if (has_background && !names.empty() && means_background(names.front()))
      names.erase(names.begin());
    table = ClassTable(names, has_background);
    if (names.empty() || table.labels_.size() < names.size()) {
      throw Error(fmt::format("`{}` names {}", file, names.empty() ? "no class" : "a class twice"),
                  "give each class a line of its own");
    }
  }
  table.origin_ = file;
  return table;
}

ClassTable ClassTable::edited(const Names& names, bool has_background, const ClassEdits& edits) {
  Names own;
  for (const std::string& name : names) own.push_back(composed(name));
  std::map<std::string, std::string> new_names;
  for (const auto& [from, to] : edits.rename)
    new_names[*known_classes({from}, own, "rename").begin()] = composed(to);
  Names renamed;
  for (const std::string& name : own)
    renamed.push_back(new_names.contains(name) ? new_names[name] : name);

  const std::set<std::string> keep = known_classes(edits.keep, renamed, "keep");
  const std::set<std::string> drop = known_classes(edits.drop, renamed, "drop");
  const auto is_dropped = [&](const std::string& name) {
    return drop.contains(name) || (!keep.empty() && !keep.contains(name));
  };
  Names kept = renamed;
  std::erase_if(kept, is_dropped);
  if (kept.empty() && !own.empty()) throw Error("every class is dropped", "keep at least one");

  ClassTable table =
      edits.order.empty() ? ClassTable(kept, has_background) : read(edits.order, has_background);
  const auto by_new_name = table.labels_;
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (is_dropped(renamed[i])) {
      table.labels_[own[i]] = std::nullopt;
    } else if (const auto found = by_new_name.find(renamed[i]); found != by_new_name.end()) {
      table.labels_[own[i]] = found->second;
    } else {
      table.labels_.erase(own[i]);
    }
  }
  return table;
}

Names ClassTable::names_after_background() const {
  return {names_.begin() + (has_background_ ? 1 : 0), names_.end()};
}

Names ClassTable::category_ids(const std::vector<Category>& categories) const {
  Names ids(names_.size(), "null");
  std::map<std::string, int> owners;
  for (const Category& category : categories) {
    const auto found = labels_.find(composed(category.name));
    if (category.id.empty() || found == labels_.end() || !found->second) continue;
    const int label = *found->second;
    if (ids[label] != "null") continue;
    if (owners.emplace(category.id, label).first->second != label) return {};
    ids[label] = category.id;
  }
  return owners.empty() ? Names{} : ids;
}

std::optional<int> ClassTable::label_of(const std::string& name) const {
  auto found = labels_.find(name);
  if (found == labels_.end()) found = labels_.find(composed(name));
  if (found != labels_.end()) return found->second;
  const std::optional<std::string> meant = nearest(name, names_);
  throw Error(fmt::format("is of no class in {}{}",
                          origin_.empty() ? "the dataset" : fmt::format("`{}`", origin_),
                          meant ? fmt::format(", which has `{}`", *meant) : ""));
}

}  // namespace lungo::datasets
