// A YOLO checkpoint wherever a model or weights are taken.
#include <filesystem>

#include "scaffold/checkpoint_model.hpp"
#include "support/json.hpp"
#include "support/pickles.hpp"
#include "support/shapes.hpp"
#include "support/stand_in.hpp"
#include "support/training.hpp"
#include "support/zip_file.hpp"

namespace lungo::test {
namespace {

class YoloCheckpoint : public testing::Test {
 protected:
  void SetUp() override {
    put("own.pt", zip_of(pickle::files_of(pickle::dict({{"ema", pickle::small_yolo()}}))));
    put("a.png", shapes(40, 24, 1).datum.bytes);
    put_shapes("db", 2, 48, 40);
  }

  static std::string published(const std::string& file) {
    return shared_path("corpus/yolo/" + file);
  }

  static Json detections(const std::string& arguments) {
    return json_of(on_test_device("predict", arguments))["pictures"][0]["detections"];
  }

  static StoredLayer layer_in(const std::string& path, const std::string& name) {
    const StoredWeights weights = read_weights(path);
    const auto found = std::ranges::find(weights.layers, name, &StoredLayer::name);
    return found == weights.layers.end() ? StoredLayer{} : *found;
  }

  const ScratchFolder scratch_;
};

TEST_F(YoloCheckpoint, OfItsOwnArrangementPredictsImportsAndTrains) {
  put("blocks/anchor_free.prototxt", "This lies beside it, and is not read.");
  const Json seen = detections("own.pt a.png");
  ASSERT_FALSE(seen.empty());
  EXPECT_EQ(seen[0]["name"], "dog");

  const Outcome imported = run_lungo("import own.pt --out=own");
  ASSERT_EQ(imported.status, 0) << imported.err;
  EXPECT_EQ(matches(imported.err, "(keep their own licence)").size(), 1U);
  EXPECT_EQ(detections("own a.png"), seen);
  EXPECT_EQ(detections("own/net.caffemodel a.png"), seen);
  EXPECT_TRUE(mentions(run_lungo("import own.pt --out=own").err, {"--overwrite"}));

  for (const std::string model : {"own.pt", "own"}) {
    const Json trained = json_of(
        on_test_device("train", model + " --train=db --test=db --epochs=2 --out=run_" + model));
    EXPECT_EQ(trained["iteration"], 2);
    EXPECT_EQ(trained["skipped_steps"], 0);
  }
}

TEST_F(YoloCheckpoint, IsScoredByTheNamesOfItsClassesHoweverItIsGiven) {
  put("db/labels.txt", "background\ndog\ncat\n");
  json_of("convert db labelled --to=coco");
  json_of("import own.pt --out=own");
  for (const std::string model : {"own.pt", "own", "own --weights=own.pt"}) {
    const Json classes = json_of(on_test_device(
        "test", model + " --data=labelled"))["evaluations"]["detection_eval"]["classes"];
    EXPECT_EQ(classes[1]["name"], "dog") << model;
    EXPECT_GT(classes[1]["detections"], 0) << model;
  }
  EXPECT_EQ(json_of("check own")["learnable"], json_of("check own.pt")["learnable"]);
  EXPECT_TRUE(mentions(run_lungo("train own").err, {"has no data", "`--data`"}));
  for (const char* command :
       {"import a.pt --out=b", "predict a.pt a.png", "train a.pt --data=db --out=b"})
    EXPECT_TRUE(mentions(run_lungo(command).err, {"checkpoint `a.pt`", "does not download"}));
}

TEST_F(YoloCheckpoint, IsNeverPassedOverForAModelOfTheZoo) {
  json_of("import own.pt --out=yolo11n");
  const std::string data = " --train=db --test=db --out=run";
  EXPECT_TRUE(mentions(run_lungo("new yolo11n" + data).err, {"both", "`./yolo11n`"}));
  EXPECT_TRUE(mentions(run_lungo("train --data=db --weights=own.pt").err, {"needs the model"}));
  json_of("new ./yolo11n" + data);
  EXPECT_TRUE(std::filesystem::exists("run/initial.caffemodel"));
}

TEST_F(YoloCheckpoint, TakesOtherNamesForItsClassesAtImport) {
  put("names.txt", "lynx\nwolf\n");
  json_of("import own.pt --labels=names.txt --out=own");
  EXPECT_EQ(detections("own/net.caffemodel a.png")[0]["name"], "wolf");
  put("names.txt", "lynx\n");
  EXPECT_TRUE(mentions(run_lungo("import own.pt --labels=names.txt --out=other").err,
                       {"`names.txt` has 1 name", "2 classes"}));
}

TEST_F(YoloCheckpoint, HabitsFromUltralyticsGetTheirRemedy) {
  const std::string data = " --train=db --test=db --out=run";
  for (const auto& [command, remedy] : std::map<std::string, std::string>{
           {"new yolo26n --set=masks=true" + data, "cannot give masks"},
           {"new yolo11n --set=batch=-1" + data, "`batch` is -1"},
           {"train own.pt --imgsz=320" + data, "`--set=size=N`"},
           {"predict own.onnx a.png", "does not run"},
           {"val run", "`test`"}}) {
    put("own.onnx", "any");
    EXPECT_TRUE(mentions(run_lungo(command).err, {remedy})) << command;
  }
}

TEST_F(YoloCheckpoint, OfAnotherScaleIsRefusedAsWeights) {
  LUNGO_NEEDS_SHARED();
  const std::string flags = " --train=db --test=db --set=size=32 --out=run --weights=";
  EXPECT_TRUE(mentions(run_lungo("new yolov8s" + flags + published("yolov8n.pt")).err,
                       {"most layers", "other shapes"}));
  EXPECT_FALSE(std::filesystem::exists("run/net.prototxt"));
}

TEST_F(YoloCheckpoint, OfCocoGivesCocosIds) {
  LUNGO_NEEDS_SHARED();
  json_of("import " + published("yolov8n.pt") + " --out=coco");
  const Json model = json_of("inspect coco/net.caffemodel")["model"];
  const Json truth = Json::parse(contents(shared_path("data/coco-sample/instances.json")));
  ASSERT_EQ(truth["categories"].size(), 80U);
  for (int label = 1; const Json& category : truth["categories"]) {
    EXPECT_EQ(model["classes"][label], category["name"]);
    EXPECT_EQ(model["category_ids"][label++], category["id"]);
  }
}

TEST_F(YoloCheckpoint, AnUnknownBlockWritesNothing) {
  put("own.pt", zip_of(pickle::files_of(pickle::small_yolo("ultralytics.nn.modules.block.A2C2f"))));
  for (const std::string command : {"import own.pt", "new own.pt --train=db --test=db"})
    EXPECT_TRUE(mentions(run_lungo(command + " --out=run").err, {"`own.pt`", "A2C2f"}));
  EXPECT_FALSE(std::filesystem::exists("run"));
  EXPECT_EQ(scaffold::model_behind("own.pt").data.class_names,
            (std::vector<std::string>{"background", "cat", "dog"}));
}

TEST_F(YoloCheckpoint, GivesUltralyticsDetectionsOnPhotos) {
  LUNGO_NEEDS_SHARED();
  if (stand_in_gpu() != nullptr) GTEST_SKIP() << "whole photos take long on the stand-in GPU";
  for (const std::string model : {"yolov8n", "yolo11n", "yolo11n-seg", "yolo26n"}) {
    const Json theirs = Json::parse(contents(published(model + ".detections.json")));
    ASSERT_EQ(theirs.size(), 3U);
    std::string command = "predict --set=rectangular=false " + published(model + ".pt");
    for (const auto& photo : theirs.items())
      command += " " + shared_path("data/coco-sample/images/" + photo.key());
    const Json own = json_of(command)["pictures"];
    for (int photo = 0; const Json& objects : theirs) {
      const Json& found = own[photo++]["detections"];
      ASSERT_EQ(found.size(), objects.size()) << model;
      for (std::size_t i = 0; i < found.size(); ++i) {
        EXPECT_EQ(found[i]["name"], objects[i]["name"]) << model;
        EXPECT_NEAR(found[i]["score"], objects[i]["score"], 1e-3) << model;
        EXPECT_TRUE(all_near(found[i]["box"], objects[i]["xyxy"], 0.05)) << model;
      }
    }
  }
}

TEST_F(YoloCheckpoint, ScoresAsPycocotoolsDoesUltralyticsBoxesAndMasks) {
  LUNGO_NEEDS_SHARED();
  if (stand_in_gpu() != nullptr) GTEST_SKIP() << "whole photos take long on the stand-in GPU";
  const Json scores = json_of("test --set=rectangular=false " + published("yolo11n-seg.pt") +
                              " --data=" + shared_path("data/coco-sample"))["outputs"];
  EXPECT_NEAR(scores["detection_eval"], 0.375, 0.003);
  // Theirs are as fine as the photo, and ours 80x80 within the box.
  EXPECT_NEAR(scores["mask_eval"], 0.291, 0.015);
}

TEST_F(YoloCheckpoint, OfTheZooBecomesItsNetAndKeepsKnownClasses) {
  LUNGO_NEEDS_SHARED();
  put("db/labels.txt", "background\nblob\nbicycle\n");
  const std::string data = " --train=db --test=db --set=size=64 --epochs=1 --out=";
  for (const auto& [model, name, head] :
       {std::tuple("yolov8n", "YOLOv8", "model.22.cv3.0.2"),
        std::tuple("yolo11n-seg", "YOLO11", "model.23.cv3.0.2"),
        std::tuple("yolo26n", "YOLO26", "model.23.one2one_cv3.0.2")}) {
    const std::string file = published(model + std::string(".pt"));
    const std::string run = std::string("run_") + model;
    json_of("new " + file + data + run);
    EXPECT_TRUE(mentions(contents(run + "/net.prototxt"), {name, "scale: \"n\""}));
    EXPECT_EQ(layer_in(run + "/initial.caffemodel", head).blobs.at(1).values.at(1),
              layer_in(file, head).blobs.at(1).values.at(1));

    json_of("new " + (model + data) + "named_" + model + " --weights=" + file);
    EXPECT_EQ(contents(std::string("named_") + model + "/initial.caffemodel"),
              contents(run + "/initial.caffemodel"));
  }
}

TEST_F(YoloCheckpoint, AModelOfAFamilyGoesOnAtItsOwnScaleAndWithItsMasks) {
  const std::string data = " --train=db --test=db --epochs=1 --out=";
  json_of("new yolov8s-seg --set=size=32,rectangular=false" + data + "first");
  json_of("train first --gpu=none");
  for (const std::string model : {"first", "first/best.caffemodel"}) {
    json_of("new " + (model + data) + "second --overwrite");
    EXPECT_TRUE(mentions(contents("second/net.prototxt"),
                         {"scale: \"s\"", "masks: true", "size: 32", "rectangular: false"}));
  }
  json_of("new yolov8n --weights=first" + data + "third");
  EXPECT_TRUE(mentions(contents("third/net.prototxt"), {"scale: \"n\"", "masks: false"}));
}

TEST_F(YoloCheckpoint, WithoutAModelTheDefaultStartsFromItsBackbone) {
  const std::string command = "HF_HUB_OFFLINE=1 HF_HUB_CACHE=hub " + build_path("bin/lungo") +
                              " train --data=db --epochs=1 --gpu=none --set=size=32";
  EXPECT_TRUE(mentions(run_shell(command).err, {"timm/", "HF_HUB_OFFLINE"}));
  EXPECT_FALSE(std::filesystem::exists("run/net.prototxt"));
}

}  // namespace
}  // namespace lungo::test
