// A random dataset gives the same records and splits in every format and layout, and after `--to`.
#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <set>

#include "converted_objects.hpp"
#include "support/dataset_files.hpp"
#include "support/json.hpp"

namespace lungo::test {
namespace {

// By split, a line for each record that tells its image's bytes and its boxes, but not its name.
using SplitRecords = std::map<std::string, std::multiset<std::string>>;

std::string line_of_record(const std::string& bytes, std::multiset<std::string> boxes) {
  return fmt::format("{:x}: {}", std::hash<std::string>()(bytes), fmt::join(boxes, "; "));
}

std::string line_of_photo(const Photo& photo) {
  std::multiset<std::string> boxes;
  for (const auto& [name, c] : photo.boxes)
    boxes.insert(fmt::format("{} {}.00 {}.00 {}.00 {}.00", name, c[0], c[1], c[2], c[3]));
  return line_of_record(photo.bytes, boxes);
}

// Each writes into the working directory.
using DatasetLayouts = std::map<std::string, void (*)(const PhotoSet&)>;

DatasetLayouts layouts_without_splits() {
  return {{"voc beside",
           [](const PhotoSet& set) {
             put_images(set, "./");
             put_voc(set, "./");
           }},
          {"voc",
           [](const PhotoSet& set) {
             put_images(set, "JPEGImages/");
             put_voc(set, "Annotations/");
           }},
          {"labelme",
           [](const PhotoSet& set) {
             put_images(set, "./");
             put_labelme(set, "./");
           }},
          {"coco",
           [](const PhotoSet& set) {
             put_images(set, "images/");
             put("my.json", coco_text(set));
           }},
          {"coco of cvat",
           [](const PhotoSet& set) {
             put_images(set, "images/default/");
             put("annotations/instances_default.json", coco_text(set));
           }},
          {"coco of label studio",
           [](const PhotoSet& set) {
             put_images(set, "images/");
             put("result.json", coco_text(set, "../../label-studio/media/upload/3/"));
           }},
          {"yolo beside",
           [](const PhotoSet& set) {
             put_images(set, "./");
             put_yolo(set, "./");
             put("classes.txt", names_text(set));
           }},
          {"yolo of cvat",
           [](const PhotoSet& set) {
             put_images(set, "obj_train_data/");
             put_yolo(set, "obj_train_data/");
             put("obj.names", names_text(set));
             put("obj.data", "train = data/train.txt\nnames = data/obj.names\n");
             put("train.txt", list_text(set, "data/obj_train_data/"));
           }},
          {"ultralytics of cvat",
           [](const PhotoSet& set) {
             put_images(set, "images/train/");
             put_yolo(set, "labels/train/");
             put("data.yaml", yaml_names_text(set, true) + "path: .\ntrain: train.txt\n");
             put("train.txt", list_text(set, "data/images/train/"));
           }},
          {"yolo of label studio",
           [](const PhotoSet& set) {
             put_images(set, "images/");
             put_yolo(set, "labels/");
             put("classes.txt", names_text(set));
             put("notes.json", R"({"categories": [{"id": 0, "name": "cat"}], "info": {}})");
           }},
          {"cvat",
           [](const PhotoSet& set) {
             put_images(set, "images/");
             put("annotations.xml", cvat_text(set));
           }},
          {"label studio",
           [](const PhotoSet& set) {
             put_images(set, "images/");
             put("project-3.json", label_studio_text(set, "/data/upload/3/"));
           }},
          {"label studio min",
           [](const PhotoSet& set) {
             put_images(set, "mine/");
             put("project-3.json", label_studio_text(set, "/data/local-files/?d=mine/", true));
           }},
          {"csv",
           [](const PhotoSet& set) {
             put_images(set, "./");
             put("_annotations.csv", csv_text(set));
           }},
          {"csv for retinanet", [](const PhotoSet& set) {
             put_images(set, "./");
             put("_annotations.csv", csv_text(set, false));
           }}};
}

void for_each_split(const PhotoSet& set,
                    const std::function<void(const PhotoSet&, const std::string&)>& write) {
  for (const char* split : {"train", "val", "test"}) write(set.of_split(split), split);
}

// As Roboflow lays out each of its formats.
void put_split_folders(const PhotoSet& set, void (*label)(const PhotoSet&, const std::string&)) {
  for_each_split(set, [&](const PhotoSet& part, const std::string& split) {
    const std::string folder = split == "val" ? "valid/" : split + "/";
    put_images(part, folder);
    label(part, folder);
  });
}

void put_yolo_splits(const PhotoSet& set, const std::string& pattern) {
  for_each_split(set, [&](const PhotoSet& part, const std::string& split) {
    put_images(part, fmt::format(fmt::runtime(pattern), "images", split));
    put_yolo(part, fmt::format(fmt::runtime(pattern), "labels", split));
  });
}

DatasetLayouts layouts_with_splits() {
  using Text = const std::string&;
  return {
      {"voc in folders", [](const PhotoSet& set) { put_split_folders(set, put_voc); }},
      {"labelme in folders", [](const PhotoSet& set) { put_split_folders(set, put_labelme); }},
      {"coco in folders",
       [](const PhotoSet& set) {
         put_split_folders(set, [](const PhotoSet& part, Text folder) {
           put(folder + "_annotations.coco.json", coco_text(part));
         });
       }},
      {"csv in folders",
       [](const PhotoSet& set) {
         put_split_folders(set, [](const PhotoSet& part, Text folder) {
           put(folder + "_annotations.csv", csv_text(part));
         });
       }},
      {"cvat in folders",
       [](const PhotoSet& set) {
         put_split_folders(set, [](const PhotoSet& part, Text folder) {
           put(folder + "annotations.xml", cvat_text(part));
         });
       }},
      {"darknet in folders",
       [](const PhotoSet& set) {
         put_split_folders(set, [](const PhotoSet& part, Text folder) {
           put_yolo(part, folder);
           put(folder + "_darknet.labels", names_text(part));
         });
       }},
      {"voc with lists",
       [](const PhotoSet& set) {
         put_images(set, "JPEGImages/");
         put_voc(set, "Annotations/");
         for_each_split(set, [](PhotoSet part, Text split) {
           for (Photo& photo : part.photos) photo.ending.clear();
           put("ImageSets/Main/" + split + ".txt", list_text(part, ""));
         });
       }},
      {"coco of 2017",
       [](const PhotoSet& set) {
         for_each_split(set, [](const PhotoSet& part, Text split) {
           put_images(part, split + "2017/");
           put("annotations/instances_" + split + "2017.json", coco_text(part));
         });
       }},
      {"cvat with subsets",
       [](const PhotoSet& set) {
         put_images(set.of_split("train"), "images/Train/");
         put_images(set.of_split("val"), "images/Validation/");
         put_images(set.of_split("test"), "images/Test/");
         put("annotations.xml", cvat_text(set, true));
       }},
      {"label studio in files",
       [](const PhotoSet& set) {
         put_images(set, "images/");
         for_each_split(set, [](const PhotoSet& part, Text split) {
           put(split + ".json", label_studio_text(part, "/data/upload/3/"));
         });
       }},
      {"ultralytics",
       [](const PhotoSet& set) {
         put_yolo_splits(set, "{0}/{1}/");
         put("data.yaml", "train: images/train\nval: images/val\ntest: images/test\n" +
                              yaml_names_text(set, true));
       }},
      {"yolo of roboflow",
       [](const PhotoSet& set) {
         put_yolo_splits(set, "{1}/{0}/");
         put("data.yaml", "train: ../train/images\nval: ../val/images\ntest: ../test/images\n" +
                              yaml_names_text(set));
       }},
      {"yolo of another machine",
       [](const PhotoSet& set) {
         put_yolo_splits(set, "{0}/{1}/");
         put("data.yaml",
             "path: /content/mine\ntrain: images/train\nval: images/val\ntest: [images/test]\n" +
                 yaml_names_text(set));
       }},
      {"yolo with lists", [](const PhotoSet& set) {
         put_images(set, "images/");
         put_yolo(set, "labels/");
         put("a.txt", list_text(set.of_split("train"), "./images/"));
         put("b.txt", list_text(set.of_split("val"), "./images/"));
         put("c.txt", list_text(set.of_split("test"), "images/"));
         put("data.yaml", "train: a.txt\nval: b.txt\ntest: c.txt\n" + yaml_names_text(set));
       }}};
}

class EveryFormat : public ConvertedObjects, public testing::WithParamInterface<int> {
 protected:
  // Returns the folder, as an argument.
  std::string laid_out(const PhotoSet& photos, const DatasetLayouts::value_type& layout) {
    const std::string folder = "set" + std::to_string(++folders_);
    std::filesystem::create_directory(folder);
    std::filesystem::current_path(folder);
    layout.second(photos.disguised(100 * GetParam() + folders_));
    std::filesystem::current_path("..");
    return folder + " ";
  }

  // Writes LMDBs into `out`.
  static SplitRecords splits_of(const std::string& arguments, const std::string& out = "out") {
    std::filesystem::remove_all(out);
    const Json result = json_of("convert --split=all " + arguments + " " + out);
    SplitRecords splits;
    if (!result.is_object()) return splits;
    EXPECT_EQ(result["leaks"], Json::array());
    for (const Json& split : result["splits"]) {
      const std::string path = split["path"];
      const std::string name = path.substr(out.size() + 1, path.rfind('_') - out.size() - 1);
      const Strings names = class_names_of(path);
      for (const AnnotatedRecord& record : records_of(path)) {
        std::multiset<std::string> boxes;
        for (const Object& object : record.objects) {
          const Box box = object.box.scaled(record.width, record.height);
          boxes.insert(fmt::format("{} {:.2f} {:.2f} {:.2f} {:.2f}", names.at(object.label),
                                   box.xmin, box.ymin, box.xmax, box.ymax));
        }
        splits[name].insert(line_of_record(record.datum.bytes, boxes));
      }
    }
    return splits;
  }

  static void expect_round_trip(const std::string& source, const std::string& format,
                                const SplitRecords& expected) {
    std::filesystem::remove_all("back");
    json_of("convert --split=all --to=" + format + " " + source + " back");
    EXPECT_EQ(splits_of("back"), expected) << "through " << format;
  }

  const PhotoSet set = random_photo_set(GetParam());

 private:
  int folders_ = 0;
};

TEST_P(EveryFormat, IsDividedAlike) {
  const DatasetLayouts layouts = layouts_without_splits();
  const SplitRecords expected = splits_of(laid_out(set, *layouts.begin()), "first");
  ASSERT_EQ(expected.size(), 2);
  const auto& tested = expected.at("test");
  std::multiset<std::string> left = expected.at("train");
  left.insert(tested.begin(), tested.end());
  for (const Photo& photo : set.photos) EXPECT_TRUE(left.extract(line_of_photo(photo)));
  EXPECT_TRUE(left.empty());
  EXPECT_NEAR(tested.size(), set.photos.size() / 5.0, set.photos.size() / 8.0);
  for (std::size_t i = 5; i < set.photos.size(); i += 6) {
    EXPECT_EQ(tested.contains(line_of_photo(set.photos[i])),
              tested.contains(line_of_photo(set.photos[i - 1])));
  }

  int count = GetParam();
  for (const auto& layout : layouts) {
    SCOPED_TRACE(layout.first);
    const std::string source = laid_out(set, layout);
    EXPECT_EQ(splits_of(source + "--shuffle --seed=" + std::to_string(++count)), expected);
    expect_round_trip(source, count % 2 == 0 ? "coco" : "yolo", expected);
  }
  EXPECT_EQ(splits_of("first"), expected);
  json_of("convert first whole_lmdb");
  EXPECT_EQ(splits_of("whole_lmdb"), expected);
}

TEST_P(EveryFormat, KeepsItsOwnSplits) {
  SplitRecords expected;
  for (const Photo& photo : set.photos) expected[photo.split].insert(line_of_photo(photo));
  int count = GetParam();
  for (const auto& layout : layouts_with_splits()) {
    SCOPED_TRACE(layout.first);
    const std::string source = laid_out(set, layout);
    EXPECT_EQ(splits_of(source, "stored"), expected);
    expect_round_trip(source, ++count % 2 == 0 ? "coco" : "yolo", expected);
  }
  for (const char* format : {"coco", "yolo"}) expect_round_trip("stored", format, expected);
}

TEST_P(EveryFormat, JoinsIntoWhatItWasCutFrom) {
  const DatasetLayouts layouts = layouts_without_splits();
  const SplitRecords expected = splits_of(laid_out(set, *layouts.begin()));
  std::vector<PhotoSet> parts(3, {set.classes});
  for (std::size_t i = 0; i < set.photos.size(); ++i) parts[i % 3].photos.push_back(set.photos[i]);
  const std::string cvat = laid_out(parts[0], *layouts.find("cvat"));
  const std::string yolo = laid_out(parts[1], *layouts.find("yolo beside"));
  json_of("convert " + laid_out(parts[2], *layouts.find("csv")) + "old_lmdb");
  EXPECT_EQ(splits_of(cvat + yolo + "old_lmdb"), expected);
  EXPECT_EQ(splits_of("old_lmdb " + yolo + cvat), expected);
}

TEST_P(EveryFormat, OfImagesWithOneLabelIsDividedAlike) {
  const auto records_in = [](const std::string& source) {
    std::filesystem::remove_all("out");
    json_of("convert --split=all --encode=original " + source + " out");
    SplitRecords splits;
    for (const std::string path : {"out/train_lmdb", "out/test_lmdb"}) {
      const Database database(path);
      for (Index i = 0; i < database.size(); ++i) {
        const Datum datum = parse_datum(database.record(i).value);
        splits[path].insert(line_of_record(datum.bytes, {class_names_of(path).at(datum.label)}));
      }
    }
    return splits;
  };
  const auto label_of = [](const Photo& photo) { return photo.boxes.size() % 3; };
  for (const Photo& photo : set.photos)
    put(fmt::format("folders/{}/{}", set.classes[label_of(photo)], photo.file_name()), photo.bytes);
  const PhotoSet listed = set.disguised(GetParam());
  put_images(listed, "listed/");
  std::string list;
  for (const Photo& photo : listed.photos)
    list += fmt::format("{} {}\n", photo.file_name(), label_of(photo));

  const SplitRecords expected = records_in("folders");
  EXPECT_EQ(expected.at("out/train_lmdb").size() + expected.at("out/test_lmdb").size(),
            set.photos.size());
  EXPECT_EQ(records_in(put("listed/all", list) + " --classes=" + put("names", names_text(set))),
            expected);
  json_of("convert folders whole_lmdb --encode=original");
  EXPECT_EQ(records_in("whole_lmdb"), expected);
}

INSTANTIATE_TEST_SUITE_P(Seeds, EveryFormat, testing::Values(1, 2));

}  // namespace
}  // namespace lungo::test
