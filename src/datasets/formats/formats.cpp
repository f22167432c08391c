#include "datasets/formats/formats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/input_file.hpp"
#include "datasets/annotated_source.hpp"
#include "datasets/formats/layouts/pairing.hpp"

namespace lungo::datasets {
namespace {

using Formats = std::vector<const Format*>;

// Of two that describe the same images, the earlier is taken.
const std::vector<Format>& all_formats() {
  static const std::vector<Format> formats = {
      lmdb_format(), mnist_format(),   cifar10_format(), cifar100_format(), voc_format(),
      coco_format(), labelme_format(), yolo_format(),    cvat_format(),     label_studio_format(),
      csv_format(),  pairs_format(),   list_format(),    folders_format()};
  return formats;
}

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const Format& format : all_formats()) names.push_back(format.name);
  return names;
}

const Format& format_named(const std::string& name) {
  const auto found = std::ranges::find(all_formats(), name, &Format::name);
  if (found != all_formats().end()) return *found;
  throw Error(fmt::format("`{}` is not a format", name),
              suggest(name, format_names(), "choose " + quoted_list(format_names())));
}

std::string advice_for_unknown(const std::string& path) {
  const std::string head = first_bytes(path, 512);
  if (head.starts_with("PK\x03\x04") || head.find("ustar") == 257)
    return "unpack the archive first";
  if (head.starts_with("\x80\x02") || !first_bytes(path + "/data_batch_1", 1).empty())
    return "this is pickled for Python; of CIFAR, download the binary version";
  if (is_folder(path)) {
    return "put the images in one folder for each class, or name a list of them; for boxes, "
           "name a folder with VOC, COCO, YOLO, LabelMe, CVAT, Label Studio or CSV annotations";
  }
  return fmt::format("pass `--format` as {}", quoted_list(format_names()));
}

struct Reading {
  const Format* format = nullptr;
  std::vector<Part> parts;
  std::optional<Error> fault;
  std::set<std::string> labelled;  // The images that it has annotations for.
};

Reading try_to_read(const Format& format, const std::string& path, const ReadOptions& options) {
  Reading reading{&format};
  try {
    reading.parts = format.open(path, options);
  } catch (const Error& fault) {
    reading.fault = fault;
    return reading;
  }
  const auto& files = dynamic_cast<const AnnotatedFiles&>(*reading.parts[0].source);
  for (const AnnotatedImage& one : files.images()) {
    if (one.annotation.empty() || !one.fault.empty()) continue;
    reading.labelled.insert(full_path(one.image.empty() ? one.annotation : one.image));
  }
  return reading;
}

bool labels_most_images(const Reading& reading, const std::string& folder) {
  return 2 * std::ssize(reading.labelled) >= std::ranges::count_if(files_below(folder), is_photo);
}

// A `data.yaml` that decides speaks for all that is in its own folder.
void require_no_label_lost(const Reading& taken, const Reading& other, const std::string& folder,
                           const std::string& yaml) {
  const auto lost = std::ranges::find_if(other.labelled, [&](const std::string& one) {
    return !taken.labelled.contains(one) && (yaml.empty() || !lies_in(one, parent_folder(yaml)));
  });
  if (lost == other.labelled.end()) return;
  const std::string& a = taken.format->name;
  const std::string& b = other.format->name;
  throw Error(
      {{fmt::format("`{}` has `{}` annotations for {}, and `{}` annotations for {}", folder, a,
                    counted(std::ssize(taken.labelled), "image"), b, other.labelled.size()),
        {},
        {fmt::format("`{}` has only the latter", visible(*lost))},
        fmt::format("pass `--format={}` or `--format={}` to take one kind; for both, put them in "
                    "two folders and name each",
                    a, b)}});
}

// One stray file must not decide, so the format is the one that describes the most images.
Reading best_reading(const Formats& formats, const std::string& folder,
                     const ReadOptions& options) {
  std::vector<Reading> readings;
  for (const Format* format : formats) readings.push_back(try_to_read(*format, folder, options));
  auto best = std::ranges::max_element(readings, {}, [](const Reading& reading) {
    return std::pair(!reading.fault, reading.labelled.size());
  });
  const auto yolo = std::ranges::find(readings, &format_named("yolo"), &Reading::format);
  const bool is_mostly_yolo = yolo != readings.end() && !yolo->labelled.empty() &&
                              2 * yolo->labelled.size() > best->labelled.size();
  const std::string yaml = is_mostly_yolo ? data_yaml_in(folder) : "";
  if (!yaml.empty()) best = yolo;

  for (const Reading& other : readings) {
    if (other.fault && (best->fault || !labels_most_images(*best, folder)))
      throw Error(*other.fault);
    if (&other == &*best) continue;
    require_no_label_lost(*best, other, folder, yaml);
    best->parts[0].notes.push_back(
        fmt::format("`{}` is read as `{}`; its `{}` files {}", visible(folder), best->format->name,
                    other.format->name,
                    other.fault ? "cannot be read, as " + other.fault->diagnostics()[0].message
                                : "are passed over"));
  }
  if (looks_like_class_folders(folder) && !labels_most_images(*best, folder)) {
    throw Error(
        fmt::format("`{}` looks like a folder for each class, but has `{}` annotations for "
                    "{}",
                    folder, best->format->name, counted(std::ssize(best->labelled), "image")),
        fmt::format("pass `--format=folders` to classify, or `--format={}` to detect",
                    best->format->name));
  }
  return std::move(*best);
}

Reading read_source(const std::string& path, const ReadOptions& options) {
  require_path(path, "dataset");
  Formats formats;
  if (!options.format.empty()) formats = {&format_named(options.format)};
  for (const Format& format : all_formats()) {
    const bool competes = options.format.empty() && is_folder(path) && format.marks_objects &&
                          !formats.empty() && formats[0]->marks_objects;
    if ((formats.empty() || competes) && format.recognises(path)) formats.push_back(&format);
  }
  if (formats.empty()) {
    throw Error(fmt::format("cannot tell what kind of dataset `{}` is", path),
                advice_for_unknown(path));
  }
  if (options.format.empty() && is_folder(path) && formats[0]->marks_objects)
    return best_reading(formats, path, options);
  return {formats[0], formats[0]->open(path, options)};
}

void require_meaning(const ReadOptions& options, const Formats& formats,
                     const std::vector<std::string>& paths) {
  for (const auto& [name, value] :
       {std::pair("labels", options.labels), std::pair("root", options.root),
        std::pair("sixth_value", options.sixth_value)}) {
    const auto takes_it = [name = name](const Format* format) {
      return std::ranges::count(format->options, name) > 0;
    };
    if (value.empty() || std::ranges::any_of(formats, takes_it)) continue;
    throw Error(fmt::format("`--{}` means nothing for `{}`, whose format is `{}`", name, paths[0],
                            formats[0]->name),
                "leave the flag out");
  }
}

}  // namespace

bool has_files_of_a_dataset(const std::string& folder) {
  return looks_like_class_folders(folder) ||
         std::ranges::any_of(all_formats(), [&](const Format& format) {
           return format.name != "lmdb" && format.name != "folders" && format.recognises(folder);
         });
}

std::vector<Part> read_parts(const std::vector<std::string>& paths, const ReadOptions& options) {
  std::vector<Part> parts;
  Formats formats;
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    if (!seen.insert(full_path(path)).second)
      throw Error(fmt::format("`{}` is named twice", path), "name each dataset once");
    Reading reading = read_source(path, options);
    formats.push_back(reading.format);
    for (Part& part : reading.parts) {
      if (part.path.empty()) part.path = path;
      part.format = reading.format->name;
      const bool has_objects = dynamic_cast<const AnnotatedSource*>(part.source.get()) != nullptr;
      if (part.classes.empty() && !options.classes.empty() && !has_objects)
        part.classes = categories_named(ClassTable::read(options.classes, false).names());
      parts.push_back(std::move(part));
    }
  }
  require_meaning(options, formats, paths);
  return parts;
}

std::vector<Part> train_and_test_parts(const std::function<Part(const std::string& split)>& open) {
  std::vector<Part> parts;
  for (const char* split : {"train", "test"}) {
    Part& part = parts.emplace_back();
    try {
      part = open(split);
      part.splits = {{split, all_indices(part.size())}};
    } catch (const Error& fault) {
      part.splits = {{split, {}, fault}};
    }
    part.needs_split = true;
  }
  return parts;
}

}  // namespace lungo::datasets
