// `data.yaml` and YOLO's rows are read by Ultralytics' rules.
#include "converted_objects.hpp"
#include "small_datasets.hpp"

namespace lungo::test {
namespace {

using DataYaml = ConvertedObjects;

std::string put_yaml(const std::string& path, const std::string& keys) {
  return put(path, keys + "\nnames: [cat]\n");
}

TEST_F(DataYaml, EachSplitIsWhatItsEntryNames) {
  put_yolo_photos("sets/birds.v2/B-train/images", {"a"});
  put_yolo_photos("sets/birds.v2/B-test-dev/images", {"t"});
  put_yolo_photos("sets/birds.v2/may/images", {"v"});
  put_yolo_photos("sets/birds.v2/unnamed/images", {"u"});
  put_yolo_photos("sets/birds.v1/B-train/images", {"old"});
  put_yolo_photos("sets/more/images", {"b"});
  put_yolo_photos("project/B-train/images", {"beside"});
  put_yaml("project/b.yaml",
           "path: ../sets/birds.v2\ntrain: [B-train/images, ../more/images]\n"
           "validation: may/images\ntest: B-test-dev/images");
  EXPECT_EQ(stems_of("project/b.yaml --split=train"), "a b");
  EXPECT_EQ(stems_of("project/b.yaml --split=val"), "v");
  EXPECT_EQ(stems_of("project/b.yaml --split=test"), "t");
  EXPECT_EQ(stems_of("project/b.yaml"), "a b t v");
}

TEST_F(DataYaml, APathIsMovedOnlyToTheOnePlaceThatFits) {
  put_yolo_photos("y/images/train", {"a"});
  put_yolo_photos("y/images/val", {"v"});
  for (const char* train : {"/home/me/y/images/train", "C:\\sets\\y\\images\\train"}) {
    put_yaml("y/data.yaml", fmt::format("train: {}\nval: images/val", train));
    EXPECT_EQ(stems_of("y --split=train"), "a");
    EXPECT_TRUE(mentions(outcome.err, {"does not exist as written; taking `y/images/train`"}));
  }
  put_yolo_photos("y/train", {"other"});
  expect_refusal("y --split=train",
                 {"y/data.yaml:1", "several places", "`y/images/train`", "`y/train`"});
  EXPECT_EQ(stems_of("y --split=val"), "v");

  put_yaml("y/data.yaml", "train: [images/train, images/nihgt]\nval: images/val");
  expect_refusal("y --split=train", {"nihgt", "tried `y/images/nihgt`"});
  expect_refusal("y --split=all", {"nihgt"});
  put_yaml("y/data.yaml", "train: images/east\nval: images/west");
  expect_refusal("y --split=train", {"images/east"});
}

TEST_F(DataYaml, TwoDatasetsNeverFallOnOneFolder) {
  put_yolo_photos("y/images", {"a"});
  put_yolo_photos("y/held/images", {"v"});
  put_yaml("y/data.yaml", "train: [/sets/a/images, /sets/b/images]\nval: held/images");
  expect_refusal("y --split=train", {"/sets/a/images"});
  put_yaml("y/data.yaml", "train: images\nval: held/images");
  put_yaml("y/other.yaml", "train: held/images\nval: images");
  expect_refusal("y --split=train", {"data.yaml", "other.yaml", "different images"});
}

TEST_F(DataYaml, OneFurtherDownHidesNoDatasetBesideIt) {
  put_yolo_photos("two/a/images/train", {"a", "b"});
  put_yaml("two/a/data.yaml", "train: images/train");
  EXPECT_EQ(stems_of("two"), "a b");
  put_yolo_photos("two/b/images", {"c"});
  expect_refusal("two", {"two/b/labels/c.txt", "does not name"});
  std::filesystem::remove("two/b/labels/c.txt");
  put("two/b/images/c.xml", voc(voc_object("cat")));
  expect_refusal("two", {"c.png", "--format"});
}

TEST_F(DataYaml, HeldOutImagesInsideTheTrainingFolderAreNotTrainedOn) {
  put_yolo_photos("y/images", {"a", "b", "t"});
  put_yolo_photos("y/images/held", {"v"});
  put("y/some.txt", "./images/t.png\n");
  put_yaml("y/data.yaml", "train: images\nval: images/held\ntest: some.txt");
  EXPECT_EQ(stems_of("y --split=train"), "a b");
  EXPECT_TRUE(mentions(outcome.err, {"left out of `train` for being in `val`"}));
  EXPECT_EQ(stems_of("y --split=test"), "t");
}

TEST_F(DataYaml, AValThatRepeatsTrainIsNoSplit) {
  put_yolo_photos("y/images", numbered("p", 10));
  put_yaml("y/data.yaml", "train: images\nval: images");
  EXPECT_EQ(convert("y --split=train").size(), 8);
  EXPECT_EQ(convert("y --split=val").size(), 2);
}

TEST_F(DataYaml, ASplitWithoutLabelsIsNoBackground) {
  put_yolo_photos("y/images/train", {"a"});
  put_photos({"y/images/val/v.png"});
  put_yaml("y/data.yaml", "train: images/train\nval: images/val");
  expect_refusal("y --split=val", {"tried `y/labels/val/v.txt`"});
  put_yaml("y/data.yaml", "train: [images/train, images/val]");
  EXPECT_TRUE(mentions(run_lungo("inspect y").out, {"1 image taken for backgrounds", "v.png"}));
  put("y/labels/val/v.png.txt", "0 0.5 0.5 1 1");
  EXPECT_EQ(convert("y").at(1), "images/val/v.png: cat [0,0,40,20]");
}

TEST_F(DataYaml, Names) {
  put_yolo_photos("y/images", {"a"}, "2 0.5 0.5 0.5 0.5");
  const auto with = [](const char* keys) { return put("y/data.yaml", keys); };
  EXPECT_EQ(convert(with("names: {0: a, 7: c, 2: b}")), Strings{"images/a.png: b [10,5,30,15]"});
  EXPECT_EQ(convert(with("nc: 3")), Strings{"images/a.png: 2 [10,5,30,15]"});
  EXPECT_EQ(convert(with("names: [a, b, null]")), Strings{"images/a.png: null [10,5,30,15]"});
  expect_refusal(with("names: {0: a, 3: b}"), {"class 2", "skips"});
  expect_refusal(with("nc: 2\nnames: [a, b, c]"), {"data.yaml:1", "`nc` is 2"});
  expect_refusal(with("names:\n  0: a\n  1:\n  2: c"), {"class 1 has no class name"});
  expect_refusal(with("names:\n  - a\n  - b\n  -\n"), {"class 2 has no class name"});
  expect_refusal(with("names: [a, b, c]\nnames: [d]"), {"data.yaml:2", "twice"});
  expect_refusal(with("names: [a, b, c]\nchannels: 10"), {"data.yaml:2", "1 or 3 channels"});
  std::filesystem::remove("y/data.yaml");
  put("y/obj.names", "a\n\nb\nc\n");
  expect_refusal("y", {"obj.names:2"});
}

TEST_F(DataYaml, KeypointsAndAnglesAreNeverTakenForSomethingElse) {
  put_yaml("y/data.yaml", "");
  put_yolo_photos("y/images", {"a"}, "0 0.5 0.5 0.5 0.5 0.4 0.4 2 0.6 0.6 1");
  expect_refusal("y", {"a.txt", "`kpt_shape: [2, 3]`"});
  put_yaml("y/data.yaml", "kpt_shape: [2, 3]");
  EXPECT_EQ(convert("y"), Strings{"images/a.png: cat [10,5,30,15]"});
  EXPECT_TRUE(mentions(outcome.err, {"keypoints"}));

  put_yaml("y/data.yaml", "");
  put_yolo_photos("y/images", {"a"}, "0 0.5 0.5 0.5 0.5 90");
  expect_refusal("y", {"a.txt", "sixth value 90"});
  EXPECT_EQ(convert("y --sixth_value=ignore"), Strings{"images/a.png: cat [10,5,30,15]"});
  EXPECT_EQ(convert("y --sixth_value=degrees"), Strings{"images/a.png: cat [15,0,25,20]"});
}

}  // namespace
}  // namespace lungo::test
