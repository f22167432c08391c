// Joining datasets, editing their classes, and writing them back out.
#include <algorithm>

#include "converted_objects.hpp"
#include "data/tiff_file.hpp"
#include "small_datasets.hpp"
#include "support/json.hpp"

namespace lungo::test {
namespace {

class Growing : public ConvertedObjects {
 protected:
  Growing() {
    put_photos({"v/a.png", "v/b.png"});
    put("v/a.xml", voc(voc_object("dog") + voc_object("x,y")));
    put("v/b.xml", voc(voc_object("puppy")));
  }
};

TEST_F(Growing, ClassesAreJoinedByName) {
  put_yolo_photos("y", {"a"}, "1 0.5 0.5 0.5 0.5");
  put("y/classes.txt", "cat\ndog");
  json_of("convert v old");
  EXPECT_EQ(convert("old y"), (Strings{"a.png: dog [1,2,9,8]; x,y [1,2,9,8]",
                                       "b.png: puppy [1,2,9,8]", "a.png: dog [10,5,30,15]"}));
  EXPECT_EQ(class_names_of("db"), (Strings{"background", "dog", "puppy", "x,y", "cat"}));
  put_photos({"f/cat/1.png"});
  expect_refusal("v f", {"`v` has boxes", "`f` has one label"});
  std::filesystem::remove("old/labels.txt");
  std::filesystem::remove("old/labelmap.prototxt");
  expect_refusal("old y", {"`old` are only numbers"});
  expect_refusal("v ./v", {"named twice"});
}

TEST_F(Growing, ClassesAreKeptDroppedAndRenamed) {
  EXPECT_EQ(convert("v --keep=puppy"), (Strings{"a.png: ", "b.png: puppy [1,2,9,8]"}));
  EXPECT_EQ(class_names_of("db"), (Strings{"background", "puppy"}));
  EXPECT_EQ(convert("v --rename=puppy=dog --drop='x\\,y'"),
            (Strings{"a.png: dog [1,2,9,8]", "b.png: dog [1,2,9,8]"}));
  EXPECT_EQ(class_names_of("db"), (Strings{"background", "dog"}));
  EXPECT_EQ(convert("v --rename=puppy=dog --rename=dog=puppy --keep=dog").at(1),
            "b.png: dog [1,2,9,8]");
  for (const char* flag : {"--keep=dgo", "--drop=dgo", "--rename=dgo=cat"})
    expect_refusal(fmt::format("v {}", flag), {"`dgo`", "did you mean `dog`"});

  put_photos({"f/cat/1.png", "f/dog/2.png", "f/eel/3.png"});
  const Json result = json_of("convert f labelled --drop=cat");
  EXPECT_EQ(result["classes"], Json({"dog", "eel"}));
  EXPECT_EQ(result["records"], 2);
}

TEST_F(Growing, ALargerFractionHoldsASmallerOneAndEveryClass) {
  put_yolo_photos("y", numbered("p", 19));
  put_yolo_photos("y", {"rare"}, "1 0.5 0.5 0.5 0.5");
  const Strings all = convert("y");
  const Strings half = convert("y --fraction=0.5");
  const Strings tenth = convert("y --fraction=0.1");
  EXPECT_EQ(half.size(), 10);
  ASSERT_EQ(tenth.size(), 2);
  EXPECT_EQ(tenth[1], all.back());
  EXPECT_EQ(std::ranges::count(half, tenth[0]), 1);
  EXPECT_EQ(run_lungo("convert y refused --fraction=50").status, 2);
}

TEST_F(Growing, MasksSurviveBeingWrittenOut) {
  put_photos({"c/a.png"});
  std::vector<std::uint8_t> pixels(std::size_t{40} * 20);
  for (int y = 2; y < 12; ++y) {
    // A ring, and a bar apart from it.
    for (int x = 3; x < 13; ++x) pixels[40 * y + x] = y < 5 || y > 8 || x < 6 || x > 9 ? 1 : 0;
    pixels[40 * y + 30] = 1;
  }
  const Mask ring = Mask::from_pixels(pixels, 40, 20);
  const Box box = ring.bounds().scaled(1.0F / 40, 1.0F / 20);
  write_records(
      "stored",
      {serialize(AnnotatedRecord{.datum = encoded(contents("c/a.png"), -1),
                                 .objects = {{.label = 1, .box = box, .mask = ring},
                                             {.label = 1, .box = box, .crowd = true, .mask = ring},
                                             {.label = 1, .box = box}},
                                 .width = 40,
                                 .height = 20})});
  json_of("convert stored as_coco --to=coco");
  convert("as_coco");
  ASSERT_EQ(records.at(0).objects.size(), 3);
  EXPECT_EQ(records[0].objects[0].mask, ring);
  EXPECT_TRUE(!records[0].objects[0].crowd && records[0].objects[1].crowd);

  EXPECT_TRUE(mentions(run_lungo("convert stored as_yolo --to=yolo").err, {"1 crowd left out"}));
  convert("as_yolo");
  ASSERT_EQ(records.at(0).objects.size(), 2);
  EXPECT_EQ(records[0].objects[1].polygons.at(0).size(), 8) << "a box among polygons is one too";
  EXPECT_EQ(records[0].objects[0].outline(40, 20), ring);
}

TEST_F(Growing, WritingOutReplacesNothing) {
  put("mine/notes.txt", "mine");
  for (const char* target : {"mine", "v"})
    EXPECT_EQ(run_lungo(fmt::format("convert v {} --to=yolo --overwrite", target)).status, 1);
  EXPECT_EQ(run_shell("find mine v -type f | sort").out,
            "mine/notes.txt\nv/a.png\nv/a.xml\nv/b.png\nv/b.xml\n");

  put_photos({"w/a.png"});
  put("w/a.xml", voc(voc_object("eel")));
  json_of("convert v w both --to=yolo");
  EXPECT_EQ(convert("both").size(), 3);
}

TEST_F(Growing, ASourceMayGrowInItsPlaceButNotShrink) {
  put_yolo_photos("y", {"c"});
  json_of("convert v old");
  EXPECT_EQ(json_of("convert old y old --overwrite")["records"], 3);
  for (const std::string flag : {"--split=test", "--fraction=0.5"})
    EXPECT_TRUE(mentions(run_lungo("convert old ./old --overwrite " + flag).err, {"would lose"}));
  EXPECT_EQ(stems_in("old"), "a b c");
  EXPECT_TRUE(mentions(run_lungo("convert v y --split=all").err, {"`y` holds images"}));
  json_of("convert v v --split=all");
}

TEST_F(Growing, AnInterruptedExportLeavesNothing) {
  put_yolo_photos("y", {"a"});
  const std::string lungo = "'" + build_path("bin/lungo") + "'";
  run_shell("for i in $(seq 300); do ln y/a.png y/$i.png; done");
  run_shell(lungo +
            " convert y out --to=yolo --resize=2000 --encode=png --threads=1 & "
            "while kill -0 $! && ! ls -d .out.*; do sleep 0.01; done; kill $!; wait");
  EXPECT_EQ(run_shell("ls -A").out, "v\ny\n");
}

TEST_F(Growing, DeepImagesShareOneRangeWhichNewOnesFollow) {
  const auto put_ramp = [](const std::string& path, int start) {
    put(path,
        TiffFile{.width = 2, .height = 1}.with([&](int x, int, int) { return start + 500 * x; }));
  };
  put_ramp("f/train/cat/dark.tif", 1000);
  put_ramp("f/test/cat/bright.tif", 1520);
  json_of("convert f deep --split=all --gray");
  const auto pixels_of = [](const std::string& database, Index i) {
    const std::string bytes = parse_datum(Database(database).record(i).value).bytes;
    return std::vector<std::uint8_t>(bytes.begin(), bytes.end());
  };
  EXPECT_EQ(pixels_of("deep/train_lmdb", 0), (std::vector<std::uint8_t>{0, 125}));
  EXPECT_EQ(pixels_of("deep/test_lmdb", 0), (std::vector<std::uint8_t>{130, 255}));
  EXPECT_EQ(contents("deep/test_lmdb/pixel_range.txt"), "1000,2020\n");

  put_ramp("g/cat/new.tif", 1200);
  json_of("convert deep g joined --gray --noshuffle");
  EXPECT_EQ(pixels_of("joined", 2), (std::vector<std::uint8_t>{50, 175}));
  put_ramp("again/cat/1.tif", 1520);
  const Json splits = json_of("convert deep again joined_splits --split=all")["splits"];
  EXPECT_EQ(splits[1]["records"], 2);
  put_ramp("hot/cat/1.tif", 20000);
  expect_refusal("deep hot", {"hot/cat/1.tif", "would clip"});
  expect_refusal("deep --pixel_range=0,65535", {"1000,2020"});
  expect_refusal("g hot", {"leaves no contrast", "1200,1700"});
  EXPECT_TRUE(
      mentions(run_lungo("inspect g hot").out, {"hot/cat/1.tif` has the values 20000,20500"}));
  EXPECT_TRUE(
      mentions(run_lungo("convert hot white --pixel_range=0,4095").err, {"under 32 levels"}));
  json_of("convert g alone");
  expect_refusal("deep alone", {"different ranges", "1000,2020"});
}

}  // namespace
}  // namespace lungo::test
