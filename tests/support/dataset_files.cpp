#include "support/dataset_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "data/fixtures.hpp"
#include "support/json.hpp"

namespace lungo::test {
namespace {

template <typename T>
void shuffle_by(std::vector<T>& values, const Random& random) {
  for (Index i = std::ssize(values) - 1; i > 0; --i)
    std::swap(values[i], values[random.below(i, i + 1)]);
}

std::string escaped_by(const std::map<char, std::string>& escapes, const std::string& text) {
  std::string result;
  for (const char c : text) result += escapes.contains(c) ? escapes.at(c) : std::string(1, c);
  return result;
}

std::string for_xml(const std::string& text) {
  return escaped_by({{'&', "&amp;"}, {'<', "&lt;"}, {'"', "&quot;"}}, text);
}

std::string for_csv(const std::string& text) {
  return '"' + escaped_by({{'"', "\"\""}}, text) + '"';
}

Index number_of_class(const PhotoSet& set, const std::string& name) {
  return std::ranges::find(set.classes, name) - set.classes.begin();
}

// The first classes are common, and the last rare.
LabelledBox random_box(const PhotoSet& set, const Photo& photo, const Random& random) {
  const auto span = [&](Index i, int side) {
    const auto start = static_cast<int>(random.below(i, side - 8));
    return std::pair(start, start + 4 + static_cast<int>(random.below(i + 1, side - start - 3)));
  };
  const auto [left, right] = span(0, photo.width);
  const auto [top, bottom] = span(2, photo.height);
  return {set.classes[random.below(4, 1 + random.below(5, std::ssize(set.classes)))],
          {left, top, right, bottom}};
}

}  // namespace

PhotoSet PhotoSet::of_split(const std::string& split) const {
  PhotoSet part = *this;
  std::erase_if(part.photos, [&](const Photo& photo) { return photo.split != split; });
  return part;
}

PhotoSet PhotoSet::disguised(int seed) const {
  PhotoSet other = *this;
  shuffle_by(other.classes, Random(seed).fork(0));
  shuffle_by(other.photos, Random(seed).fork(1));
  const std::vector<std::string> starts = {"", "my photo ", "v1.", "猫", "50%_", "a&b,"};
  Index i = 0;
  for (Photo& photo : other.photos) {
    photo.stem = starts[Random(seed).below(i, std::ssize(starts))] + std::to_string(i);
    ++i;
  }
  return other;
}

PhotoSet random_photo_set(int seed) {
  const Random random(seed);
  PhotoSet set{
      {"cat", "big dog", "a&b", "<héron>", "x,y", "猫", "no", "it's \"so\"", "1.0", "k: v"}};
  shuffle_by(set.classes, random.fork(0));
  set.classes.resize(3 + random.below(0, 4));
  const Index count = 24 + random.below(1, 16);
  Image image;
  for (int i = 0; i < count; ++i) {
    const Random draws = random.fork(i + 1);
    Photo photo{.stem = std::to_string(i), .ending = draws.below(0, 2) == 0 ? ".png" : ".jpg"};
    const bool is_copy = i % 6 == 5;
    photo.width = is_copy ? image.width * 3 / 4 : 80 + static_cast<int>(draws.below(1, 40));
    photo.height = is_copy ? image.height * 3 / 4 : 80 + static_cast<int>(draws.below(2, 40));
    image = resized(is_copy ? image : noise(6, 5, 3, 1000 * seed + i), photo.width, photo.height);
    photo.bytes = photo.ending == ".png" ? encode_png(image) : encode_jpeg(image);
    for (Index box = 0; box < draws.below(3, 4); ++box)
      photo.boxes.push_back(random_box(set, photo, draws.fork(box)));
    if (i < std::ssize(set.classes)) photo.boxes.push_back({set.classes[i], {1, 2, 30, 20}});
    photo.split = is_copy      ? set.photos.back().split
                  : i % 4 == 1 ? "val"
                  : i % 4 == 2 ? "test"
                               : "train";
    set.photos.push_back(photo);
  }
  return set;
}

void put_images(const PhotoSet& set, const std::string& folder) {
  for (const Photo& photo : set.photos) put(folder + photo.file_name(), photo.bytes);
}

void put_voc(const PhotoSet& set, const std::string& folder) {
  for (const Photo& photo : set.photos) {
    std::string text = fmt::format(
        "<annotation>\n<filename>{}</filename><size><width>{}</width><height>{}</height></size>\n",
        for_xml(photo.file_name()), photo.width, photo.height);
    for (const auto& [name, c] : photo.boxes) {
      text += fmt::format(
          "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax>"
          "<ymax>{}</ymax></bndbox></object>\n",
          for_xml(name), c[0], c[1], c[2], c[3]);
    }
    put(folder + photo.stem + ".xml", text + "</annotation>\n");
  }
}

void put_labelme(const PhotoSet& set, const std::string& folder) {
  for (const Photo& photo : set.photos) {
    Json file = {{"version", "5.4.1"},        {"shapes", Json::array()},
                 {"imageData", nullptr},      {"imagePath", photo.file_name()},
                 {"imageWidth", photo.width}, {"imageHeight", photo.height}};
    for (const auto& [name, c] : photo.boxes) {
      file["shapes"].push_back(
          {{"label", name}, {"shape_type", "rectangle"}, {"points", {{c[0], c[1]}, {c[2], c[3]}}}});
    }
    put(folder + photo.stem + ".json", file.dump(2));
  }
}

void put_yolo(const PhotoSet& set, const std::string& folder) {
  for (const Photo& photo : set.photos) {
    const double width = photo.width;
    const double height = photo.height;
    std::string text;
    for (const auto& [name, c] : photo.boxes) {
      text += fmt::format("{} {:.6f} {:.6f} {:.6f} {:.6f}\n", number_of_class(set, name),
                          (c[0] + c[2]) / width / 2, (c[1] + c[3]) / height / 2,
                          (c[2] - c[0]) / width, (c[3] - c[1]) / height);
    }
    put(folder + photo.stem + ".txt", text);
  }
}

std::string coco_text(const PhotoSet& set, const std::string& start) {
  Json file = {{"annotations", Json::array()}};
  for (const std::string& name : set.classes)
    file["categories"].push_back({{"id", 3 * number_of_class(set, name)}, {"name", name}});
  for (const Photo& photo : set.photos) {
    const std::size_t id = 7 + file["images"].size();
    file["images"].push_back({{"id", id},
                              {"file_name", start + photo.file_name()},
                              {"width", photo.width},
                              {"height", photo.height}});
    for (const auto& [name, c] : photo.boxes) {
      file["annotations"].push_back({{"id", file["annotations"].size()},
                                     {"image_id", id},
                                     {"category_id", 3 * number_of_class(set, name)},
                                     {"bbox", {c[0], c[1], c[2] - c[0], c[3] - c[1]}},
                                     {"segmentation", Json::array()},
                                     {"iscrowd", 0}});
    }
  }
  return file.dump();
}

std::string list_text(const PhotoSet& set, const std::string& start) {
  std::string text;
  for (const Photo& photo : set.photos) text += start + photo.file_name() + "\n";
  return text;
}

std::string label_studio_text(const PhotoSet& set, const std::string& start, bool is_min) {
  Json tasks;
  for (const Photo& photo : set.photos) {
    const std::string url =
        start + escaped_by({{'%', "%25"}, {' ', "%20"}, {'&', "%26"}}, photo.file_name());
    Json regions = Json::array();
    for (const auto& [name, c] : photo.boxes) {
      const Json value = {{"x", 100.0 * c[0] / photo.width},
                          {"y", 100.0 * c[1] / photo.height},
                          {"width", 100.0 * (c[2] - c[0]) / photo.width},
                          {"height", 100.0 * (c[3] - c[1]) / photo.height},
                          {"rotation", 0},
                          {"rectanglelabels", Json::array({name})}};
      Json region = is_min ? value : Json{{"id", std::to_string(regions.size())}, {"value", value}};
      region.update({{"original_width", photo.width}, {"original_height", photo.height}});
      regions.push_back(region);
    }
    tasks.push_back(is_min ? Json{{"image", url}, {"label", regions}, {"annotation_id", 1}}
                           : Json{{"data", {{"image", url}}},
                                  {"annotations", Json::array({{{"result", regions}}})}});
  }
  return tasks.dump();
}

std::string cvat_text(const PhotoSet& set, bool has_subsets) {
  const std::map<std::string, std::string> subsets = {
      {"train", "Train"}, {"val", "Validation"}, {"test", "Test"}};
  std::string text = "<annotations><version>1.1</version><meta><task><labels>\n";
  for (const std::string& name : set.classes)
    text += fmt::format("<label><name>{}</name><type>any</type></label>\n", for_xml(name));
  text += "</labels></task></meta>\n";
  for (const Photo& photo : set.photos) {
    text +=
        fmt::format("<image name=\"{}\" subset=\"{}\" width=\"{}\" height=\"{}\">\n",
                    for_xml(photo.file_name()), has_subsets ? subsets.at(photo.split) : "default",
                    photo.width, photo.height);
    for (const auto& [name, c] : photo.boxes) {
      text += fmt::format("<box label=\"{}\" xtl=\"{}\" ytl=\"{}\" xbr=\"{}\" ybr=\"{}\"/>\n",
                          for_xml(name), c[0], c[1], c[2], c[3]);
    }
    text += "</image>\n";
  }
  return text + "</annotations>\n";
}

std::string csv_text(const PhotoSet& set, bool has_heading) {
  std::string text = has_heading ? "filename,width,height,class,xmin,ymin,xmax,ymax\n" : "";
  for (const Photo& photo : set.photos) {
    const std::string file = for_csv(photo.file_name());
    for (const auto& [name, c] : photo.boxes) {
      text += has_heading ? fmt::format("{},{},{},{},{}\n", file, photo.width, photo.height,
                                        for_csv(name), fmt::join(c, ","))
                          : fmt::format("{},{},{}\n", file, fmt::join(c, ","), for_csv(name));
    }
  }
  return text;
}

std::string names_text(const PhotoSet& set) {
  return fmt::format("{}\n", fmt::join(set.classes, "\n"));
}

std::string yaml_names_text(const PhotoSet& set, bool as_map) {
  if (!as_map)
    return fmt::format("nc: {}\nnames: {}\n", set.classes.size(), Json(set.classes).dump());
  std::string text = "names:\n";
  for (const std::string& name : set.classes)
    text += fmt::format("  {}: {}\n", number_of_class(set, name), Json(name).dump());
  return text;
}

}  // namespace lungo::test
