// Composes scenes from Fashion-MNIST's items, and writes them as a COCO dataset with masks.
//
//     lungo_scenes FASHION_MNIST_FOLDER OUT_FOLDER TRAIN_COUNT TEST_COUNT
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "boxes/mask.hpp"
#include "data/text_codes.hpp"
#include "datasets/annotation.hpp"
#include "datasets/formats/formats.hpp"
#include "lungo/random.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;
using Colour = std::array<float, 3>;

constexpr int kSide = 128;
constexpr int kMostItems = 4;
constexpr float kSmallestItem = 30;
constexpr float kLargestItem = 72;
constexpr float kMostCovered = 0.15F;
constexpr int kInkThreshold = 24;  // Fashion-MNIST's background is 0, and a little noise.

struct Kind {
  int fashion_label;
  const char* name;
};
// Shirts, coats and pullovers are left out, as are boots and sandals: people confuse them too.
constexpr std::array<Kind, 5> kKinds = {
    {{0, "t-shirt"}, {1, "trousers"}, {3, "dress"}, {7, "sneaker"}, {8, "bag"}}};

class Dice {
 public:
  explicit Dice(Random random) : random_(random) {}

  float between(float low, float high) { return low + (high - low) * random_.uniform(draws_++); }
  Index below(Index limit) { return random_.below(draws_++, limit); }
  Colour colour(float low, float high) {
    return {between(low, high), between(low, high), between(low, high)};
  }

 private:
  Random random_;
  Index draws_ = 0;
};

struct Item {
  int category = 0;
  std::vector<std::uint8_t> inside;  // A byte for each pixel of the scene.

  Mask mask() const { return Mask::from_pixels(inside, kSide, kSide); }
};

class Scene {
 public:
  Scene(const Source& wardrobe, Random random) : dice_(random) {
    paint_background();
    const Index wanted = 1 + dice_.below(kMostItems);
    for (int attempt = 0; attempt < 8 * kMostItems && std::ssize(items_) < wanted; ++attempt)
      try_item(wardrobe);
  }

  const Image& image() const { return image_; }
  const std::vector<Item>& items() const { return items_; }

 private:
  // A dark slope from one colour to another, with grain.
  void paint_background() {
    const Colour from = dice_.colour(10, 80);
    const Colour to = dice_.colour(10, 80);
    const float across = dice_.between(0, 1);
    for (int y = 0; y < kSide; ++y) {
      for (int x = 0; x < kSide; ++x) {
        const float along = std::lerp(static_cast<float>(y), static_cast<float>(x), across) / kSide;
        const float grain = dice_.between(-6, 6);
        for (int c = 0; c < 3; ++c)
          image_.row(y)[3 * x + c] =
              static_cast<std::uint8_t>(std::lerp(from[c], to[c], along) + grain);
      }
    }
  }

  Image pick(const Source& wardrobe, int fashion_label, int side) {
    for (int attempt = 0; attempt < 1000; ++attempt) {
      const Datum datum = wardrobe.read(dice_.below(wardrobe.size()));
      if (datum.label == fashion_label)
        return resized(image_from_planes(datum.bytes, datum.shape[2], datum.shape[1], 1), side,
                       side);
    }
    throw Error(fmt::format("the dataset has next to no items of class {}", fashion_label),
                "name Fashion-MNIST's folder");
  }

  void try_item(const Source& wardrobe) {
    const auto kind = static_cast<int>(dice_.below(kKinds.size()));
    const auto side = static_cast<int>(dice_.between(kSmallestItem, kLargestItem));
    const Image ink = pick(wardrobe, kKinds[kind].fashion_label, side);
    const Index left = dice_.below(kSide - side + 1);
    const Index corner = dice_.below(kSide - side + 1) * kSide + left;
    const auto place_of = [&](Index i) { return corner + i / side * kSide + i % side; };

    Item item{kind + 1, std::vector<std::uint8_t>(Index{kSide} * kSide)};
    for (Index i = 0; i < std::ssize(ink.pixels); ++i)
      item.inside[place_of(i)] = ink.pixels[i] > kInkThreshold ? 1 : 0;
    const Box box = item.mask().bounds();
    const auto is_crowded_by = [&](const Item& other) {
      const Box others = other.mask().bounds();
      return std::max(coverage(box, others), coverage(others, box)) > kMostCovered;
    };
    if (box.empty() || std::any_of(items_.begin(), items_.end(), is_crowded_by)) return;

    Colour tint = dice_.colour(0.35F, 1);
    tint[dice_.below(3)] = 1;
    for (Index i = 0; i < std::ssize(ink.pixels); ++i) {
      if (item.inside[place_of(i)] == 0) continue;
      for (Item& behind : items_) behind.inside[place_of(i)] = 0;
      const float light = std::lerp(110.F, 255.F, static_cast<float>(ink.pixels[i]) / 255);
      for (int c = 0; c < 3; ++c)
        image_.pixels[3 * place_of(i) + c] = static_cast<std::uint8_t>(light * tint[c]);
    }
    items_.push_back(std::move(item));
  }

  Dice dice_;
  Image image_{kSide, kSide, 3};
  std::vector<Item> items_;
};

std::string as_annotation(const Item& item, std::size_t id, Index image) {
  const Mask mask = item.mask();
  const Box box = mask.bounds();
  return fmt::format(
      R"({{"id":{},"image_id":{},"category_id":{},"iscrowd":0,"area":{},"bbox":[{},{},{},{}],)"
      R"("segmentation":{{"size":[{},{}],"counts":{}}}}})",
      id, image, item.category, mask.area(), box.xmin, box.ymin, box.width(), box.height(), kSide,
      kSide, json_string(mask.compressed()));
}

// The test scenes are made of Fashion-MNIST's test items.
void write_split(const std::string& fashion, const fs::path& out, const std::string& split,
                 Index count) {
  const datasets::Part part =
      datasets::read_parts({fashion}, {.format = "mnist"})[split == "train" ? 0 : 1];
  if (const std::optional<Error>& fault = part.splits[0].fault) throw Error(*fault);
  const std::shared_ptr<const Source>& wardrobe = part.source;
  require_writable_folder(out / split, "the output folder");
  std::vector<std::string> images;
  std::vector<std::string> annotations;
  std::vector<std::string> categories;
  for (Index image = 1; image <= count; ++image) {
    const Scene scene(*wardrobe, Random(split == "train" ? 1 : 2).fork(image));
    const std::string name = fmt::format("{}_{:05}.jpg", split, image);
    write_file(out / split / name, encode_jpeg(scene.image()));
    images.push_back(fmt::format(R"({{"id":{},"file_name":"{}","width":{},"height":{}}})", image,
                                 name, kSide, kSide));
    for (const Item& item : scene.items())
      annotations.push_back(as_annotation(item, annotations.size() + 1, image));
  }
  for (const Kind& kind : kKinds)
    categories.push_back(
        fmt::format(R"({{"id":{},"name":"{}"}})", categories.size() + 1, kind.name));
  write_file(out / (split + ".json"),
             fmt::format("{{\"categories\":[\n{}],\n\"images\":[\n{}],\n\"annotations\":[\n{}]}}\n",
                         fmt::join(categories, ",\n"), fmt::join(images, ",\n"),
                         fmt::join(annotations, ",\n")));
  fmt::print("Wrote {} with {} to `{}`\n", counted(count, "scene"),
             counted(std::ssize(annotations), "item"), (out / split).string());
}

// 0 unless it is a count.
Index count_in(const char* text) {
  constexpr double kMostScenes = 1e6;
  const double number = datasets::number_in(text).value_or(0);
  return number >= 1 && number <= kMostScenes ? static_cast<Index>(number) : 0;
}

}  // namespace
}  // namespace lungo

int main(int argc, char** argv) {
  if (argc != 5 || lungo::count_in(argv[3]) == 0 || lungo::count_in(argv[4]) == 0) {
    fmt::print(stderr,
               "usage: lungo_scenes FASHION_MNIST_FOLDER OUT_FOLDER TRAIN_COUNT TEST_COUNT\n"
               "Each count is from 1 to 1000000.\n");
    return 2;
  }
  try {
    lungo::write_split(argv[1], argv[2], "train", lungo::count_in(argv[3]));
    lungo::write_split(argv[1], argv[2], "test", lungo::count_in(argv[4]));
  } catch (const lungo::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
