// MNIST's idx files, which Fashion-MNIST, KMNIST and EMNIST use too.
#include <fmt/core.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/byte_reader.hpp"
#include "data/file_tree.hpp"
#include "data/input_file.hpp"
#include "datasets/formats/formats.hpp"

namespace lungo::datasets {
namespace {

namespace fs = std::filesystem;

// An idx file of bytes starts with 0, 0, 8 and its rank. Its dimensions follow.
constexpr int kImagesRank = 3;
constexpr int kLabelsRank = 1;

constexpr int header_bytes(int rank) {
  return 4 + 4 * rank;
}

bool is_idx(const std::string& path, int rank) {
  return first_bytes(path, 4) == std::string{0, 0, 8, static_cast<char>(rank)};
}

class IdxFile {
 public:
  IdxFile(const std::string& path, int rank)
      : shape_(read_shape(path, rank)), file_(path, expected_bytes()) {
    if (file_.size() != expected_bytes()) {
      throw Error(
          fmt::format("`{}` is {}: its header promises {} values", path,
                      file_.size() < expected_bytes() ? "truncated" : "too long", shape_.str()),
          "download it again");
    }
  }

  const std::string& path() const { return file_.path(); }
  const Shape& shape() const { return shape_; }
  std::string item(Index i) const {
    return file_.read(header_bytes(shape_.rank()) + i * shape_.count(1), shape_.count(1));
  }

 private:
  static Shape read_shape(const std::string& path, int rank) {
    const char* role = rank == kImagesRank ? "images" : "labels";
    require_path(path, fmt::format("{} file", role));
    const std::string bytes = first_bytes(path, header_bytes(rank));
    const ByteReader header{bytes, /*big_endian*/ true};
    if (!is_idx(path, rank) || !header.has(0, header_bytes(rank))) {
      throw Error(fmt::format("`{}` is not an idx file of {}", path, role),
                  "name the images file as the source, and the labels file with `--labels`");
    }
    std::vector<Index> dims(rank);
    double count = 1;
    for (int axis = 0; axis < rank; ++axis) {
      dims[axis] = header.number(4 + 4 * axis, 4);
      count *= static_cast<double>(dims[axis]);
    }
    if (count == 0 || count > Shape::kMaxCount || count / dims[0] > kMaxImagePixels) {
      throw Error(fmt::format("`{}` is empty, or its header is damaged", path),
                  "download it again");
    }
    return Shape(dims);
  }

  Index expected_bytes() const { return header_bytes(shape_.rank()) + shape_.count(); }

  Shape shape_;
  InputFile file_;
};

class Mnist final : public Source {
 public:
  Mnist(const std::string& images, const std::string& labels)
      : labels_(labels, kLabelsRank), images_(images, kImagesRank) {
    if (labels_.shape()[0] != images_.shape()[0]) {
      throw Error(
          fmt::format("`{}` has {}, but `{}` has {}", images, counted(images_.shape()[0], "image"),
                      labels, counted(labels_.shape()[0], "label")),
          "name the labels of the same split with `--labels`");
    }
  }

  Index size() const override { return images_.shape()[0]; }
  Datum read(Index i) const override {
    return {.shape = images_.shape().with(0, 1),
            .bytes = images_.item(i),
            .label = static_cast<std::uint8_t>(labels_.item(i)[0])};
  }
  std::string describe(Index i) const override {
    return fmt::format("image {} of `{}`", i, images_.path());
  }

 private:
  IdxFile labels_;
  IdxFile images_;
};

bool contains(const std::string& name, const char* part) {
  return name.find(part) != std::string::npos;
}

// Of a file and its gzipped twin, only the first.
std::vector<std::string> images_in(const std::string& folder) {
  std::vector<std::string> found;
  for (const std::string& name : names_in(folder)) {
    if (!found.empty() && name == found.back() + ".gz") continue;
    if (contains(name, "idx3") && !is_folder(fs::path(folder) / name)) found.push_back(name);
  }
  return found;
}

std::string images_of_split(const std::string& folder, const std::string& split) {
  const bool training = split == "train";
  std::vector<std::string> names = images_in(folder);
  std::erase_if(names, [&](const std::string& name) {
    return training ? !contains(name, "train") : !contains(name, "t10k") && !contains(name, "test");
  });
  if (names.size() != 1) {
    throw Error(fmt::format("`{}` has {} for split `{}`", folder,
                            names.empty() ? "no images file" : quoted_list(names, "and"), split),
                "name the images file itself, without `--split`");
  }
  return fs::path(folder) / names.front();
}

std::string labels_beside(const fs::path& images) {
  std::string name = images.extension() == ".gz" ? images.stem() : images.filename();
  for (const auto& [from, to] : {std::pair("images", "labels"), std::pair("idx3", "idx1")}) {
    if (contains(name, from)) name.replace(name.rfind(from), std::string_view(from).size(), to);
  }
  for (const char* suffix : {"", ".gz"}) {
    const fs::path labels = images.parent_path() / (name + suffix);
    if (is_idx(labels, kLabelsRank)) return labels;
  }
  throw Error(fmt::format("cannot find the labels of `{}` beside it", images.string()),
              "name their idx file with `--labels`");
}

bool recognises_mnist(const std::string& path) {
  if (is_folder(path)) return !images_in(path).empty();
  return is_idx(path, kImagesRank) || is_idx(path, kLabelsRank);
}

Part part_of_idx(const std::string& images, const std::string& labels) {
  return {std::make_shared<Mnist>(images, labels.empty() ? labels_beside(images) : labels)};
}

std::vector<Part> open_mnist(const std::string& path, const ReadOptions& options) {
  if (!is_folder(path)) return {part_of_idx(path, options.labels)};
  if (!options.labels.empty() && options.split != "train" && options.split != "test") {
    throw Error(fmt::format("`--labels` is for one split of `{}`", path),
                "pass `--split=train` or `--split=test`");
  }
  return train_and_test_parts([&](const std::string& split) {
    return part_of_idx(images_of_split(path, split), split == options.split ? options.labels : "");
  });
}

}  // namespace

Format mnist_format() {
  return {"mnist", {"labels"}, recognises_mnist, open_mnist};
}

}  // namespace lungo::datasets
