// The weights that training writes are a whole model, and only data.
#include <filesystem>

#include "lungo/predictor.hpp"
#include "runs/colours.hpp"
#include "support/shapes.hpp"

namespace lungo::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMeanNet = R"(
layer { name: "data" type: "Data" top: "data" top: "label" include { phase: TRAIN }
        data_param { source: "secret/train" batch_size: 6 }
        transform_param { scale: 0.004 crop_size: 12 mean_file: "secret/mean.binaryproto" } }
layer { name: "data" type: "Data" top: "data" top: "label" include { phase: TEST }
        data_param { source: "secret/test" batch_size: 4 }
        transform_param { scale: 0.004 crop_size: 12 mean_file: "secret/mean.binaryproto" } }
layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc"
        inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
layer { name: "accuracy" type: "Accuracy" bottom: "fc" bottom: "label" top: "accuracy" }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss"
        include { phase: TRAIN } }
)";

class ModelFile : public testing::Test {
 protected:
  ModelFile() {
    put_colours("pictures", {"blue", "green", "red"});
    put_colours("others", {"green", "red"}, 3, 40);
    for (const std::string split : {"train", "test"}) json_of("convert pictures secret/" + split);
    json_of("mean secret/train secret/mean.binaryproto");
    put("net.prototxt", kMeanNet);
    put("solver.prototxt", R"(net: "net.prototxt" base_lr: 0.05 lr_policy: "fixed" max_iter: 20
                              random_seed: 1 test_iter: 5 keep_best: "accuracy")");
    train();
  }

  static void put_with_net(const std::string& path, const std::string& net) {
    StoredWeights weights = read_weights("best.caffemodel");
    weights.description->net = net;
    fs::remove(path);
    write_weights(path, weights);
  }

 private:
  ScratchFolder scratch_;
};

TEST_F(ModelFile, PredictsAndExportsTheSameWithNothingBesideIt) {
  const std::string pair = "--model=net.prototxt --weights=best.caffemodel ";
  const Json with_files = json_of("predict " + pair + "others/green/0.png");
  EXPECT_EQ(with_files["pictures"][0]["classes"][0]["name"], "green");
  EXPECT_GT(with_files["pictures"][0]["classes"][0]["score"], 0.9);
  json_of("export " + pair + "--preprocess --out=with_files.onnx");

  fs::rename("best.caffemodel", "others/m");
  ASSERT_EQ(run_shell("rm -rf secret *.prototxt solver*").status, 0);
  EXPECT_EQ(contents("others/m").find("secret"), std::string::npos);
  EXPECT_EQ(json_of("predict others/m others/green/0.png"), with_files);
  json_of("export others/m --preprocess --out=alone.onnx");
  EXPECT_EQ(contents("alone.onnx"), contents("with_files.onnx"));
  EXPECT_FLOAT_EQ(Predictor("others/m").predict("others/green/0.png").objects.at(0).score,
                  with_files["pictures"][0]["classes"][0]["score"]);

  EXPECT_EQ(json_of("check others/m")["blobs"]["data"], Json({1, 3, 12, 12}));
  EXPECT_EQ(json_of("time others/m --iterations=1")["backward"], false);
  const Json model = json_of("inspect others/m")["model"];
  EXPECT_EQ(model["classes"], Json({"blue", "green", "red"}));
  EXPECT_EQ(model["score"]["accuracy"], 1);
}

TEST_F(ModelFile, IsTestedOnOtherImagesByTheNamesOfTheirClasses) {
  EXPECT_EQ(json_of("test best.caffemodel --data=others")["outputs"]["accuracy"], 1);
  EXPECT_EQ(json_of("test .")["outputs"]["accuracy"], 1);
  EXPECT_TRUE(mentions(refusal_of("test best.caffemodel"), {"no test data", "--data"}));
  put_colours("strange", {"white"});
  EXPECT_TRUE(
      mentions(refusal_of("test best.caffemodel --data=strange"), {"`white`", "the model has no"}));
  put_shapes("boxes", 1);
  EXPECT_TRUE(mentions(refusal_of("test . --data=boxes"), {"is a classifier"}));
}

TEST_F(ModelFile, KeepsItsClassesWhenTheTestDataNumbersThemOtherwise) {
  json_of("convert others secret/test --resize=16 --overwrite");
  const std::string pair = " --model=net.prototxt --weights=solver_iter_20.caffemodel";
  EXPECT_EQ(json_of("predict others/red/0.png" + pair)["pictures"][0]["classes"][0]["name"], "red");
  for (const std::string& command : {"test" + pair, std::string("test . --data=secret/test"),
                                     std::string("train --solver=solver.prototxt")}) {
    EXPECT_TRUE(mentions(refusal_of(command), {"label 0 is `green`", "but `blue`", "--classes"}));
  }
}

TEST_F(ModelFile, BringsInNoCodeAndOpensNoOtherFile) {
  const std::string net = read_description("best.caffemodel")->net;
  put("blocks.prototxt", "name: 'x'");
  for (const char* addition :
       {"plugin: './x.so'", "import: 'blocks.prototxt'",
        "layer { name: 'p' type: 'Python' bottom: 'fc' top: 'p' }",
        "layer { name: 'p' python_param { module: 'os' layer: 'x' } }",
        "layers { layer { name: 'd' type: 'data' source: 'secret/train' } }",
        "layer { name: 'o' type: 'HDF5Output' hdf5_output_param { file_name: 'x' } }",
        "layer { name: 'd' type: 'Data' transform_param { mean_file: 'net.prototxt' } }"}) {
    put_with_net("stranger.caffemodel", net + addition);
    EXPECT_TRUE(mentions(refusal_of("predict stranger.caffemodel others/red/0.png"),
                         {"stranger.caffemodel", "no code and no other file"}))
        << addition;
  }
}

TEST_F(ModelFile, LeavesOutWhatReadsTheLabelsAndOnlyAPluginKnows) {
  put("net.prototxt", std::string(kMeanNet) + R"(
    layer { name: "column" type: "Reshape" bottom: "label" top: "column"
            reshape_param { shape { dim: [0, 1] } } }
    layer { name: "gain" type: "Gain" bottom: "column" top: "gain" })");
  train("--gpu=none --plugin=" + build_path("lib/libreleased_plugin.so"));
  EXPECT_EQ(
      json_of("predict best.caffemodel others/red/0.png")["pictures"][0]["classes"][0]["name"],
      "red");
}

TEST_F(ModelFile, SaysWhatElseTheFirstArgumentIs) {
  StoredWeights bare = read_weights("best.caffemodel");
  bare.description.reset();
  write_weights("bare.caffemodel", bare);
  const std::string image = " others/red/0.png";
  EXPECT_TRUE(
      mentions(refusal_of("predict bare.caffemodel" + image), {"not their net", "--model"}));
  EXPECT_TRUE(mentions(refusal_of("predict others" + image), {"`others` is no run"}));
  put("cut.caffemodel", contents("best.caffemodel").substr(0, 1000));
  EXPECT_TRUE(mentions(refusal_of("predict cut.caffemodel" + image), {"cut short"}));

  fs::rename("bare.caffemodel", "best.caffemodel");  // As a folder of 0.1 has it.
  EXPECT_EQ(json_of("predict ." + image)["pictures"][0]["classes"][0]["name"], "red");
}

TEST_F(ModelFile, PredictsWithinTheMemoryLimitOrRefusesTheImage) {
  put("huge.png", encode_png(Image(6000, 6000, 1)));
  const Outcome outcome = run_lungo(
      "predict best.caffemodel --gpu=none --memory_limit=400MiB huge.png others/red/0.png");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"huge.png", "6000x6000", "--memory_limit"}));
  EXPECT_TRUE(mentions(outcome.out, {"red"}));
  for (const std::string name : {"long.bmp", "long.npy"}) {
    fs::resize_file(put(name, "BM"), 300 << 20);
    EXPECT_TRUE(
        mentions(refusal_of("predict best.caffemodel --gpu=none --memory_limit=400MiB " + name),
                 {name, "300 MiB", "--memory_limit"}));
  }
}

TEST(DetectorFile, GivesTheDatasetsOwnIdsAndTakesAnyFileName) {
  const ScratchFolder scratch;
  std::string longest;
  for (int i = 0; i < 83; ++i) longest += "图";
  const std::vector<std::string> names = {"a/frame.png", "b/frame.png", longest + ".png"};
  Json coco = {{"categories", {{{"id", 7}, {"name", "cat"}}, {{"id", 42}, {"name", "dog"}}}}};
  for (int i = 0; i < 3; ++i) {
    put("coco/" + names[i], encode_png(noise(64, 64, 3, i)));
    coco["images"].push_back(
        {{"id", 100 + i}, {"file_name", names[i]}, {"width", 64}, {"height", 64}});
    coco["annotations"].push_back(
        {{"id", i}, {"image_id", 100 + i}, {"bbox", {8, 8, 30, 30}}, {"category_id", i ? 42 : 7}});
  }
  put("coco/all.json", coco.dump());
  json_of("convert coco/all.json db");
  trained("ssd_mobilenet --train=db --test=db --out=run --epochs=1 --set=size=64");

  const auto ids = [&](const std::string& model, const char* key) {
    json_of("predict " + model + " --out=seen --threshold=0.01 coco/a coco/b coco/" + names[2]);
    std::set<Json> found;
    for (const Json& row : Json::parse(contents("seen/coco_results.json"))) found.insert(row[key]);
    return Json(found);
  };
  EXPECT_EQ(ids("run", "image_id"), Json({100, 101, 102}));
  fs::remove_all("db");
  EXPECT_EQ(ids("run/best.caffemodel", "category_id"), Json({7, 42}));
  EXPECT_EQ(ids("run", "image_id"), Json({"coco/a/frame.png", "coco/b/frame.png", longest}));
}

}  // namespace
}  // namespace lungo::test
