#include "support/shapes.hpp"

#include "base/overwrite.hpp"
#include "data/augment/scene.hpp"
#include "data/database_writer.hpp"

namespace lungo::test {

AnnotatedRecord shapes(int width, int height, int seed) {
  augment::Draws draws{Random(seed)};
  const auto between = [&](int low, int high) {
    return low + static_cast<int>(draws.below(high - low + 1));
  };
  Image image(width, height, 3);
  AnnotatedRecord record{.width = width,
                         .height = height,
                         .image_id = std::to_string(seed),
                         .file_name = std::to_string(seed) + ".png"};
  for (const int label : {1, 2}) {
    const int wide = between(width * 3 / 10, width * 9 / 20);
    const int high = between(height * 3 / 10, height * 3 / 5);
    const int left = (label - 1) * width / 2 + between(0, width / 2 - wide);
    const int top = between(0, height - high);
    std::vector<std::uint8_t> inside(Index{width} * height);
    for (int y = top; y < top + high; ++y) {
      const int row =
          label == 1 ? wide : static_cast<int>(divide_up(Index{y - top + 1} * wide, high));
      for (int x = left; x < left + row; ++x) {
        inside[y * width + x] = 1;
        image.row(y)[3 * x + 3 - label] = 255;
      }
    }
    Object object{.label = label,
                  .box = augment::fractions_of({left, top, wide, high}, {width, height})};
    const std::vector corners = {left,        top,        left + wide, top,
                                 left + wide, top + high, left,        top + high};
    if (label == 1) object.polygons = {Polygon(corners.begin(), corners.end())};
    if (label == 2) object.mask = Mask::from_pixels(inside, width, height);
    record.objects.push_back(object);
  }
  record.datum = {.bytes = encode_png(image), .encoded = true};
  return record;
}

void put_shapes(const std::string& path, int count, int width, int height) {
  const CommandFiles replacing(/*overwrite*/ true);
  DatabaseWriter writer(path);
  for (int i = 0; i < count; ++i)
    writer.put(record_key(i, count, ""), serialize(shapes(width, height, i)));
  writer.commit({.class_names = {"background", "red box", "green"}});
}

}  // namespace lungo::test
