#include "data_flags.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "flags.hpp"
#include "image_flags.hpp"
#include "verb.hpp"

DEFINE_string(data, "", "A dataset in any form that `lungo convert` reads, or an LMDB");
DEFINE_string(
    format, "",
    "Of a dataset, voc, coco, yolo, labelme, cvat, label_studio, csv, pairs, mnist, cifar10, "
    "cifar100, list, folders, lmdb or leveldb; to export, onnx or caffe; by default it is "
    "recognised");
DEFINE_string(
    split, "",
    "The part of a dataset to take, such as test, or all; to train, two as trainval,test");
DEFINE_string(root, "", "The folder that the paths in a list or a file of annotations start from");
DEFINE_string(classes, "", "Number the classes as this LMDB, list of names or label map does");
DEFINE_string(rename, "", "Rename or merge classes, as in puppy=dog,kitten=cat");
DEFINE_string(keep, "", "Keep only these classes, as in cat,dog");
DEFINE_string(drop, "", "Leave out these classes");
DEFINE_double(fraction, 1, "Take this share of the images; to train, of those for training");
DEFINE_string(sixth_value, "", "What a sixth value in YOLO's rows is: ignore, degrees or radians");
DEFINE_bool(gray, false, "Read images as grey");
DEFINE_string(encode, "",
              "Store raw, jpg, png or original; by default raw, or original with boxes");
DEFINE_bool(shuffle, false, "Store in a random order; the default for class folders");
DEFINE_uint64(seed, 0, "The seed of the random order, and of a new run");
DEFINE_bool(skip_bad, false, "Leave out images and annotations that cannot be read, and go on");

namespace lungo::tool {
namespace {

using datasets::ConvertOptions;
using datasets::Encoding;

// A name may have a comma, if a backslash is before it.
std::vector<std::string> names_in_flag(std::string text) {
  for (std::size_t at = text.find("\\,"); at != text.npos; at = text.find("\\,"))
    text.replace(at, 2, "\n");
  std::vector<std::string> names = split_list(text);
  for (std::string& name : names) std::ranges::replace(name, '\n', ',');
  return names;
}

datasets::ClassEdits class_edits() {
  datasets::ClassEdits edits{
      .keep = names_in_flag(FLAGS_keep), .drop = names_in_flag(FLAGS_drop), .order = FLAGS_classes};
  for (const std::string& pair : names_in_flag(FLAGS_rename)) {
    const std::size_t sign = pair.rfind('=');
    const std::string from(trimmed(pair.substr(0, sign)));
    const std::string to(trimmed(pair.substr(sign + 1)));
    if (sign == pair.npos || from.empty() || to.empty() || visible(to) != to) {
      throw UsageError(fmt::format("`--rename` cannot take `{}`", visible(pair)),
                       "write the old name and the new, as in `--rename=puppy=dog,kitten=cat`");
    }
    if (!edits.rename.emplace(from, to).second)
      throw UsageError(fmt::format("`--rename` names `{}` twice", visible(from)));
  }
  return edits;
}

std::optional<Encoding> encoding_flag() {
  if (FLAGS_encode.empty()) return std::nullopt;
  if (FLAGS_encode == "raw") return Encoding::kRaw;
  if (FLAGS_encode == "jpg" || FLAGS_encode == "jpeg") return Encoding::kJpeg;
  if (FLAGS_encode == "png") return Encoding::kPng;
  if (FLAGS_encode != "original") {
    throw UsageError(
        fmt::format("`--encode` takes raw, jpg, png or original, not `{}`", FLAGS_encode));
  }
  if (FLAGS_gray || !FLAGS_resize.empty()) {
    throw UsageError("`--encode=original` changes no file, so it cannot resize one or make it grey",
                     "use `--encode=jpg` or `--encode=png`");
  }
  return Encoding::kOriginal;
}

ConvertOptions convert_options() {
  ConvertOptions options{.gray = FLAGS_gray,
                         .encoding = encoding_flag(),
                         .seed = FLAGS_seed,
                         .skip_bad = FLAGS_skip_bad,
                         .threads = FLAGS_threads,
                         .pixel_range = pixel_range_flag(),
                         .classes = class_edits()};
  if (const std::optional<Shape> size = resize_flag()) {
    options.height = static_cast<int>((*size)[0]);
    options.width = static_cast<int>((*size)[1]);
  }
  if (flag_was_given("shuffle")) {
    options.shuffle = FLAGS_shuffle;
  } else if (flag_was_given("seed")) {
    options.shuffle = true;
  }
  return options;
}

}  // namespace

std::vector<std::string> with_data_flags(std::vector<std::string> own) {
  own.insert(own.end(), {"format", "split", "labels", "root", "sixth_value", "classes", "rename",
                         "keep", "drop", "fraction", "resize", "gray", "encode", "shuffle", "seed",
                         "skip_bad", "pixel_range"});
  return own;
}

scaffold::DataOptions data_options(const std::string& path) {
  if (!(FLAGS_fraction > 0 && FLAGS_fraction <= 1))
    throw UsageError("`--fraction` must be above 0 and at most 1", "for a quarter, write 0.25");
  return {path,
          {FLAGS_format, FLAGS_split, FLAGS_labels, FLAGS_root, FLAGS_classes, FLAGS_sixth_value,
           FLAGS_threads},
          convert_options(),
          FLAGS_fraction};
}

void require_data_for(const std::vector<std::string>& flags) {
  for (const std::string& flag : flags) {
    if (FLAGS_data.empty() && flag_was_given(flag.c_str()))
      throw UsageError(fmt::format("`--{}` is for the dataset of `--data`", flag));
  }
}

}  // namespace lungo::tool
