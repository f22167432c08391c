#include "datasets/formats/yolo/data_yaml.hpp"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/label_map.hpp"
#include "data/lines.hpp"
#include "datasets/formats/formats.hpp"
#include "datasets/formats/layouts/pairing.hpp"
#include "datasets/splits/split_names.hpp"

namespace lungo::datasets {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using YamlText = std::shared_ptr<const SourceFile>;

constexpr const char* kNamesHelp = "give the classes as `names: [cat, dog]`";

Location place_of(const YAML::Node& node, const YamlText& file) {
  return {file, node.Mark().line + 1};
}

Names names_in_yaml(const YAML::Node& node, const YamlText& file) {
  Names names;
  const auto put = [&](Index number, const YAML::Node& name) {
    const Location place = place_of(name, file);
    if (number < 0 || number >= kMaxLabel) {
      throw Error(place, fmt::format("there is a class {}", number),
                  fmt::format("number the classes from 0, below {}", kMaxLabel));
    }
    names.resize(std::max<std::size_t>(names.size(), number + 1));
    if (!names[number].empty())
      throw Error(place, fmt::format("class {} is there twice", number),
                  "give each its own number");
    try {
      // YAML makes nothing of the word `null`, as it does of a value that is left out.
      const bool says_null = name.IsNull() && file->text.compare(name.Mark().pos, 4, "null") == 0;
      names[number] = class_name_in(says_null ? "null" : name.Scalar());
    } catch (const Error& fault) {
      throw Error(place, fmt::format("class {} {}", number, fault.diagnostics().front().message),
                  kNamesHelp);
    }
  };
  for (const auto& entry : node) {
    if (node.IsMap()) {
      put(entry.first.as<Index>(), entry.second);
    } else {
      put(std::ssize(names), entry);
    }
  }
  return names;
}

Names classes_in_yaml(const YAML::Node& root, const YamlText& file) {
  Names names = root["names"] ? names_in_yaml(root["names"], file) : Names{};
  const YAML::Node stated = root["nc"];
  if (!stated || stated.IsNull()) return names;
  const auto count = stated.as<Index>();
  if (!root["names"] && count <= kMaxLabel) {
    while (std::ssize(names) < count) names.push_back(std::to_string(names.size()));
  }
  const Index named = std::ssize(names) - std::ranges::count(names, "");
  if (count == named || count == std::ssize(names)) return names;
  throw Error(place_of(stated, file), fmt::format("`nc` is {}, and `names` has {}", count, named),
              "correct `names`, or remove `nc`");
}

// Of a repeated key, some programs take the first and others the last.
void require_plain_keys(const YAML::Node& root, const YamlText& file) {
  std::set<std::string> keys;
  for (const auto& entry : root) {
    if (keys.insert(entry.first.Scalar()).second) continue;
    throw Error(place_of(entry.first, file),
                fmt::format("`{}` is there twice", visible(entry.first.Scalar())), "keep one");
  }
  const YAML::Node channels = root["channels"];
  if (channels && channels.as<int>() != 1 && channels.as<int>() != 3) {
    throw Error(place_of(channels, file), "Lungo reads images of 1 or 3 channels",
                "save three of the bands as a colour image, and remove `channels`");
  }
}

void add_entries(const YAML::Node& root, const YamlText& file, YoloSettings& settings) {
  const std::pair<const char*, const char*> keys[] = {{"train", "train"},
                                                      {"val", "val"},
                                                      {"validation", "val"},
                                                      {"valid", "val"},
                                                      {"test", "test"}};
  for (const auto& [key, split] : keys) {
    const YAML::Node value = root[key];
    if (!value || value.IsNull()) continue;
    if (!settings.entries.empty() && settings.entries.back().split == split) {
      throw Error(place_of(value, file), fmt::format("`{}` gives the validation split again", key),
                  "keep only `val`, with a list if it has several folders");
    }
    for (const YAML::Node& one :
         value.IsSequence() ? value.as<std::vector<YAML::Node>>() : std::vector{value}) {
      const std::string path = with_slashes(std::string(without_blanks(one.as<std::string>())));
      if (!path.empty()) settings.entries.push_back({split, path, place_of(one, file)});
    }
  }
}

// A run's `args.yaml` and a model's file are no datasets.
bool is_data_yaml(const std::string& file) {
  if (!is_yaml(file)) return false;
  const std::string head = head_of(file);
  const auto has = [&](const char* text) { return head.find(text) != head.npos; };
  return (has("names") || (has("nc:") && !has("backbone:"))) && !has("\nsave_dir:");
}

Index depth_of(const std::string& file) {
  return std::ranges::count(file, '/');
}

// Those nearest the top decide. Two datasets in one folder are never taken for one of them.
YoloSettings from_yaml_files(Names files) {
  std::ranges::stable_sort(files, {}, depth_of);
  YoloSettings first = read_data_yaml(files[0]);
  for (const std::string& file : files) {
    if (file == files[0] || depth_of(file) > depth_of(files[0])) continue;
    const YoloSettings other = read_data_yaml(file);
    const bool has_same_images =
        other.entries == first.entries && other.path == first.path &&
        (first.entries.empty() || parent_folder(file) == parent_folder(files[0]));
    if (other.names == first.names && has_same_images) continue;
    throw Error(fmt::format("`{}` and `{}` give different {}", first.file, file,
                            other.names == first.names ? "images" : "classes"),
                "name one of them as the source, or both to join them");
  }
  return first;
}

// One that only adds classes at its end does not disagree.
YoloSettings from_names_files(const Names& files) {
  YoloSettings longest;
  for (const std::string& file : files) {
    YoloSettings other{file, read_checked_names(file)};
    if (other.names.size() > longest.names.size()) std::swap(other, longest);
    if (std::equal(other.names.begin(), other.names.end(), longest.names.begin())) continue;
    throw Error(fmt::format("`{}` and `{}` give different classes", longest.file, other.file),
                "remove the wrong one, or if these are two datasets, name each as a source");
  }
  return longest;
}

Names files_where(const fs::path& folder, const Names& names, bool (*test)(const std::string&)) {
  Names files;
  for (const std::string& name : names) {
    if (test(folder / name)) files.push_back(folder / name);
  }
  return files;
}

YoloSettings settings_among(const fs::path& folder, const Names& names) {
  const Names yaml_files = files_where(folder, names, is_data_yaml);
  return yaml_files.empty() ? from_names_files(files_where(folder, names, is_names_file))
                            : from_yaml_files(yaml_files);
}

}  // namespace

bool is_yaml(const std::string& path) {
  return extension_of(path) == ".yaml" || extension_of(path) == ".yml";
}

bool is_names_file(const std::string& path) {
  const std::string name = lower_case(fs::path(path).filename());
  return name.ends_with(".names") || name == "classes.txt" || name == "class_names.txt" ||
         name == "labels.txt" || name == "_darknet.labels";
}

std::string data_yaml_in(const std::string& folder) {
  Names files = files_where(folder, files_below(folder, 1), is_data_yaml);
  std::ranges::stable_sort(files, {}, depth_of);
  return files.empty() || read_data_yaml(files[0]).entries.empty() ? "" : files[0];
}

YoloSettings read_data_yaml(const std::string& path) {
  constexpr Index kMaxBytes = Index{16} << 20;
  const YamlText file = read_text_file(path, "YAML file", kMaxBytes);
  YoloSettings settings{path};
  try {
    const YAML::Node root = YAML::Load(file->text);
    if (root.IsMap()) {
      require_plain_keys(root, file);
      settings.names = classes_in_yaml(root, file);
    }
    if (settings.names.empty())
      throw Error(Location{file}, fmt::format("`{}` names no class", path), kNamesHelp);
    if (const YAML::Node shape = root["kpt_shape"]) {
      const auto sides = shape.as<std::array<int, 2>>();
      settings.keypoint_values = std::max<Index>(Index{sides[0]} * sides[1], 0);
    }
    if (root["path"] && !root["path"].IsNull())
      settings.path = with_slashes(root["path"].as<std::string>());
    add_entries(root, file, settings);
  } catch (const YAML::Exception& fault) {
    throw Error(
        Location{file, fault.mark.line + 1},
        fmt::format("cannot read `{}`: {}", path, visible(fault.msg)),
        "write it as in `train: images/train`, `names: [cat, dog]` and `kpt_shape: [17, 3]`");
  }
  return settings;
}

YoloSettings find_yolo_settings(const DatasetFiles& dataset) {
  YoloSettings settings = settings_among(
      dataset.root, dataset.is_one_file ? files_below(dataset.root, 0) : dataset.files);
  if (dataset.is_one_file) settings.entries.clear();
  for (fs::path folder = full_path(dataset.root);
       settings.file.empty() &&
       (is_sort_folder(folder.filename()) || split_kind(folder.filename()) != SplitKind::kNone);) {
    folder = folder.parent_path();
    settings = settings_among(folder, files_below(folder, 0));
    settings.entries.clear();
  }
  return settings;
}

}  // namespace lungo::datasets
