// Images of 40x20, and annotations for them.
#pragma once

#include <fmt/core.h>

#include "data/fixtures.hpp"

namespace lungo::test {

/// No two paths get the same image.
inline void put_photos(const std::vector<std::string>& paths) {
  for (const std::string& path : paths)
    put(path, encode_png(noise(40, 20, 3, static_cast<int>(std::hash<std::string>()(path)))));
}

/// Their rows go where `labels` stands for `images`. The usual box is [10,5,30,15].
inline void put_yolo_photos(const std::string& folder, const std::vector<std::string>& stems,
                            const std::string& rows = "0 0.5 0.5 0.5 0.5") {
  std::string labels = folder;
  if (const std::size_t at = labels.rfind("images"); at != labels.npos)
    labels.replace(at, 6, "labels");
  for (const std::string& stem : stems) {
    put_photos({fmt::format("{}/{}.png", folder, stem)});
    put(fmt::format("{}/{}.txt", labels, stem), rows);
  }
}

/// "p0", "p1" and so on.
inline std::vector<std::string> numbered(const std::string& start, int count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (int i = 0; i < count; ++i) names.push_back(start + std::to_string(i));
  return names;
}

inline std::string voc_object(const std::string& name, const std::string& xmin = "1",
                              const std::string& xmax = "9") {
  return fmt::format(
      "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>2</ymin><xmax>{}</xmax><ymax>8</ymax></"
      "bndbox></object>\n",
      name, xmin, xmax);
}

inline std::string voc(const std::string& objects, int width = 40, int height = 20) {
  return fmt::format(
      "<annotation><size><width>{}</width><height>{}</height></size>\n{}</annotation>", width,
      height, objects);
}

/// Its one image has the id 5.
inline std::string coco(const std::string& categories, const std::string& annotations,
                        const std::string& file = "a.png") {
  return fmt::format(
      R"({{"annotations":[{}],"images":[{{"id":5,"file_name":"{}"}}],"categories":[{}]}})",
      annotations, file, categories);
}

/// With one cat, which has these fields.
inline std::string coco_of_a_cat(const std::string& fields) {
  return coco(R"({"id":1,"name":"cat"})", R"({"image_id":5,"category_id":1,)" + fields + "}");
}

}  // namespace lungo::test
