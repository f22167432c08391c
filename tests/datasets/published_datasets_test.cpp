// `lungo convert` on datasets and odd files that others made.
#include <algorithm>
#include <filesystem>
#include <regex>

#include "converted_objects.hpp"
#include "support/tables.hpp"

namespace lungo::test {
namespace {

class PublishedDatasets : public ConvertedObjects {
 protected:
  // `expected` is as "ok 20x10: cat [1,2,3,4] no mask; dog [5,6,7,8] polygon of 113 points".
  void expect_objects(const std::string& expected) {
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    ASSERT_EQ(records.size(), 1);
    const AnnotatedRecord& record = records[0];
    const Image image = decode_image(record.datum.bytes).image;
    EXPECT_TRUE(expected.starts_with(fmt::format("ok {}x{}: ", image.width, image.height)));
    EXPECT_TRUE(expected.starts_with(fmt::format("ok {}x{}: ", record.width, record.height)));

    const Strings names = class_names_of("db");
    std::vector<Object> left = record.objects;
    static const std::regex pattern(
        R"([:;] ([^;\[]+) \[([\d.]+),([\d.]+),([\d.]+),([\d.]+)\]([^;]*))");
    for (std::sregex_iterator it(expected.begin(), expected.end(), pattern), end; it != end; ++it) {
      const std::smatch& match = *it;
      const auto object = std::find_if(left.begin(), left.end(), [&](const Object& one) {
        return names.at(one.label) == match[1];
      });
      ASSERT_TRUE(object != left.end()) << match[0];
      float corners[4];
      object->box.scaled(record.width, record.height).write_to(corners);
      for (int i = 0; i < 4; ++i)
        EXPECT_NEAR(corners[i], std::stod(match[2 + i]), 0.0101) << match[0];
      const std::string outline = match[6];
      if (outline == " no mask") {
        EXPECT_FALSE(object->has_outline());
      }
      if (outline.starts_with(" mask of ")) {
        EXPECT_EQ(object->polygons.size(), std::stoul(outline.substr(9)));
      }
      if (outline.starts_with(" polygon of ")) {
        EXPECT_EQ(object->polygons.at(0).size(), 2 * std::stoul(outline.substr(12)));
      }
      left.erase(object);
    }
    EXPECT_TRUE(left.empty());
  }

  // `expected` is as `ok: "a b.jpg" 0; "c.jpg" 1`.
  static void expect_list(const std::string& list, const std::string& expected) {
    ASSERT_EQ(run_lungo("convert --overwrite " + list + " list_db").status, 0);
    const Database database("list_db");
    Strings entries;
    for (Index i = 0; i < database.size(); ++i) {
      const Record record = database.record(i);
      entries.push_back(
          fmt::format("\"{}\" {}", record.key.substr(9), parse_datum(record.value).label));
    }
    EXPECT_EQ(fmt::format("ok: {}", fmt::join(entries, "; ")), expected);
  }

  Index objects_where(bool (*test)(const Object&)) const {
    Index count = 0;
    for (const AnnotatedRecord& record : records)
      count += std::count_if(record.objects.begin(), record.objects.end(), test);
    return count;
  }
};

// The ten rows of images are in image_test.cpp.
TEST_F(PublishedDatasets, OddAnnotationsGiveTheExpectedObjects) {
  LUNGO_NEEDS_SHARED();
  const std::map<std::string, Strings> causes = {
      {"2586.xml",
       {"2586.xml", "object 1 (car) has xmax 56 below xmin 1390 and ymax 48 below ymin 176"}},
      {"c.xml", {"c.xml", "the file is not valid UTF-8 (line 4)"}},
      {"no-label.txt", {"no-label.txt", "line 2 has no label"}}};
  int rows = 0;
  for (const Row& row : read_table(shared_path("data/wild/EXPECTED.tsv"))) {
    if (row.at("file").starts_with("images/")) continue;
    SCOPED_TRACE(row.at("file"));
    ++rows;
    const std::filesystem::path file = shared_path("data/wild/" + row.at("file"));
    const std::string& expected = row.at("right result");
    const bool is_list = row.at("file").starts_with("lists/");
    const std::string source = is_list ? file : file.parent_path();
    if (expected.find("refuse: ") != expected.npos) {
      EXPECT_TRUE(expected.ends_with(causes.at(file.filename())[1]));
      expect_refusal(source, causes.at(file.filename()));
    } else if (is_list) {
      expect_list(source, expected);
    } else {
      convert(source);
      expect_objects(expected);
    }
    if (expected.find("skip and report") != expected.npos) {
      EXPECT_TRUE(mentions(outcome.err, {"3 objects dropped", "`line`", "`point`", "`linestrip`"}));
      EXPECT_EQ(records[0].objects.back().mask.value().bounds(), (Box{417, 305, 517, 405}));
    }
  }
  EXPECT_EQ(rows, 30);
}

TEST_F(PublishedDatasets, Bccd) {
  LUNGO_NEEDS_SHARED();
  const std::string bccd = shared_path("data/bccd");
  EXPECT_EQ(convert(bccd + " --split=trainval --json").size(), 205 + 87);
  EXPECT_TRUE(mentions(
      outcome.out,
      {R"([{"label":1,"objects":292},{"label":2,"objects":3348},{"label":3,"objects":301}])"}));
  EXPECT_TRUE(
      mentions(outcome.err, {"2 objects dropped", "00338.xml", "object 13 (RBC) has no area",
                             "00343.xml", "object 4 (RBC)"}));
  EXPECT_EQ(convert(bccd + " --split=test --json").size(), 72);
  EXPECT_TRUE(mentions(
      outcome.out,
      {R"([{"label":1,"objects":69},{"label":2,"objects":805},{"label":3,"objects":71}])"}));
  EXPECT_EQ(class_names_of("db"), (Strings{"background", "Platelets", "RBC", "WBC"}));
  EXPECT_TRUE(records[0].datum.bytes == contents(bccd + "/" + records[0].file_name));
}

TEST_F(PublishedDatasets, PennFudan) {
  LUNGO_NEEDS_SHARED();
  const auto fits_its_mask = [](const Object& object) {
    const Box box = object.mask.value().bounds();
    return object.area == object.mask->area() &&
           object.xywh == std::array<double, 4>{box.xmin, box.ymin, box.width(), box.height()};
  };
  EXPECT_EQ(convert(shared_path("data/pennfudan") + " --split=train").size(), 120);
  EXPECT_EQ(objects_where(fits_its_mask), 292);
  EXPECT_EQ(convert(shared_path("data/pennfudan") + " --split=test").size(), 50);
  EXPECT_TRUE(mentions(outcome.err, {"no split `test`; taking `val`"}));
  EXPECT_EQ(objects_where(fits_its_mask), 131);
}

TEST_F(PublishedDatasets, Coco) {
  LUNGO_NEEDS_SHARED();
  const Strings described = convert(shared_path("data/coco-sample/instances.json"));
  ASSERT_EQ(described.size(), 18);
  EXPECT_EQ(objects_where([](const Object& object) { return object.has_outline(); }), 134);
  EXPECT_EQ(objects_where([](const Object& object) { return object.polygons.size() > 1; }), 9);
  EXPECT_EQ(objects_where([](const Object& object) { return object.crowd && object.mask; }), 2);
  EXPECT_EQ(std::count(described.begin(), described.end(), "000000226111.jpg: "), 1);
  EXPECT_EQ(records[0].image_id, "522418");
  EXPECT_EQ(class_names_of("db").at(80), "toothbrush");
  EXPECT_EQ(category_ids_of("db").at(80), "90");
  EXPECT_EQ(convert(shared_path("data/coco-sample")), described);
}

TEST_F(PublishedDatasets, ConvertAnnosetWritesTheForksAnnotations) {
  LUNGO_NEEDS_SHARED();
  copy_shared("ssd-reference/annotated_data");
  outcome = run_shell(
      "cp -r '" + source_path("tools/caffe") + "' bin && ln -s '" + build_path("bin/lungo") +
      "' bin/lungo && bin/convert_annoset --anno_type=detection --label_type=xml --check_label "
      "--label_map_file=labelmap.prototxt --encoded --encode_type=jpg ./ list.txt ours");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Database forks("lmdb");
  const Database ours("ours");
  ASSERT_EQ(ours.size(), 4);
  for (Index i = 0; i < 4; ++i) {
    EXPECT_EQ(ours.record(i).key, forks.record(i).key);
    EXPECT_EQ(
        serialize(AnnotatedRecord{.objects = parse_annotated(ours.record(i).value).objects}),
        serialize(AnnotatedRecord{.objects = parse_annotated(forks.record(i).value).objects}));
  }
  EXPECT_EQ(class_names_of("ours"), (Strings{"background", "disc", "bar", "wedge"}));
  EXPECT_TRUE(mentions(
      run_lungo("inspect lmdb --out=seen --json").out,
      {R"({"records":4,"objects":6,"classes":3,)", R"("width":[27,50,64])", "seen/000003.jpg"}));
}

}  // namespace
}  // namespace lungo::test
