// What the verbs do with a trained model: its mistakes, its thresholds, and its labels for others.
#include <filesystem>
#include <future>

#include "data/augment/pixels.hpp"
#include "data/fixtures.hpp"
#include "format/stored_files.hpp"
#include "lungo/predictor.hpp"
#include "support/detectors.hpp"
#include "support/json.hpp"
#include "support/shapes.hpp"

namespace lungo::test {
namespace {

// In `run`, with `photo.png` beside it.
void train_on_shapes(const std::string& net, int steps) {
  put_detector_job(net);
  put("run/net.prototxt", net);
  put("run/solver.prototxt",
      R"(net: "run/net.prototxt" type: "Adam" base_lr: 0.01 lr_policy: "fixed"
      random_seed: 1 test_iter: 12 test_initialization: false test_interval: 1000
      keep_best: "detection_eval" snapshot_prefix: "run/net" max_iter: )" +
          std::to_string(steps));
  json_of("train run");
  put("photo.png", shapes(64, 64, 99).datum.bytes);
}

Json found_in_photo(const std::string& flags) {
  return json_of("predict run photo.png " + flags)["pictures"][0]["detections"];
}

Index count_of(const Json& detections, const std::string& name) {
  return std::count_if(detections.begin(), detections.end(),
                       [&](const Json& one) { return one["name"] == name; });
}

TEST(AfterTraining, EveryFamilyIsAnalysedAtItsOwnScoreAndTakesTheFlags) {
  for (const std::string& net : {tiny_ssd(), tiny_yolo(), tiny_anchor_free(), tiny_mask_rcnn()}) {
    const ScratchFolder scratch;
    train_on_shapes(net, 12);
    const Json tested = json_of("test run");
    for (const auto& [output, evaluation] : tested["evaluations"].items()) {
      const Json& interval =
          tested["analysis"]["intervals"][evaluation["convention"].get<std::string>()];
      EXPECT_NEAR(interval["value"].get<double>(), tested["outputs"][output], 1e-6) << output;
    }
    const auto count = [](const std::string& flags) {
      return found_in_photo("--threshold=0 " + flags).size();
    };
    EXPECT_LT(count("--nms=0 --max_detections=1000"), count("--nms=1 --max_detections=1000"));
    EXPECT_EQ(count("--nms=1 --max_detections=2"), 2U);
  }
}

TEST(AfterTraining, PredictTakesTheThresholdsOfTheBestTestAndLabelsTheNextBatch) {
  const ScratchFolder scratch;
  train_on_shapes(tiny_anchor_free(), 120);
  const Json analysis = json_of("test run")["analysis"];
  const std::vector<float> kept = read_description("run/best.caffemodel")->thresholds;
  Json expected = Json::array();
  for (const Json& one : analysis["classes"])
    EXPECT_NEAR(kept.at(one["label"]), one["best_threshold"], 1e-4);
  for (const Json& one : found_in_photo("--threshold=0")) {
    if (one["score"] >= kept.at(one["label"])) expected.push_back(one);
  }
  ASSERT_EQ(found_in_photo(""), expected);
  ASSERT_GT(count_of(expected, "green"), 0);
  EXPECT_EQ(Predictor("run").predict("photo.png").objects.size(), expected.size());

  EXPECT_EQ(found_in_photo("--keep=green").size(), count_of(expected, "green"));
  EXPECT_EQ(found_in_photo("--keep=2"), found_in_photo("--keep=green"));
  EXPECT_TRUE(mentions(run_lungo("predict run photo.png --keep=gren").err,
                       {"no class `gren`", "`green`?"}));
  EXPECT_EQ(run_lungo("predict run photo.png --nms=2").status, 2);

  for (const std::string format : {"coco", "yolo"}) {
    found_in_photo("--to=" + format + " --out=" + format);
    const Json again = json_of("test run --data=" + format)["analysis"];
    EXPECT_EQ(again["worst"], Json::array()) << format;
    EXPECT_GT(again["intervals"]["COCO mask AP"]["value"], 0.5) << format;
    EXPECT_TRUE(
        mentions(run_lungo("predict run photo.png --overwrite --to=coco --out=" + format).err,
                 {"not an empty folder"}));
  }
}

TEST(AfterTraining, ReportSaysWhetherTwoRunsDiffer) {
  const ScratchFolder scratch;
  train_on_shapes(tiny_ssd(), 1);
  std::filesystem::rename("run/best.caffemodel", "untrained.caffemodel");
  std::filesystem::remove_all("run");
  train_on_shapes(tiny_anchor_free(), 60);
  EXPECT_TRUE(
      mentions(run_lungo("report untrained.caffemodel run run --data=db").out,
               {"COCO box AP: run is", "higher than untrained.caffemodel", "more than the noise"}));
  EXPECT_TRUE(mentions(run_lungo("report run run").out,
                       {"COCO mask AP: run is 0.000", "within the noise"}));
  EXPECT_TRUE(
      mentions(contents("comparison.html"), {"within the noise", "red box", "test/mask_eval"}));

  std::filesystem::remove_all("db");
  const Outcome without_data = run_lungo("report run");
  EXPECT_EQ(without_data.status, 0);
  EXPECT_TRUE(mentions(without_data.err, {"no analysis of mistakes"}));
  EXPECT_TRUE(mentions(contents("run/report.html"), {"Test images at iteration 60"}));
}

TEST(AfterTraining, AClassifiersWrongLabelIsSuspected) {
  const ScratchFolder scratch;
  std::vector<Datum> datums;
  for (int i = 0; i < 60; ++i) {
    Image image = noise(16, 16, 1, i);
    std::fill_n(image.row(Index{i} % 2 * 8), 8 * 16, 0);
    datums.push_back(raw_datum(image, i % 2));
  }
  write_datums("right", datums);
  datums[7].label = 0;
  write_datums("spoilt", datums);
  json_of("train lenet --train=right --test=spoilt --out=run --epochs=4 --set=random_seed=1");
  const Json tested = json_of("test run");
  EXPECT_NEAR(tested["analysis"]["intervals"]["Accuracy"]["value"].get<double>(), 59. / 60, 1e-9);
  ASSERT_EQ(tested["analysis"]["suspects"].size(), 1U);
  EXPECT_EQ(tested["analysis"]["suspects"][0]["file"], "record 7");
  json_of("report run");
  EXPECT_TRUE(mentions(contents("run/report.html"), {"Confusion", "Labels to check", "record 7"}));
}

TEST(AfterTraining, APhotoClassifierIsAugmentedAsLongAsItTrains) {
  const ScratchFolder scratch;
  write_datums("db", {raw_datum(noise(32, 32, 3, 1), 0), raw_datum(noise(32, 32, 3, 2), 1)});
  const auto first_loss = [](const std::string& settings) {
    return json_of("train run --overwrite --set=random_seed=1,max_iter=1," + settings)["loss"];
  };
  json_of("new resnet18 --train=db --test=db --out=run --epochs=100");
  EXPECT_TRUE(mentions(run_lungo("expand run/net.prototxt").out, {"min_area: 0.35", "prob: 0.1"}));
  EXPECT_NE(first_loss("augment=true"), first_loss("augment=false"));
  json_of("new resnet18 --train=db --test=db --out=short --epochs=10");
  EXPECT_TRUE(mentions(run_lungo("expand short/net.prototxt").out,
                       {"min_area: 0.8", "label_smoothing: 0.1"}));
}

TEST(AfterTraining, ThreadsShareAPredictor) {
  const ScratchFolder scratch;
  train_on_shapes(tiny_anchor_free(), 2);
  Predictor predictor("run", PredictorOptions{.threshold = 0, .max_detections = 1});
  const auto best_score = [&](int seed) {
    const Image image = noise(40 + seed % 3 * 20, 48, 3, seed);
    return predictor.predict({image.pixels, image.width, image.height}).objects.at(0).score;
  };
  std::vector<std::future<float>> at_once(24);
  for (int seed = 0; seed < 24; ++seed)
    at_once[seed] = std::async(std::launch::async, best_score, seed);
  for (const auto& one : at_once) one.wait();
  for (int seed = 0; seed < 24; ++seed) EXPECT_NEAR(at_once[seed].get(), best_score(seed), 1e-5);

  // The left half of an image, as OpenCV would hold it.
  const Image wide = noise(80, 48, 3);
  const Image half = augment::resampled(wide, {0, 0, 40, 48}, {40, 48});
  put("half.png", encode_png(half));
  EXPECT_EQ(
      predictor
          .predict({.bytes = wide.pixels, .width = 40, .height = 48, .stride = 240, .bgr = true})
          .objects[0]
          .score,
      predictor.predict("half.png").objects[0].score);
}

}  // namespace
}  // namespace lungo::test
