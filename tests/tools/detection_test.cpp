// `lungo new`, and detectors from there to `lungo predict`.
#include <filesystem>

#include "data/fixtures.hpp"
#include "predict/detector.hpp"
#include "scaffold/anchors.hpp"
#include "scaffold/priors.hpp"
#include "scaffold/zoo_models.hpp"
#include "support/json.hpp"
#include "support/shapes.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

std::string fault_of(const std::string& arguments) {
  const Outcome outcome = run_lungo(arguments);
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  return outcome.err;
}

TEST(New, ListsTheZoo) {
  EXPECT_TRUE(mentions(run_lungo("new").out, {"lenet", "ssd_mobilenet", "small and quick"}));
  EXPECT_TRUE(
      mentions(fault_of("new ssd_mobilnet --train=a --test=a --out=run"), {"`ssd_mobilenet`?"}));
}

TEST(New, FitsADetectorInAFolderThatCanMove) {
  const ScratchFolder scratch;
  put_shapes("work/my \"${db}\"", 6);
  const std::string data = R"( '--train=work/my "${db}"' '--test=work/my "${db}"')";
  const Json made =
      json_of("new ssd_mobilenet --out=work/run --epochs=3 --set=size=64,batch=2" + data);
  EXPECT_EQ(made["classes"], Json({"red box", "green"}));
  EXPECT_EQ(made["iterations"], 9);
  EXPECT_TRUE(
      mentions(fault_of("new ssd_mobilenet --out=work/run" + data), {"exists", "--overwrite"}));

  std::filesystem::rename("work", "moved");
  const Json checked = json_of("check --solver=moved/run/solver.prototxt");
  EXPECT_EQ(checked["blobs"]["conv13_mbox_conf"], Json({2, 18, 2, 2}));
}

TEST(New, FitsAClassifier) {
  const ScratchFolder scratch;
  write_datums("db", {raw_datum(noise(20, 20, 1, 1), 0), raw_datum(noise(20, 20, 1, 2), 2)});
  json_of("new lenet --train=db --test=db --out=run --epochs=2");
  json_of(on_test_device("train", "--solver=run/solver.prototxt"));
  const Json checked = json_of("check --model=run/net.prototxt --weights=run/best.caffemodel");
  EXPECT_EQ(checked["blobs"]["data"], Json({2, 1, 20, 20}));
  EXPECT_EQ(checked["blobs"]["ip2"], Json({2, 3}));

  const std::string best = contents("run/best.caffemodel");
  json_of(on_test_device("train", "--solver=run/solver.prototxt"));
  EXPECT_EQ(contents("run/best.earlier.caffemodel"), best);
}

TEST(New, RefusesWhatCannotWorkAndWritesNothing) {
  const ScratchFolder scratch;
  put_shapes("boxes", 2);
  put_shapes("other", 2);
  put("other/labels.txt", "background\ngreen\nred box\n");
  write_datums("plain", {raw_datum(noise(28, 28, 1), 0)});
  const std::string ssd = "new ssd300_vgg16 --out=run --train=boxes ";
  EXPECT_TRUE(mentions(fault_of(ssd + "--test=plain"), {"a detector", "`plain` has no boxes"}));
  EXPECT_TRUE(mentions(fault_of(ssd + "--test=other"), {"label 1 is `green`", "`red box`"}));
  EXPECT_TRUE(mentions(fault_of(ssd + "--test=boxes --set=sise=3"), {"`size`?"}));
  EXPECT_TRUE(mentions(fault_of(ssd + "--test=boxes --set=size=2"), {"min_size"}));
  EXPECT_TRUE(
      mentions(fault_of("new lenet --out=run --train=boxes --test=boxes"), {"a classifier"}));
  EXPECT_TRUE(mentions(fault_of(ssd + "--test=boxes --set=classes=1"), {"`classes` is set to 1"}));
  EXPECT_TRUE(mentions(fault_of("new yolov3 --out=run --train=boxes --test=boxes --set=size=100"),
                       {"use 128"}));
  EXPECT_FALSE(std::filesystem::exists("run"));
}

TEST(New, KeepsTrainedLayersAndRenewsTheHeadsOfClassesWithoutNames) {
  const ScratchFolder scratch;
  put_shapes("two", 2);
  put_shapes("three", 2);
  std::filesystem::remove("two/labels.txt");
  put("three/labels.txt", "background\na\nb\nc\n");
  json_of("new ssd_mobilenet --train=two --test=two --out=first --epochs=1 --set=size=32");
  json_of(on_test_device("train", "--solver=first/solver.prototxt"));
  json_of(
      "new ssd_mobilenet --train=three --test=three --out=second --set=size=32 "
      "--weights=first/best.caffemodel");
  std::string kept;
  for (const StoredLayer& layer : read_weights("second/initial.caffemodel").layers)
    kept += layer.name + " ";
  EXPECT_TRUE(mentions(kept, {"conv0/bn ", "conv17_2_mbox_loc "}));
  EXPECT_EQ(kept.find("_conf"), std::string::npos);
  EXPECT_TRUE(mentions(run_lungo("check --solver=second/solver.prototxt").err,
                       {"Left fresh: `conv11_mbox_conf`"}));
}

TEST(New, TrainedHeadsKeepTheAnchorsThatTheyLearnt) {
  const ScratchFolder scratch;
  put_shapes("db", 2);
  const std::string make = "new yolov3_squeezenet --train=db --test=db --epochs=1 --out=";
  json_of(make + "first --set=size=64,anchor_width0=7.5");
  json_of(on_test_device("train", "--solver=first/solver.prototxt"));
  json_of(make + "second --set=size=64 --weights=first/best.caffemodel");
  EXPECT_EQ(contents("second/net.prototxt"), contents("first/net.prototxt"));

  put("third/labelmap.prototxt", "mine");
  EXPECT_TRUE(mentions(fault_of(make + "third"), {"third/labelmap.prototxt", "--overwrite"}));
}

TEST(New, MovesThePriorsTowardsSmallObjects) {
  const std::vector<scaffold::ObjectSize> objects = {
      {0.1F, 0.1F, 1, 1}, {0.5F, 0.5F, 1, 2}, {0.6F, 0.6F, 1, 2}};
  EXPECT_EQ(scaffold::fitted_prior_sizes({20, 50, 100}, objects),
            (std::vector<double>{10, 35.4, 100}));
  EXPECT_EQ(scaffold::fitted_prior_sizes({5, 50, 100}, objects), (std::vector<double>{5, 50, 100}));
}

TEST(New, FindsAnAnchorForEachKindOfObject) {
  std::vector<scaffold::ObjectSize> objects(20, {0.25F, 0.25F, 2});
  objects.insert(objects.end(), 200, {0.5F, 0.5F, 1});
  objects.insert(objects.end(), 10, {1, 1, 0.5F});
  const std::vector<Box> anchors = scaffold::fitted_anchors(objects, 3, 128);
  const std::vector<Box> expected = {{0, 0, 32, 16}, {0, 0, 64, 64}, {0, 0, 64, 128}};
  for (std::size_t i = 0; i < 3; ++i) EXPECT_GT(iou(anchors[i], expected[i]), 0.999F);
}

struct Reduced {
  friend std::ostream& operator<<(std::ostream& out, const Reduced& r) { return out << r.model; }
  std::string model;
  std::string settings;
};

class EveryDetector : public testing::TestWithParam<Reduced> {};

TEST_P(EveryDetector, TakesAFewStepsAndPredicts) {
  const ScratchFolder scratch;
  put_shapes("db", 2, 48, 40);
  json_of("new " + GetParam().model + " --train=db --test=db --out=run --epochs=1 --set=batch=1," +
          GetParam().settings);
  const Json trained = json_of(on_test_device(
      "train", "--solver=run/solver.prototxt --set=snapshot=0,snapshot_after_train=false"));
  EXPECT_EQ(trained["iteration"], 2);
  EXPECT_GT(trained["loss"].get<double>(), 0);
  put("a.png", shapes(30, 50, 9).datum.bytes);
  const Json seen = json_of(on_test_device(
      "predict", "--model=run/net.prototxt --weights=run/best.caffemodel --out=seen a.png"));
  EXPECT_TRUE(seen["pictures"][0]["detections"].is_array());
}

const std::vector<Reduced> kDetectors = {
    {"mask_rcnn_r18_fpn", "size=64,rois=8,test_proposals=8,detections=2"},
    {"mask_rcnn_r50_fpn", "size=32,channels=16,hidden=16,rois=8,test_proposals=8,detections=2"},
    {"ssd300_vgg16", "size=32"},
    {"ssd512_vgg16", "size=32"},
    {"ssd_inception", "size=64"},
    {"ssd_mobilenet", "size=32"},
    {"ssd_resnet18", "size=32"},
    {"yolo11n-seg", "size=64"},
    {"yolo26n", "size=64"},
    {"yolo_mobilenetv3", "size=64,backbone=none"},
    {"yolo_resnet18-seg", "size=64,backbone=none"},
    {"yolov3", "size=32"},
    {"yolov3_squeezenet", "size=64"},
    {"yolov3_tiny", "size=64"},
    {"yolov4_tiny", "size=64,score=CocoScore"},
    {"yolov8n", "size=64,long_run=true"}};

INSTANTIATE_TEST_SUITE_P(Zoo, EveryDetector, testing::ValuesIn(kDetectors),
                         [](const auto& reduced) {
                           return reduced.param.model.substr(0, reduced.param.model.find('-'));
                         });

TEST(Zoo, HasNoDetectorThatIsNotTested) {
  std::string last;
  for (const scaffold::ZooModel& model : scaffold::zoo_models()) {
    if (contents(model.folder + "/net.prototxt").find("label_map") == std::string::npos) continue;
    const auto folder = [](const Reduced& tested) {
      return scaffold::zoo_model(tested.model).folder;
    };
    if (std::exchange(last, model.folder) == model.folder) continue;
    EXPECT_EQ(std::ranges::count(kDetectors, model.folder, folder), 1) << model.name;
  }
}

// The authors' counts, less any 16 values that only number the bins.
TEST(Zoo, TheAnchorFreeFamiliesHaveThePublishedWeights) {
  for (const auto& [family, settings, weights] :
       {std::tuple("yolov8", "scale=l", 43'691'504),
        std::tuple("yolov8", "scale=x,masks=true", 71'827'872),
        std::tuple("yolo11", "scale=l,masks=true", 27'678'352),
        std::tuple("yolo11", "scale=x", 56'966'160), std::tuple("yolo26", "scale=x", 58'993'368)}) {
    const std::string net = source_path(std::string("models/") + family + "/net.prototxt");
    EXPECT_EQ(json_of("check --phase=TRAIN --model=" + net +
                      " --set=synthetic=true,batch=1,size=64," + settings)["learnable"],
              weights)
        << family << settings;
  }
}

TEST(Zoo, Ssd300HasThePublishedPriorsAndWeights) {
  const Json checked = json_of("check --set=synthetic=true,batch=1 --model=" +
                               source_path("models/ssd300_vgg16/net.prototxt"));
  EXPECT_EQ(checked["blobs"]["mbox_priorbox"], Json({1, 2, 4 * 8732}));
  EXPECT_EQ(checked["learnable"], 26'285'486);
}

TEST(Inspect, DrawsSamplesAsTheNetSeesThem) {
  const ScratchFolder scratch;
  put_shapes("db", 2);
  const Json drawn = json_of("inspect db --out=seen --count=3 --set=size=600 --model=" +
                             source_path("models/ssd_mobilenet/net.prototxt"))["drawn"];
  ASSERT_EQ(drawn.size(), 3);
  EXPECT_EQ(decode_image(contents(drawn[0])).image.width, 600);
  EXPECT_NE(contents(drawn[0]), contents(drawn[1]));  // One record, augmented twice.
}

// Every prior is a detection of class 1, with the mean of its cell as its score.
void put_bright_spot_detector() {
  put("deploy.prototxt", R"(input: "data" input_dim: [1, 1, 16, 16]
    layer { name: "cells" type: "Pooling" bottom: "data" top: "cells"
            pooling_param { pool: AVE kernel_size: 4 stride: 4 } }
    layer { name: "priors" type: "PriorBox" bottom: ["cells", "data"] top: "priors"
            prior_box_param { min_size: 4 } }
    layer { name: "conf" type: "Convolution" bottom: "cells" top: "conf"
            convolution_param { num_output: 2 kernel_size: 1 bias_term: false } }
    layer { name: "order" type: "Permute" bottom: "conf" top: "order" permute_param { order: [0, 2, 3, 1] } }
    layer { name: "flat" type: "Flatten" bottom: "order" top: "flat" }
    layer { name: "loc" type: "DummyData" top: "loc" dummy_data_param { shape { dim: [1, 64] } } }
    layer { name: "out" type: "DetectionOutput" bottom: ["loc", "flat", "priors"] top: "out"
            detection_output_param { num_classes: 2 confidence_threshold: 0.01 } })");
  write_weights("w.caffemodel", {"", {{"conf", "Convolution", {{{2, 1, 1, 1}, {0, 1}}}}}});
}

void put_spot(const std::string& path, augment::Size size, augment::Rectangle spot) {
  Image image(size.width, size.height, 1);
  augment::paste(augment::plain({spot.width, spot.height}, 1, {250}), spot.left, spot.top, image);
  put(path, encode_png(image));
}

TEST(Predict, GivesBoxesInTheImagesOwnPixels) {
  const ScratchFolder scratch;
  put_bright_spot_detector();
  put_spot("in/wide.png", {64, 32}, {16, 16, 16, 8});
  put_spot("in/blank.png", {64, 32}, {0, 0, 1, 1});
  put("names.txt", "spot \"1\"\n");
  const std::string command = on_test_device(
      "predict",
      "--model=deploy.prototxt --weights=w.caffemodel --scale=0.004 --out=out --labels=names.txt ");
  const Json images = json_of(command + "in")["pictures"];
  EXPECT_EQ(images[0]["detections"], Json::array());
  EXPECT_EQ(
      images[1]["detections"],
      Json::parse(R"([{"label": 1, "name": "spot \"1\"", "score": 1, "box": [16, 16, 32, 24]}])"));
  EXPECT_EQ(
      Json::parse(contents("out/coco_results.json")),
      Json::parse(
          R"([{"image_id": "wide", "category_id": 1, "bbox": [16, 16, 16, 8], "score": 1}])"));
  EXPECT_EQ(decode_image(contents("out/wide.drawn.jpg")).image.width, 64);

  put("two.txt", "a\nb\n");
  EXPECT_TRUE(mentions(fault_of(command + "--labels=two.txt in"), {"names 2 classes", "has 1"}));
  put("map.prototxt", "item { name: 'spot' label: 1 }");
  EXPECT_EQ(json_of(command + "--labels=map.prototxt in")["pictures"][1]["detections"][0]["name"],
            "spot");

  put("cut.png", contents("in/wide.png").substr(0, 40));
  EXPECT_TRUE(mentions(fault_of(command + "cut.png in/wide.png"), {"cut.png", "predictions.json"}));
  EXPECT_EQ(Json::parse(contents("out/predictions.json"))["pictures"].size(), 1);
  EXPECT_TRUE(
      mentions(fault_of(command + "in/wide.png out/wide.drawn.jpg"), {"would replace the input"}));
}

TEST(Predict, FindsASmallObjectOnceByTiles) {
  const ScratchFolder scratch;
  put_bright_spot_detector();
  put_spot("large.png", {64, 40}, {28, 16, 4, 4});
  const std::string command = on_test_device(
      "predict",
      "--model=deploy.prototxt --weights=w.caffemodel --scale=0.004 --out=out large.png");
  EXPECT_EQ(json_of(command)["pictures"][0]["detections"].size(), 0);
  const Json found = json_of(command + " --tile")["pictures"][0]["detections"];
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0]["box"], Json({28, 16, 32, 20}));
}

TEST(Predict, JoinsAnObjectThatEveryTileCuts) {
  TiledDetections tiled({175, 100}, {});
  tiled.add({0, 0, 100, 100}, {{1, 0.9F, {60, 10, 100, 40}}, {1, 0.8F, {80, 60, 100, 70}}});
  tiled.add({75, 0, 100, 100}, {{1, 0.7F, {0, 10, 45, 40}}, {1, 0.6F, {5, 60, 30, 70}}});
  const std::vector<Detection> found = tiled.merged();
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[0].box, (Box{60, 10, 120, 40}));
  EXPECT_EQ(found[1].box, (Box{80, 60, 105, 70}));
}

TEST(Predict, TilesCoverTheImageAndOverlap) {
  for (int length = 1; length < 200; ++length) {
    int covered = 0;
    for (const augment::Rectangle& tile : tiles_of({length, 5}, 32)) {
      ASSERT_LE(tile.left, std::max(covered - 8, 0));
      covered = tile.left + tile.width;
    }
    ASSERT_EQ(covered, length);
  }
}

}  // namespace
}  // namespace lungo::test
