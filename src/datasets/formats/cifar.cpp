// The binary versions of CIFAR-10 and CIFAR-100.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "data/class_names.hpp"
#include "data/file_tree.hpp"
#include "data/input_file.hpp"
#include "datasets/formats/formats.hpp"

namespace lungo::datasets {
namespace {

namespace fs = std::filesystem;

constexpr Index kSide = 32;
constexpr Index kImageBytes = 3 * kSide * kSide;

// A record is its labels, the finest last, and then the red, green and blue planes.
struct Edition {
  int classes = 0;
  int label_bytes = 0;
  std::vector<std::string> training_files;
  std::string test_file;
  std::string names_file;

  Index record_bytes() const { return label_bytes + kImageBytes; }
  bool has_file(const std::string& name) const {
    return name == test_file || std::count(training_files.begin(), training_files.end(), name) > 0;
  }
};

const Edition kCifar10 = {10,
                          1,
                          {"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin",
                           "data_batch_4.bin", "data_batch_5.bin"},
                          "test_batch.bin",
                          "batches.meta.txt"};
const Edition kCifar100 = {100, 2, {"train.bin"}, "test.bin", "fine_label_names.txt"};

class Cifar final : public Source {
 public:
  Cifar(const Edition& edition, const std::vector<std::string>& paths) : edition_(edition) {
    for (const std::string& path : paths) {
      const Index bytes = files_.emplace_back(path).size();
      if (bytes == 0 || bytes % edition.record_bytes() != 0) {
        throw Error(fmt::format("`{}` is truncated, or is not CIFAR-{}: it has {} bytes, and a "
                                "record has {}",
                                path, edition.classes, bytes, edition.record_bytes()),
                    "download the binary version again");
      }
      starts_.push_back(starts_.back() + bytes / edition.record_bytes());
    }
  }

  Index size() const override { return starts_.back(); }
  bool is_red_first() const override { return true; }

  Datum read(Index i) const override {
    const Index file = file_of(i);
    const std::string record =
        files_[file].read((i - starts_[file]) * edition_.record_bytes(), edition_.record_bytes());
    const int label = static_cast<std::uint8_t>(record[edition_.label_bytes - 1]);
    if (label >= edition_.classes) {
      throw Error(fmt::format("it has label {}, which CIFAR-{} has not", label, edition_.classes));
    }
    return {
        .shape = {3, kSide, kSide}, .bytes = record.substr(edition_.label_bytes), .label = label};
  }

  std::string describe(Index i) const override {
    const Index file = file_of(i);
    return fmt::format("image {} of `{}`", i - starts_[file], files_[file].path());
  }

 private:
  Index file_of(Index i) const {
    return std::upper_bound(starts_.begin(), starts_.end(), i) - starts_.begin() - 1;
  }

  const Edition& edition_;
  std::vector<InputFile> files_;
  std::vector<Index> starts_ = {0};  // The first image of each file, and then the total.
};

template <const Edition& kEdition>
bool recognises_cifar(const std::string& path) {
  if (is_folder(path)) {
    const std::vector<std::string> names = names_in(path);
    return std::any_of(names.begin(), names.end(),
                       [](const std::string& name) { return kEdition.has_file(name); });
  }
  if (!path.ends_with(".bin")) return false;
  std::error_code ignored;
  const auto bytes = static_cast<Index>(fs::file_size(path, ignored));
  const bool fits_ten = bytes % kCifar10.record_bytes() == 0;
  const bool fits_hundred = bytes % kCifar100.record_bytes() == 0;
  if (fits_ten == fits_hundred) return kEdition.has_file(fs::path(path).filename());
  return bytes % kEdition.record_bytes() == 0;
}

Part part_of_batches(const Edition& edition, const std::vector<std::string>& paths) {
  Part part{std::make_shared<Cifar>(edition, paths)};
  const fs::path names = fs::path(parent_folder(paths.front())) / edition.names_file;
  if (!first_bytes(names, 1).empty()) part.classes = categories_named(read_class_names(names));
  return part;
}

template <const Edition& kEdition>
std::vector<Part> open_cifar(const std::string& path, const ReadOptions& /*options*/) {
  if (!is_folder(path)) return {part_of_batches(kEdition, {path})};
  return train_and_test_parts([&](const std::string& split) {
    std::vector<std::string> files =
        split == "train" ? kEdition.training_files : std::vector{kEdition.test_file};
    for (std::string& file : files) file = fs::path(path) / file;
    return part_of_batches(kEdition, files);
  });
}

}  // namespace

Format cifar10_format() {
  return {"cifar10", {}, recognises_cifar<kCifar10>, open_cifar<kCifar10>};
}

Format cifar100_format() {
  return {"cifar100", {}, recognises_cifar<kCifar100>, open_cifar<kCifar100>};
}

}  // namespace lungo::datasets
