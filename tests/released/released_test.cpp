// What each release stored opens whole, and its plugin's source builds. The figures are those that
// the release itself gave.
#include <filesystem>

#include "data/annotated_record.hpp"
#include "data/database.hpp"
#include "data/pixel_range.hpp"
#include "support/json.hpp"

namespace lungo::test {
namespace {

class Release01 : public testing::Test {
 protected:
  Release01() {
    std::filesystem::copy(source_path("tests/released/0.1"), ".",
                          std::filesystem::copy_options::recursive);
  }

  static Json with_plugin(const std::string& arguments) {
    return json_of(arguments + " --gpu=none --plugin=" + build_path("lib/libreleased_plugin.so"));
  }

 private:
  ScratchFolder scratch_;
};

TEST_F(Release01, ItsWeightsScoreAsTheyDid) {
  const Json result = with_plugin("test --model=net.prototxt --weights=run_iter_3.caffemodel");
  EXPECT_NEAR(result["outputs"]["loss"], 0.454591, 1e-5);
}

TEST_F(Release01, ItsRunResumesToWhereItWent) {
  const Json result =
      with_plugin("train --solver=solver.prototxt --snapshot=run_iter_3.solverstate");
  EXPECT_EQ(result["iteration"], 6);
  EXPECT_NEAR(result["loss"], 0.685208, 1e-4);
  EXPECT_NEAR(result["outputs"]["loss"], 0.336358, 1e-4);
}

TEST_F(Release01, ItsDatabasesKeepTheirNamesBoxesAndMasks) {
  EXPECT_EQ(json_of("inspect labels_lmdb")["labels"][1]["name"], "light");
  EXPECT_EQ(json_of("inspect objects_lmdb")["labels"][1]["name"], "bär");

  const Database database("objects_lmdb");
  std::map<std::string, Object> objects;
  for (Index i = 0; i < 2; ++i) {
    const AnnotatedRecord record = parse_annotated(database.record(i).value);
    objects[record.image_id] = record.objects.at(0);
  }
  const Object& wedge = objects.at("10");
  EXPECT_EQ(wedge.label, 1);
  EXPECT_FLOAT_EQ(wedge.box.xmax, 10.0F / 16);
  EXPECT_EQ(wedge.polygons, (std::vector<Polygon>{{2, 3, 10, 3, 2, 9}}));
  EXPECT_EQ(wedge.area, 24);
  const Object& crowd = objects.at("20");
  EXPECT_TRUE(crowd.crowd);
  EXPECT_EQ(crowd.mask, Mask::from_runs({48, 24, 120}, 16, 12));
}

TEST_F(Release01, ItsDatabasesAreSourcesThatLoseNothing) {
  for (const std::string path : {"labels_lmdb", "objects_lmdb"}) {
    json_of("convert --overwrite " + path + " again");
    const Database before(path);
    const Database after("again");
    ASSERT_EQ(after.size(), before.size());
    for (Index i = 0; i < before.size(); ++i) {
      EXPECT_EQ(after.record(i).key, before.record(i).key);
      EXPECT_TRUE(after.record(i).value == before.record(i).value) << path << " " << i;
    }
    EXPECT_EQ(contents("again/labels.txt"), contents(path + "/labels.txt"));
  }
}

TEST_F(Release01, ItsRunGoesOnUnderAutoAndKeepsItsFiles) {
  const std::string weights = contents("run_iter_3.caffemodel");
  const Json result = with_plugin("train . --set=keep_last=1");
  EXPECT_NEAR(result["outputs"]["loss"], 0.336358, 1e-4);
  EXPECT_EQ(contents("run_iter_3.caffemodel"), weights);
}

class Release02 : public testing::Test {
 protected:
  Release02() {
    std::filesystem::copy(source_path("tests/released/0.2"), ".",
                          std::filesystem::copy_options::recursive);
  }

 private:
  ScratchFolder scratch_;
};

TEST_F(Release02, ItsModelFileIsWhole) {
  for (const char* file : {"net.prototxt", "mean.binaryproto"}) std::filesystem::remove(file);
  EXPECT_NEAR(json_of("test best.caffemodel --data=labels_lmdb --gpu=none")["outputs"]["loss"],
              0.236576, 1e-5);
  const Json model = json_of("inspect best.caffemodel")["model"];
  EXPECT_EQ(model["classes"], Json({"dark", "light"}));
  EXPECT_EQ(model["run"], "5d1fbd974baa7c74");
}

TEST_F(Release02, ItsModelAndItsDatabaseKeepTheirPixelRange) {
  EXPECT_EQ(pixel_range_of("deep_lmdb"), (PixelRange{7000, 8100}));
  EXPECT_TRUE(mentions(run_lungo("inspect deep.caffemodel").out, {"Pixel range: 7000,8100"}));
  EXPECT_NEAR(json_of("test deep.caffemodel --data=deep_lmdb --gpu=none")["outputs"]["loss"],
              0.611493, 1e-5);
}

TEST_F(Release02, ItsQuantizedModelScoresAsItDid) {
  EXPECT_NEAR(json_of("test small.caffemodel --data=labels_lmdb --gpu=none")["outputs"]["loss"],
              0.672380, 1e-4);
}

TEST_F(Release02, ItsRunIsKnownAsTheSameAndGoesOn) {
  const Outcome outcome = run_lungo("train . --set=max_iter=6 --gpu=none --json");
  EXPECT_NEAR(Json::parse(outcome.out)["outputs"]["loss"], 0.078169, 1e-4);
  EXPECT_TRUE(mentions(outcome.err, {"Resuming from", "The best loss so far is 0.2365"}));
  EXPECT_EQ(outcome.err.find("changes"), std::string::npos) << outcome.err;
}

}  // namespace
}  // namespace lungo::test
