// `lungo convert` and `lungo inspect` on small datasets with objects, in the layouts that people
// use.
#include <filesystem>
#include <map>

#include "converted_objects.hpp"
#include "data/label_map.hpp"
#include "small_datasets.hpp"

namespace lungo::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

using Annotations = ConvertedObjects;

TEST_F(Annotations, VocSplitsShareTheirLabels) {
  put_photos({"v/JPEGImages/a.1.png", "v/JPEGImages/b.png", "v/JPEGImages/c.png",
              "v/JPEGImages/d.png", "v/SegmentationClass/a.1.png"});
  put("v/Annotations/a.1.xml", voc(voc_object("dog", "1.5", "44") + voc_object("dog", "3", "3") +
                                   voc_object("dog", "50", "60")));
  put("v/Annotations/b.xml",
      voc("<object><name>cat</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>3</xmax><ymax>4</"
          "ymax></bndbox><difficult>1</difficult></object>"));
  put("v/Annotations/c.xml", voc(""));
  put("v/ImageSets/Main/train.txt", "c\r\na.1\r\n\r\nc");
  put("v/ImageSets/Main/val.txt", "b.png");
  put("v/ImageSets/Main/cat_val.txt", "b 1");
  EXPECT_EQ(convert("v --split=train"),
            (Strings{"JPEGImages/c.png: ", "JPEGImages/a.1.png: dog [1.5,2,44,8]"}));
  EXPECT_TRUE(mentions(outcome.err, {"line 3: object 2 (dog) has no area",
                                     "object 3 (dog) is outside", "past an edge"}));
  EXPECT_EQ(records.at(1).image_id, "\"a.1\"");
  EXPECT_EQ(class_names_of("db"), (Strings{"background", "cat", "dog"}));
  EXPECT_EQ(read_label_map("db/labelmap.prototxt"), class_names_of("db"));
  EXPECT_EQ(convert("v --split=test"), Strings{"JPEGImages/b.png: cat [1,2,3,4]"});
  EXPECT_TRUE(records.at(0).objects.at(0).difficult);
  expect_refusal("v --split=trainval", {"`val` stands in for that"});
  EXPECT_EQ(convert("v").size(), 3);
  EXPECT_TRUE(mentions(
      outcome.err, {"no split is named", "1 image left out for having no annotation", "d.png"}));

  expect_refusal("v --split=trian", {"only `train` and `val`", "did you mean `train`"});
  expect_refusal("v --split=train --classes=" + put("names", "cat\nDog"),
                 {"(dog) is of no class in `names`, which has `Dog`"});
  expect_refusal("v/Annotations", {"no images"});
  put("v/ImageSets/Main/val.txt", "d\nnone");
  expect_refusal("v --split=val",
                 {"d.png`: it is listed, but has no `.xml`", "line 2 names `none`"});
}

TEST_F(Annotations, EveryFaultIsListedWithItsPlace) {
  put_photos({"v/good.png", "v/cut.png", "v/comma.png", "v/size.png", "v/empty.png", "v/twin.png",
              "v/twin.bmp"});
  for (const char* name : {"good", "broken", "lost", "twin"})
    put(fmt::format("v/{}.xml", name), voc(voc_object("cat")));
  put("v/broken.jpg", "<html>");
  put("v/cut.xml", "<annotation>\n<object>");
  put("v/empty.xml", "");
  put("v/comma.xml", voc(voc_object("cat", "1,5") + voc_object("cat", "") + voc_object(" ") +
                         voc_object("cat", "nan")));
  put("v/size.xml", voc("", 40, 40));
  const Strings parts = {"broken.jpg`: it is not JPEG",
                         "cut.xml`: line 2: it is not valid XML",
                         "empty.xml`",
                         "line 2: object 1 (cat) has `1,5` for xmin",
                         "line 3: object 2 (cat) has no xmin",
                         "object 3 has no class name",
                         "`nan`",
                         "lost.xml`: no image",
                         "is 40x40, but it is 40x20",
                         "`twin.bmp` or for `twin.png`"};
  expect_refusal("v", parts);
  EXPECT_EQ(convert("v --skip_bad"), Strings{"good.png: cat [1,2,9,8]"});
  EXPECT_TRUE(mentions(outcome.err, parts));
}

std::string jpeg_with_orientation(const Image& stored, char orientation) {
  return encode_jpeg(stored).insert(2,
                                    "\xFF\xE1\0\x22"
                                    "Exif\0\0MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0"s +
                                        orientation + std::string(6, '\0'));
}

TEST_F(Annotations, BoxesAreThoseOfTheUprightImage) {
  put("v/a.jpg", jpeg_with_orientation(noise(20, 40, 3), 6));
  put("v/a.xml", voc(voc_object("cat")));
  EXPECT_EQ(convert("v"), Strings{"a.jpg: cat [1,2,9,8]"});
  EXPECT_TRUE(records.at(0).datum.bytes == contents("v/a.jpg"));
  put("v/a.xml", voc(voc_object("cat"), 80, 40));
  EXPECT_EQ(convert("v --resize=8x6"), Strings{"a.jpg: cat [1,2,9,8]"});
  EXPECT_EQ(records.at(0).objects.at(0).box.ymax, 0.2F);
  EXPECT_EQ(decode_image(records.at(0).datum.bytes).image.width, 8);
}

TEST_F(Annotations, BoxesFromBeforeAQuarterTurnFollowIt) {
  put("v/a.xml", voc(voc_object("cat"), 20, 40));
  for (const auto& [orientation, box] : std::map<char, std::string>{
           {5, "[2,1,8,9]"}, {6, "[32,1,38,9]"}, {7, "[32,11,38,19]"}, {8, "[2,11,8,19]"}}) {
    put("v/a.jpg", jpeg_with_orientation(noise(20, 40, 3), orientation));
    EXPECT_EQ(convert("v"), Strings{"a.jpg: cat " + box});
  }
  put("v/a.xml", voc(voc_object("cat", "25", "39"), 20, 40));
  expect_refusal("v", {"fits only 40x20"});
}

TEST_F(Annotations, ANameIsOneClassInAnyEncodingAndSpelling) {
  put_photos({"v/a.png", "v/b.png", "v/c.png"});
  put("v/a.xml", voc(voc_object("h\u00E9ron")));
  put("v/b.xml", voc(voc_object("he\u0301ron")));
  put("v/c.xml", R"(<?xml version="1.0" encoding="GBK"?>)" + voc(voc_object("\xC3\xA8")));
  convert("v");
  EXPECT_EQ(class_names_of("db"), (Strings{"background", "héron", "猫"}));
}

TEST_F(Annotations, OneStrayFileDoesNotChooseTheFormat) {
  put_yolo_photos("y", {"a", "b", "c"});
  put("y/classes.txt", "cat");
  put("y/b.xml", voc(voc_object("dog")));
  EXPECT_EQ(convert("y"), (Strings{"a.png: cat [10,5,30,15]", "b.png: cat [10,5,30,15]",
                                   "c.png: cat [10,5,30,15]"}));
  EXPECT_TRUE(mentions(outcome.err, {"`voc` files are passed over"}));
  fs::remove("y/b.txt");
  expect_refusal("y", {"`--format=yolo` or `--format=voc`", "b.png"});
  EXPECT_EQ(convert("y --format=voc"), Strings{"b.png: dog [1,2,9,8]"});

  put_photos({"f/cat/1.png", "f/cat/2.png", "f/dog/3.png"});
  put("f/cat/1.xml", voc(voc_object("cat")));
  expect_refusal("f", {"`--format=folders`", "`--format=voc`"});
}

TEST_F(Annotations, BoxesInFractionsOrAsCornersAreRefused) {
  put_photos({"c/a.png"});
  const auto with_object = [](const std::string& fields) {
    return put("c/x.json", coco_of_a_cat(fields));
  };
  expect_refusal(with_object(R"("bbox":[0.5,0.25,0.25,0.5])"), {"a.png", "fractions"});
  expect_refusal(with_object(R"("bbox":[20,8,30,18],"area":100)"), {"two corners"});
  EXPECT_EQ(convert(with_object(R"("bbox":[2,3,30,10],"area":300)")),
            Strings{"a.png: cat [2,3,32,13]"});
}

TEST_F(Annotations, CocoFindsTheImagesOfItsOwnSplit) {
  put_photos({"c/train/a.png", "c/val/a.png"});
  put("c/train.json", coco(R"({"id":1,"name":"cat"})", ""));
  put("c/valid.json", coco(R"({"id":1,"name":"cat"})", "", "a"));
  convert("c --split=valid");
  EXPECT_TRUE(records.at(0).datum.bytes == contents("c/val/a.png"));
  fs::remove_all("c/val");
  expect_refusal("c --split=valid", {"valid.json", "--root"});
  EXPECT_EQ(convert("c --split=train"), Strings{"a.png: "});
  put("c/valid.json", R"({"images":[{"id":1,"file_name":"a.png"}]})");
  EXPECT_EQ(convert("c --split=train"), Strings{"a.png: "});
  expect_refusal("c --split=all", {"valid.json", "`annotations`"});

  put_photos({"up/images/a.png", "up/c/pics/a.png"});
  put("up/c/x.json", coco(R"({"id":1,"name":"cat"})", ""));
  expect_refusal("up/c", {"`up/images`", "`up/c/pics`", "--root"});
}

TEST_F(Annotations, FoldersOfSplitsNeverLendAnImage) {
  put_photos({"v/train/1.png", "v/valid/1.png"});
  put("v/train/1.xml", voc(voc_object("cat")));
  put("v/valid/1.xml", voc(voc_object("dog")));
  EXPECT_EQ(convert("v --split=val"), Strings{"valid/1.png: dog [1,2,9,8]"});
  EXPECT_EQ(convert("v/valid"), Strings{"1.png: dog [1,2,9,8]"});
  EXPECT_EQ(class_names_of("db"), (Strings{"background", "cat", "dog"}));
  fs::remove("v/valid/1.png");
  expect_refusal("v --split=val", {"valid/1.xml`: no image"});
}

TEST_F(Annotations, Yolo) {
  put_photos({"y/images/train/a.png", "y/images/train/sky.png", "y/images/held/a.png"});
  put("y/labels/train/a.txt", "1 0.5 0.5 0.5 0.5\n# note\n0.0,0,0,1,0,1,1.1\n");
  put("y/labels/held/a.txt", "1 0.1 0.5 0.4 1");
  const Strings train = {"images/train/a.png: no [10,5,30,15]; a b [0,0,40,20]",
                         "images/train/sky.png: "};
  put("y/data.yaml",
      "path: /home/x\ntrain: /home/x/images/train\nval: [../images/held/]\nnames:\n  1: no\n  0: a "
      "b\n");
  EXPECT_EQ(convert("y --split=train"), train);
  EXPECT_EQ(records.at(0).objects.at(1).polygons.size(), 1);
  EXPECT_EQ(category_ids_of("db"), (Strings{"null", "0", "1"}));
  EXPECT_EQ(convert("y/data.yaml --split=val"), Strings{"images/held/a.png: no [0,0,12,20]"});
  EXPECT_EQ(convert(put("far/set.yaml", "path: ../y\ntrain: images/train\nnames: [a b, no]") +
                    " --split=train"),
            train);

  put("y/labels/held/a.txt",
      "2 0.5 0.5 0.1 0.1\n0 20 10 4 4\n0 0.5 0.5 0.1\n0 0,5 0,5 0,1 0,1\n-1 1 1 1 1");
  expect_refusal("y --split=val", {"line 1 has class 2", "line 2 (a b) has the coordinate 20",
                                   "line 3 (a b) has 4 values", "`0,5`", "line 5 has `-1`"});
  put("y/data.yaml", "names: [a\n");
  expect_refusal("y", {"y/data.yaml:2"});

  fs::remove("y/data.yaml");
  put("y/labels/held/a.txt", "3 0.5 0.5 1 1");
  put("y/train.txt", "C:\\data\\images\\train\\a.png");
  EXPECT_EQ(convert("y --split=train"),
            Strings{"images/train/a.png: 1 [10,5,30,15]; 0 [0,0,40,20]"});
  EXPECT_EQ(class_names_of("db"), (Strings{"background", "0", "1", "2", "3"}));
  put("y/labels/train/classes.txt", "cat\ndog");
  put("y/labels/held/classes.txt", "dog\ncat");
  expect_refusal("y", {"give different classes"});
}

TEST_F(Annotations, CocoSplitsShareTheirLabelsByName) {
  put_photos({"c/train2017/a.png", "c/val2017/a.png"});
  put("c/annotations/captions_val2017.json", coco("", ""));
  put("c/annotations/instances_train2017.json",
      coco(R"({"id":10,"name":"dog"},{"id":9,"name":"cat"})", ""));
  const std::string val = coco(
      R"({"id":"x","name":"dog"},{"id":"y","name":"eel"})",
      R"({"image_id":"5","category_id":"x","segmentation":[[2,2,6,2,6,5,2,5],[1,1]]},)"
      R"({"image_id":5.0,"category_id":"y","iscrowd":true,"segmentation":{"size":[20,40],"counts":[21,2,777]}},)"
      R"({"image_id":6,"category_id":"y","bbox":[1,1,1,1]})");
  std::string utf16 = "\xFF\xFE";
  for (const char c : val) utf16 += {c, '\0'};
  for (const std::string& text : {val, "\xEF\xBB\xBF" + val, utf16}) {
    put("c/annotations/instances_val2017.json", text);
    EXPECT_EQ(convert("c --split=val"), Strings{"a.png: dog [2,2,6,5]; eel [1,1,2,3]"});
  }
  EXPECT_TRUE(mentions(outcome.err, {"1 annotation", "`images` lacks, such as `6`"}));
  EXPECT_EQ(class_names_of("db"), (Strings{"background", "cat", "dog", "eel"}));
  EXPECT_EQ(category_ids_of("db"), (Strings{"null", "null", "\"x\"", "\"y\""}));
  EXPECT_EQ(records.at(0).objects.at(0).area, 12);
  EXPECT_TRUE(records.at(0).objects.at(1).crowd);

  put_photos({"plain/cat/1.png"});
  ASSERT_EQ(run_lungo("convert --overwrite plain db").status, 0);
  EXPECT_EQ(run_shell("ls db").out, "data.mdb\nlabels.txt\n");
}

TEST_F(Annotations, FaultyCoco) {
  put_photos({"c/a.png"});
  const std::string cat = R"({"id":1,"name":"cat"})";
  expect_refusal(
      put("c/x.json",
          coco(
              cat,
              R"({"id":1,"image_id":5,"category_id":2},{"id":2,"image_id":5,"category_id":1},)"
              R"({"id":3,"image_id":5,"category_id":1,"bbox":[5,5,-1,1]},)"
              R"({"id":4,"image_id":5,"category_id":1,"segmentation":{"size":[2,2],"counts":"13"}})")),
      {"annotation 1 has category 2", "annotation 2 (cat) has neither", "xmax 4 below xmin 5",
       "mask of 2x2"});
  expect_refusal(put("c/x.json", "{\"images\":[\n{"), {"not valid JSON", "line 2"});
  expect_refusal(put("c/x.json", "[]"), {"file of results"});
  expect_refusal(put("c/x.json", "{\"images\":[]}"), {"no list of `annotations`"});
  expect_refusal(put("c/x.json", coco(cat + R"(,{"id":1,"name":"dog"})", "")),
                 {"both have the id 1"});
  expect_refusal(put("c/x.json", coco(cat, "", "b.png")), {"`b.png`", "--root"});
  put_photos({"far/away/b.png"});
  EXPECT_EQ(convert("c/x.json --root=far/away"), Strings{"b.png: "});
  put("c/y.json", coco(cat, ""));
  expect_refusal("c", {"`c/x.json` and `c/y.json`"});
}

TEST_F(Annotations, LabelMeJoinsTheShapesOfAGroup) {
  put_photos({"l/photo.png"});
  put("l/renamed.json", R"({"imagePath":"..\\old\\photo.png","shapes":[
      {"label":"cat","group_id":1,"points":[[1,1],[5,1],[5,5]]},
      {"label":"dog","group_id":1,"shape_type":"rectangle","points":[[50,9],[30,3]]},
      {"label":"cat","group_id":1,"shape_type":"polygon","points":[[7,7],[9,7],[9,9]]}]})");
  EXPECT_EQ(convert("l"), Strings{"photo.png: cat [1,1,9,9]; dog [30,3,40,9]"});
  EXPECT_EQ(records.at(0).objects.at(0).polygons.size(), 2);
  put("l/photo.json", R"({"shapes":[{"label":"cat","shape_type":"blob","points":[[1,1]]}]})");
  expect_refusal("l/photo.json", {"shape 1 (cat) has the unknown `shape_type` `blob`"});
}

TEST_F(Annotations, TheForksListsAndLabelMaps) {
  put_photos({"p/a b.png"});
  put("p/a b.xml", voc(voc_object("puppy")));
  put("p/a.txt", "3 1 2 3 4");
  put("p/a.json", R"({"annotation":[{"category_id":18,"bbox":[1,1,2,2]}]})");
  put("p/list", "a b.png a b.xml\r\na b.png\ta.txt\r\na b.png a.json");
  put("map",
      "item { name: '18' label: 1 display_name: 'a \"dog\"' } item { name: 'puppy' label: 1 }\n"
      "item { name: 'cat' label: 3 }");
  EXPECT_EQ(convert("p/list --classes=map"),
            (Strings{"a b.png: a \"dog\" [1,2,9,8]", "a b.png: cat [1,2,3,4]",
                     "a b.png: a \"dog\" [1,1,3,3]"}));
  EXPECT_EQ(read_label_map("db/labelmap.prototxt"),
            (Strings{"background", "a \"dog\"", "unused_2", "cat"}));
  expect_refusal("p/list", {"--classes"});

  const auto fault_of = [](const char* text) {
    return error_of([&] { read_label_map(put("map", text)); });
  };
  EXPECT_TRUE(mentions(fault_of("item { name: 'cat' label: 0 }"), {"`cat` has label 0", "map:1:"}));
  EXPECT_EQ(read_label_map("map", {}, -1), Strings{"cat"});
  EXPECT_TRUE(mentions(fault_of("item { name: 'cat' }"), {"no `label`"}));
  EXPECT_TRUE(mentions(fault_of("item { name: 'cat' label: 2000000000 }"), {"up to"}));
  EXPECT_TRUE(
      mentions(fault_of("item { name: 'a' label: 1 } item { name: 'a' label: 2 }"), {"twice"}));
  EXPECT_TRUE(mentions(fault_of("item { name: '__background__' label: 0 }"), {"has no class"}));
}

TEST_F(Annotations, InspectCountsAndDraws) {
  put_photos({"v/a.png", "v/b.png", "v/c.png"});
  put("v/a.xml",
      voc(voc_object("cat") + voc_object("cat", "0", "20") + voc_object("cat", "0", "30")));
  put("v/b.xml", voc(voc_object("dog")));
  put("v/c.xml", voc(""));
  convert("v");
  EXPECT_TRUE(mentions(
      run_lungo("inspect db --json").out,
      {R"({"records":3,"objects":4,"classes":2,"empty_records":1,"most_objects":3,)",
       R"("name":"cat","objects":3,"records":1,"difficult":0,"masks":0,"width":[8,20,30],"height":[6,6,6])"}));
  EXPECT_TRUE(mentions(run_lungo("inspect db --out=seen --count=2").out,
                       {"8 / 20 / 30", "Drew 2 records"}));
  EXPECT_EQ(run_shell("ls seen").out, "000000_a.jpg\n000001_b.jpg\ndataset.html\n");
  EXPECT_EQ(decode_image(contents("seen/000000_a.jpg")).image.width, 480);
  EXPECT_EQ(run_lungo("inspect db --count=2").status, 2);
}

TEST_F(Annotations, TheDemosScenesAreACocoDataset) {
  for (const char* split : {"train", "t10k"}) {
    const auto number = [](int value) { return integer_bytes(value, 4, true); };
    put(fmt::format("f/{}-images-idx3-ubyte", split),
        number(0x803) + number(10) + number(2) + number(2) + std::string(40, '\x80'));
    put(fmt::format("f/{}-labels-idx1-ubyte", split),
        number(0x801) + number(10) + "\0\1\2\3\4\5\6\7\10\11"s);
  }
  ASSERT_EQ(run_shell("'" + build_path("bin/lungo_scenes") + "' f scenes 5 2").status, 0);
  EXPECT_EQ(convert("scenes --split=test").size(), 2);
  ASSERT_EQ(convert("scenes --split=train").size(), 5);
  for (const AnnotatedRecord& record : records) {
    EXPECT_TRUE(!record.objects.empty() && record.objects.size() <= 4);
    for (const Object& object : record.objects)
      EXPECT_EQ(object.mask.value().bounds(), object.box.scaled(128, 128));
  }
}

}  // namespace
}  // namespace lungo::test
