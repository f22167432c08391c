// One split for a dataset, and no leak.
#include <algorithm>

#include "converted_objects.hpp"
#include "small_datasets.hpp"
#include "support/json.hpp"

namespace lungo::test {
namespace {

class SplitDataset : public ConvertedObjects {
 protected:
  SplitDataset() { put("y/classes.txt", "cat\ndog\neel"); }

  static Index records_with(const std::string& database, int label) {
    return std::ranges::count_if(records_of(database), [&](const AnnotatedRecord& record) {
      return std::ranges::count(record.objects, label, &Object::label) > 0;
    });
  }
};

TEST_F(SplitDataset, NoFlagMovesAnImage) {
  put_yolo_photos("y/images", numbered("cat", 20));
  put_yolo_photos("y/images", numbered("dog", 10), "1 0.5 0.5 0.5 0.5");
  json_of("convert y out --split=all");
  EXPECT_EQ(records_with("out/test_lmdb", 1), 4);
  EXPECT_EQ(records_with("out/test_lmdb", 2), 2);
  EXPECT_EQ(stems_of("y --split=train"), stems_in("out/train_lmdb"));
  for (const char* flags : {"--shuffle --seed=7", "--resize=8x8 --gray", "--drop=dog",
                            "--rename=dog=cat", "--split=val"}) {
    EXPECT_EQ(stems_of(fmt::format("y --split=test {}", flags)), stems_in("out/test_lmdb"))
        << flags;
  }
}

TEST_F(SplitDataset, RareClassesReachBothSides) {
  put_yolo_photos("y/images", numbered("cat", 30));
  put_yolo_photos("y/images", {"dog1", "dog2"}, "1 0.5 0.5 0.5 0.5\n0 0.5 0.5 0.5 0.5");
  put_yolo_photos("y/images", {"eel"}, "2 0.5 0.5 0.5 0.5");
  json_of("convert y out --split=all");
  EXPECT_EQ(records_with("out/train_lmdb", 2), 1);
  EXPECT_EQ(records_with("out/test_lmdb", 2), 1);
  EXPECT_EQ(records_with("out/train_lmdb", 3), 1);
}

TEST_F(SplitDataset, RoboflowsVariantsStayTogether) {
  for (const std::string& photo : numbered("p", 10)) {
    put_yolo_photos("y/images", numbered(photo + "_png.rf.a", 2));
    put_yolo_photos("y/images", {photo});
  }
  const std::string tested = stems_of("y --split=test");
  ASSERT_EQ(records.size(), 6);
  const auto all_of_photo = [](const std::string& photo) {
    return fmt::format("{0} {0}_png.rf.a0 {0}_png.rf.a1", photo);
  };
  EXPECT_EQ(tested, all_of_photo(tested.substr(0, 2)) + " " +
                        all_of_photo(tested.substr(tested.rfind(' ') + 1, 2)));
}

TEST_F(SplitDataset, OwnSplitsAreKeptAndTheirLeaksListed) {
  put_yolo_photos("y/train/images", {"a", "b", "c_png.rf.1"});
  put_yolo_photos("y/test/images", {"t", "again", "c_png.rf.2"});
  put("y/test/images/again.png", contents("y/train/images/b.png"));
  EXPECT_EQ(stems_of("y --split=train"), "a b c_png.rf.1");
  EXPECT_TRUE(mentions(outcome.err, {"2 of the 3 images in `test` also stand in `train`",
                                     "again.png` is a copy of", "rf.2.png` is a variant of"}));
  const Json leaks = json_of("convert y out --split=all")["leaks"];
  EXPECT_EQ(stems_in("out/test_lmdb"), "again c_png.rf.2 t");
  ASSERT_EQ(leaks.size(), 2);
  EXPECT_EQ(leaks[0], (Json{{"split", "test"},
                            {"file", "y/test/images/again.png"},
                            {"in_training", "y/train/images/b.png"}}));
}

TEST_F(SplitDataset, ALeakOfLungosOwnMakingIsAnError) {
  put_yolo_photos("y/train/images", numbered("p", 5));
  EXPECT_EQ(convert("y --split=train").size(), 5);
  expect_refusal("y --split=test", {"`--split=all`", "again"});
  EXPECT_EQ(json_of("convert y out --split=all")["splits"][1]["records"], 1);

  put_yolo_photos("y/val/images", {"v"});
  expect_refusal("y --split=trainval", {"cannot be in `trainval`"});

  put_yolo_photos("same", {"a", "b"});
  put("same/b.png", contents("same/a.png"));
  expect_refusal("same --split=all", {"all copies of one"});
}

TEST_F(SplitDataset, EverySplitIsWrittenOrNone) {
  put_yolo_photos("y/train/images", {"a"});
  put_yolo_photos("y/test/images", {"t"});
  json_of("convert y out --split=all");
  put_yolo_photos("y/train/images", {"b"});
  EXPECT_TRUE(mentions(run_lungo("convert y out --split=all").err, {"--overwrite"}));
  put("y/test/images/t.png", "broken");
  expect_refusal("y --split=all", {"t.png"});
  EXPECT_EQ(run_lungo("convert y out --split=all --overwrite").status, 1);
  EXPECT_EQ(stems_in("out/train_lmdb"), "a");
  EXPECT_EQ(run_shell("ls -A out").out, "test_lmdb\ntrain_lmdb\n");
}

TEST_F(SplitDataset, SourcesThatAreNamedForSplitsStaySo) {
  const auto tested_of = [&](const std::string& first, const std::string& second,
                             const std::string& inner = "") {
    for (const auto& [folder, stem] : {std::pair(first, "a"), {second, "t"}}) {
      put_yolo_photos(folder + inner, numbered(stem, 5));
      put(folder + inner + "/classes.txt", "cat");
    }
    return stems_of(fmt::format("{0}{2} {1}{2} --split=test", first, second, inner));
  };
  const std::string all = "t0 t1 t2 t3 t4";
  EXPECT_EQ(tested_of("drone-train", "drone-test-dev"), all);
  EXPECT_EQ(tested_of("rf/train", "rf/test", "/JPEGImages"), all);
  EXPECT_EQ(tested_of("beaker", "test_tube").size(), 5);
  json_of("convert drone-train stored/my_train_lmdb");
  json_of("convert drone-test-dev stored/my_test_lmdb");
  EXPECT_EQ(stems_of("stored/my_train_lmdb stored/my_test_lmdb --split=test"), all);
  json_of("convert beaker stored/extra_lmdb");
  EXPECT_EQ(stems_of("stored --split=test"), all);
  EXPECT_EQ(convert("stored").size(), 15);
}

TEST_F(SplitDataset, ATrainvalIsNeitherLostNorLeaked) {
  put_yolo_photos("y/images", {"a", "v", "t"});
  put("y/train.txt", "images/a.png");
  put("y/trainval.txt", "images/a.png\nimages/v.png");
  put("y/test.txt", "images/t.png");
  json_of("convert y back --split=all --to=yolo");
  EXPECT_EQ(stems_of("back --split=val"), "v");
  json_of("convert y out --split=all");
  EXPECT_EQ(stems_of("out"), "a t v");
  json_of("convert back val_lmdb --split=val");
  EXPECT_EQ(stems_of("out/trainval_lmdb val_lmdb --split=train"), "a");
}

TEST_F(SplitDataset, NewImagesLeaveAnOldTestSplitAsItIs) {
  put_yolo_photos("y/train/images", {"a"});
  put_yolo_photos("y/test/images", {"t"});
  json_of("convert y old --split=all");
  put("new/classes.txt", "cat");
  put_yolo_photos("new", {"a_again", "t_again", "fresh"});
  put("new/a_again.png", contents("y/train/images/a.png"));
  put("new/t_again.png", contents("y/test/images/t.png"));
  for (const char* old : {"old", "old/test_lmdb old/train_lmdb"}) {
    EXPECT_EQ(stems_of(fmt::format("new {} --split=train", old)), "a a_again fresh");
    EXPECT_EQ(stems_of(fmt::format("{} new --split=test", old)), "t t_again");
  }
}

}  // namespace
}  // namespace lungo::test
