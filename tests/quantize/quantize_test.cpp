// `lungo quantize`, from a run to a model file like any other.
#include <filesystem>

#include "runs/colours.hpp"

namespace lungo::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNetToQuantize = R"(
layer { name: "data" type: "Data" top: "data" top: "label" include { phase: TRAIN }
        data_param { source: "train" batch_size: 6 } transform_param { scale: 0.004 mean_file: "mean" } }
layer { name: "data" type: "Data" top: "data" top: "label" include { phase: TEST }
        data_param { source: "test" batch_size: 10 } transform_param { scale: 0.004 mean_file: "mean" } }
layer { name: "stem" type: "Convolution" bottom: "data" top: "stem"
        convolution_param { num_output: 32 kernel_size: 3 stride: 2 weight_filler { type: "msra" } } }
layer { type: "ReLU" bottom: "stem" top: "stem" }
layer { name: "conv" type: "Convolution" bottom: "stem" top: "conv"
        convolution_param { num_output: 96 kernel_size: 3 bias_term: false weight_filler { type: "msra" } } }
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "norm" }
layer { name: "scale" type: "Scale" bottom: "norm" top: "norm" scale_param { bias_term: true } }
layer { type: "ReLU" bottom: "norm" top: "norm" }
layer { name: "fc" type: "InnerProduct" bottom: "norm" top: "fc"
        inner_product_param { num_output: 3 weight_filler { type: "gaussian" std: 0.001 } } }
layer { name: "accuracy" type: "Accuracy" bottom: "fc" bottom: "label" top: "accuracy" }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
)";

class Quantize : public testing::Test {
 protected:
  Quantize() {
    put_colours("pictures", {"blue", "green", "red"});
    for (const std::string split : {"train", "test"}) json_of("convert pictures " + split);
    json_of("mean train mean");
    put("net.prototxt", kNetToQuantize);
    put("solver.prototxt", R"(net: "net.prototxt" base_lr: 0.001 lr_policy: "fixed" max_iter: 12
                              random_seed: 1 test_iter: 2 keep_best: "accuracy")");
    train();
  }

 private:
  ScratchFolder scratch_;
};

TEST_F(Quantize, WritesAWholeModelOfAQuarterTheSizeThatScoresAsItSays) {
  const Outcome outcome = run_lungo("quantize . --out=out/small.caffemodel --json");
  ASSERT_TRUE(mentions(outcome.err, {"Calibrating on", "train"}));
  EXPECT_EQ(outcome.err.find("warning"), std::string::npos) << outcome.err;
  const Json result = Json::parse(outcome.out);
  EXPECT_EQ(result["quantized_layers"], 2);
  EXPECT_EQ(result["layers_in_int8"], 1);
  EXPECT_EQ(result["scores"]["accuracy"], Json({{"before", 1}, {"after", 1}}));
  EXPECT_LT(fs::file_size("out/small.caffemodel"), fs::file_size("best.caffemodel") * 3 / 10);
  const Json before = json_of("predict . pictures/green/0.png")["pictures"][0]["classes"][0];

  ASSERT_EQ(run_shell("rm -rf train mean *.prototxt best* solver*").status, 0);
  const double loss = result["scores"]["loss"]["after"];
  EXPECT_NE(loss, result["scores"]["loss"]["before"]);
  for (const std::string path : {"", "--optimize=false"}) {
    const Json tested = json_of(on_test_device("test", "out/small.caffemodel --data=test " + path));
    EXPECT_NEAR(tested["outputs"]["loss"], loss, 0.01 * loss);
  }
  const Json after =
      json_of("predict out/small.caffemodel pictures/green/0.png")["pictures"][0]["classes"][0];
  EXPECT_EQ(after["name"], "green");
  EXPECT_NEAR(after["score"], before["score"], 0.01);
  EXPECT_TRUE(mentions(run_lungo("expand out/small.caffemodel").out,
                       {"QuantizedConvolution", "input_scale"}));
}

// One channel is made huge, and the next layer takes that out again. So the others round to
// nothing.
TEST_F(Quantize, KeepsInFloat32TheLayerThatCostsTheScore) {
  StoredWeights weights = read_weights("best.caffemodel");
  const auto blobs_of = [&](const char* name) -> std::vector<StoredBlob>& {
    return std::ranges::find(weights.layers, name, &StoredLayer::name)->blobs;
  };
  blobs_of("stem")[1].values[0] = 1e5F;
  std::vector<float>& filters = blobs_of("conv")[0].values;
  for (std::size_t i = 0; i < filters.size(); ++i) filters[i] *= i / 9 % 32 == 0 ? 0 : 1;
  write_weights("odd.caffemodel", weights);

  const std::string command = "quantize --model=net.prototxt --weights=odd.caffemodel --out=small ";
  EXPECT_LT(json_of(command + "--max_drop=1")["scores"]["accuracy"]["after"], 0.5);
  const Json result = json_of(command);
  EXPECT_EQ(result["kept_float"], Json::array({"conv"}));
  EXPECT_EQ(result["scores"]["accuracy"]["after"], 1);
}

TEST_F(Quantize, ReplacesOnlyItsOwnFilesAndIsNotTrainedOn) {
  const std::string best = contents("best.caffemodel");
  EXPECT_TRUE(mentions(refusal_of("quantize . --out=best.caffemodel --overwrite"), {"input"}));
  EXPECT_TRUE(mentions(refusal_of("quantize . --out=solver_iter_12.caffemodel"), {"--overwrite"}));
  EXPECT_TRUE(contents("best.caffemodel") == best);
  for (const char* flag : {"--out=a.onnx", "--out=a --samples=0", "--out=a --max_drop=2", ""})
    EXPECT_EQ(run_lungo(std::string("quantize . ") + flag).status, 2) << flag;

  json_of("quantize . --out=small.caffemodel");
  const std::string first = contents("small.caffemodel");
  json_of("quantize . --out=small.caffemodel");
  EXPECT_TRUE(contents("small.caffemodel") == first);
  EXPECT_TRUE(mentions(refusal_of("quantize small.caffemodel --data=test --out=again"),
                       {"quantised already"}));
  EXPECT_TRUE(mentions(refusal_of("export small.caffemodel --out=deploy.prototxt"), {"no int8"}));
  for (const char* command :
       {"train --solver=solver.prototxt --reinit_mismatched --weights=",
        "test --model=net.prototxt --weights=", "train --data=pictures --out=new "})
    EXPECT_TRUE(mentions(refusal_of(command + std::string("small.caffemodel")), {"is quantised"}))
        << command;
}

TEST_F(Quantize, SaysWhenTheScoredDataHasGuidedIt) {
  fs::copy("best.caffemodel", "pictures/model");
  EXPECT_TRUE(mentions(refusal_of("quantize pictures/model --out=small"), {"--data"}));
  EXPECT_TRUE(mentions(run_lungo("quantize pictures/model --data=test --out=small").err,
                       {"warning", "data that guided it"}));
  put_colours("more/train", {"blue", "green", "red"}, 2);
  for (const std::string data : {"train", "more"}) {
    const Outcome outcome =
        run_lungo("quantize pictures/model --data=test --out=small --calibration_data=" + data);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.err.find("guided"), std::string::npos) << outcome.err;
  }
}

}  // namespace
}  // namespace lungo::test
