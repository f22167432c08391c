// Forward passes worked out by hand or with PyTorch, and the options that each layer refuses.
#include <cmath>
#include <numeric>

#include "support/nets.hpp"

namespace lungo::test {
namespace {

using namespace verify;

struct Worked {
  std::string type;
  std::string options;
  std::vector<Array> inputs;
  std::vector<Array> outputs;
  Phase phase = Phase::kTrain;
};

std::vector<Worked> worked_examples() {
  const Array image{{1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}};
  const Array two_channels{{1, 2, 1, 2}, {1, 2, 3, -4}};
  const Array other{{1, 2, 1, 2}, {5, -1, 0, 2}};
  const float ln2 = std::log(2.0F);
  const float ln3 = std::log(3.0F);
  // The two pixels of the one sample have the probabilities (1/4, 3/4) and (1/2, 1/2).
  const Array scores{{1, 2, 2}, {0, 7, ln3, 7}};
  const Array ranked{{3, 3}, {3, 2, 1, 1, 3, 2, 2, 1, 3}};
  const auto scalar = [](float value) { return Array{{}, {value}}; };
  return {
      {"Accuracy", "", {ranked, {{3}, {0, 2, 2}}}, {scalar(2 / 3.0F), {{3}, {1, 0, 0.5F}}}},
      {"Accuracy",
       "accuracy_param { top_k: 2 ignore_label: 0 }",
       {ranked, {{3}, {0, 2, 1}}},
       {scalar(0.5F)}},
      {"Accuracy", "", {{{2, 2}, {NAN, 0, 5, 5}}, {{2}, {0, 1}}}, {scalar(0.5F)}},
      {"BatchNorm",
       "batch_norm_param { eps: 0 }",
       {two_channels},
       {{{1, 2, 1, 2}, {-1, 1, 1, -1}}}},
      // Means 1 and -1, and variances 3 and 15, each stored twice over.
      {"BatchNorm",
       "batch_norm_param { eps: 1 } blobs { data: [2, -2] } blobs { data: [6, 30] } blobs { data: "
       "2 }",
       {two_channels},
       {{{1, 2, 1, 2}, {0, 0.5F, 1, -0.75F}}},
       Phase::kTest},
      {"Concat",
       "concat_param { axis: 3 }",
       {two_channels, other},
       {{{1, 2, 1, 4}, {1, 2, 5, -1, 3, -4, 0, 2}}}},
      {"Convolution",
       "convolution_param { num_output: 1 kernel_size: 2 } blobs { data: [1, 0, 0, 10] } blobs { "
       "data: 0.5 }",
       {image},
       {{{1, 1, 2, 2}, {51.5F, 62.5F, 84.5F, 95.5F}}}},
      {"Convolution",
       "convolution_param { num_output: 1 kernel_size: 2 dilation: 2 pad: 1 stride: 2 bias_term: "
       "false } blobs { data: [1, 2, 3, 4] }",
       {image},
       {{{1, 1, 2, 2}, {20, 15, 10, 5}}}},
      {"Convolution",
       "convolution_param { num_output: 4 group: 2 kernel_size: 1 bias_term: false } blobs { data: "
       "[1, 2, 10, 20] }",
       {two_channels},
       {{{1, 4, 1, 2}, {1, 2, 2, 4, 30, -40, 60, -80}}}},
      {"Dropout", "", {two_channels}, {two_channels}, Phase::kTest},
      {"DummyData",
       "dummy_data_param { shape { dim: 2 } data_filler { value: 3 } data_filler {} }",
       {},
       {{{2}, {3, 3}}, {{2}, {0, 0}}}},
      {"Eltwise",
       "eltwise_param { coeff: [2, -1] }",
       {two_channels, other},
       {{{1, 2, 1, 2}, {-3, 5, 6, -10}}}},
      {"Eltwise",
       "eltwise_param { operation: PROD }",
       {two_channels, other},
       {{{1, 2, 1, 2}, {5, -2, 0, -8}}}},
      {"Eltwise",
       "eltwise_param { operation: MAX }",
       {two_channels, other},
       {{{1, 2, 1, 2}, {5, 2, 3, 2}}}},
      {"EuclideanLoss", "", {{{2, 2}, {1, 2, 3, 4}}, {{2, 2}, {1, 0, 0, 3}}}, {scalar(14 / 4.0F)}},
      {"InnerProduct",
       "inner_product_param { num_output: 2 } blobs { data: [1, 2, 3, 4] } blobs { data: [5, 6] }",
       {{{1, 2}, {1, 10}}},
       {{{1, 2}, {26, 49}}}},
      {"InnerProduct",
       "inner_product_param { num_output: 2 transpose: true bias_term: false } blobs { data: [1, "
       "2, 3, 4] }",
       {{{1, 2}, {1, 10}}},
       {{{1, 2}, {31, 42}}}},
      {"LRN",
       "lrn_param { local_size: 3 alpha: 3 beta: 1 k: 2 }",
       {{{1, 3, 1, 1}, {1, 2, 3}}},
       {{{1, 3, 1, 1}, {1 / 7.0F, 2 / 16.0F, 3 / 15.0F}}}},
      {"LRN",
       "lrn_param { local_size: 3 alpha: 9 beta: 1 norm_region: WITHIN_CHANNEL }",
       {{{1, 1, 1, 3}, {1, 2, 3}}},
       {{{1, 1, 1, 3}, {1 / 6.0F, 2 / 15.0F, 3 / 14.0F}}}},
      {"Pooling",
       "pooling_param { kernel_size: 2 stride: 2 }",
       {image},
       {{{1, 1, 2, 2}, {5, 6, 8, 9}}, {{1, 1, 2, 2}, {4, 5, 7, 8}}}},
      {"Pooling",
       "pooling_param { kernel_size: 2 stride: 2 round_mode: FLOOR }",
       {image},
       {{{1, 1, 1, 1}, {5}}}},
      {"Pooling",
       "pooling_param { pool: AVE kernel_size: 2 stride: 2 }",
       {image},
       {{{1, 1, 2, 2}, {3, 4.5F, 7.5F, 9}}}},
      {"Pooling",
       "pooling_param { pool: AVE kernel_size: 2 stride: 2 pad: 1 }",
       {image},
       {{{1, 1, 2, 2}, {0.25F, 1.25F, 2.75F, 7}}}},
      {"Pooling",
       "pooling_param { pool: STOCHASTIC global_pooling: true }",
       {image},
       {{{1, 1, 1, 1}, {285 / 45.0F}}},
       Phase::kTest},
      {"ReLU", "", {two_channels}, {{{1, 2, 1, 2}, {1, 2, 3, 0}}}},
      {"ReLU",
       "relu_param { negative_slope: 0.25 }",
       {two_channels},
       {{{1, 2, 1, 2}, {1, 2, 3, -1}}}},
      {"Scale",
       "scale_param { bias_term: true } blobs { data: [2, 3] } blobs { data: [1, -1] }",
       {two_channels},
       {{{1, 2, 1, 2}, {3, 5, 8, -13}}}},
      {"Scale",
       "scale_param { axis: 3 }",
       {two_channels, {{2}, {10, -1}}},
       {{{1, 2, 1, 2}, {10, -2, 30, 4}}}},
      {"Softmax", "", {scores}, {{{1, 2, 2}, {0.25F, 0.5F, 0.75F, 0.5F}}}},
      {"Softmax", "", {{{1, 3}, {1000, 1000, -1000}}}, {{{1, 3}, {0.5F, 0.5F, 0}}}},
      {"SoftmaxWithLoss",
       "",
       {scores, {{2}, {0, 1}}},
       {scalar(1.5F * ln2), {{1, 2, 2}, {0.25F, 0.5F, 0.75F, 0.5F}}}},
      {"SoftmaxWithLoss",
       "loss_param { ignore_label: 1 }",
       {scores, {{2}, {0, 1}}},
       {scalar(2 * ln2)}},
      {"SoftmaxWithLoss",
       "loss_param { ignore_label: 1 normalization: FULL }",
       {scores, {{2}, {0, 1}}},
       {scalar(ln2)}},
      {"SoftmaxWithLoss",
       "loss_param { normalization: BATCH_SIZE }",
       {scores, {{2}, {0, 1}}},
       {scalar(3 * ln2)}},
      {"SoftmaxWithLoss",
       "softmax_loss_param { label_smoothing: 0.5 }",
       {scores, {{2}, {0, 1}}},
       {scalar((0.75F * std::log(4.F) + 0.25F * std::log(4.F / 3) + ln2) / 2)}},
      // Caffe would stop at 87.3365.
      {"SoftmaxWithLoss", "", {{{1, 2}, {0, 500}}, {{1}, {0}}}, {scalar(500)}},
  };
}

// What Caffe 1.0 lacks, and where its layers meet extreme values.
std::vector<Worked> fork_examples() {
  const auto row = [](std::vector<float> values) { return Array{{1, std::ssize(values)}, values}; };
  const auto counting = [](const Shape& shape) {
    Array array{shape, std::vector<float>(shape.count())};
    std::iota(array.values.begin(), array.values.end(), 0.0F);
    return array;
  };
  const Array points = row({-2, -0.5F, 0, 1, 3, 7});
  const Array extremes = row({-200, 200});
  const Array two_channels{{1, 2, 1, 2}, {1, 2, 3, -4}};
  const Array powers{{1, 1, 2, 3}, {1, 2, 4, 8, 16, 32}};
  Array squares = counting({1, 1, 5, 5});
  for (float& value : squares.values) value *= value;
  const std::string affine = " blobs { data: [2, 3] } blobs { data: [1, -1] } ";
  return {
      {"BNLL", "", {extremes}, {row({0, 200})}},
      {"Clip", "clip_param { min: -1 max: 2 }", {points}, {row({-1, -0.5F, 0, 1, 2, 2})}},
      {"Mish",
       "",
       {points},
       {row({-0.2525015F, -0.2207438F, 0, 0.8650984F, 2.986535F, 6.999988F})}},
      {"Mish", "", {extremes}, {row({0, 200})}},
      {"ReLU6", "", {points}, {row({0, 0, 0, 1, 3, 6})}},
      {"ReLU6", "relu6_param { negative_slope: 0.5 }", {points}, {row({-1, -0.25F, 0, 1, 3, 6})}},
      {"Sigmoid", "", {extremes}, {row({0, 1})}},
      {"SigmoidCrossEntropyLoss", "", {extremes, row({1, 1})}, {{{}, {200}}}},
      {"Swish",
       "swish_param { beta: 2 }",
       {points},
       {row({-0.03597242F, -0.1344707F, 0, 0.8807971F, 2.992582F, 6.999994F})}},
      {"ArgMax", "argmax_param { top_k: 3 }", {row({NAN, INFINITY, -1})}, {{{1, 1, 3}, {1, 2, 0}}}},
      {"Axpy",
       "",
       {{{1, 2, 1, 1}, {10, -1}}, two_channels, counting({1, 2, 1, 2})},
       {{{1, 2, 1, 2}, {10, 21, -1, 7}}}},
      // Means 1 and -1, and variances 3 and 15.
      {"BatchNorm",
       "batch_norm_param { eps: 1 scale_bias: true } blobs { data: [2, -2] } blobs { data: [6, 30] "
       "} blobs { data: 2 }" +
           affine,
       {two_channels},
       {{{1, 2, 1, 2}, {1, 2, 2, -3.25F}}},
       Phase::kTest},
      {"BN",
       "bn_param { eps: 1 frozen: true }" + affine +
           "blobs { data: [1, -1] } blobs { data: [3, 15] }",
       {two_channels},
       {{{1, 2, 1, 2}, {1, 2, 2, -3.25F}}}},
      {"BN", "bn_param { eps: 0 }" + affine, {two_channels}, {{{1, 2, 1, 2}, {-1, 3, 2, -4}}}},
      {"BN",
       "bn_param { bn_mode: LEARN }" + affine,
       {two_channels},
       {{{1, 2, 1, 2}, {-1, 3, 2, -4}}},
       Phase::kTest},
      {"BN",
       "bn_param { bn_mode: INFERENCE }" + affine,
       {two_channels},
       {{{1, 2, 1, 2}, {3, 5, 8, -13}}}},
      {"ConvolutionDepthwise",
       "convolution_param { num_output: 2 kernel_size: 1 }" + affine,
       {two_channels},
       {{{1, 2, 1, 2}, {3, 5, 8, -13}}}},
      {"DepthwiseConvolution",
       "convolution_param { num_output: 2 group: 2 kernel_size: 1 }" + affine,
       {two_channels},
       {{{1, 2, 1, 2}, {3, 5, 8, -13}}}},
      {"Dropout",
       "dropout_param { dropout_ratio: 0.75 scale_train: false }",
       {row({4, -8})},
       {row({1, -2})},
       Phase::kTest},
      {"Interp",
       "interp_param { height: 3 width: 4 }",
       {powers},
       {{{1, 1, 3, 4},
         {1, 1.666667F, 2.666667F, 4, 4.5F, 7.5F, 12, 18, 8, 13.33333F, 21.33333F, 32}}}},
      {"Interp",
       "interp_param { zoom_factor: 2 }",
       {two_channels},
       {{{1, 2, 1, 3}, {1, 1.5F, 2, 3, -0.5F, -4}}}},
      {"Interp",
       "interp_param { shrink_factor: 3 }",
       {squares},
       {{{1, 1, 2, 2}, {0, 16, 400, 576}}}},
      {"Interp",
       "interp_param { pad_beg: -1 pad_end: -1 }",
       {squares, counting({1, 1, 2, 5})},
       {{{1, 1, 2, 5}, {36, 42.5F, 49, 56.5F, 64, 256, 272.5F, 289, 306.5F, 324}}}},
      {"Pooling",
       "pooling_param { kernel_size: 2 stride: 2 ceil_mode: false }",
       {powers},
       {{{1, 1, 1, 1}, {16}}}},
      {"Reorg",
       "reorg_param { stride: 2 }",
       {counting({1, 4, 2, 4})},
       {{{1, 16, 1, 2}, {0, 2,  4,  6,  16, 18, 20, 22, 1, 3,  5,  7,  17, 19, 21, 23,
                         8, 10, 12, 14, 24, 26, 28, 30, 9, 11, 13, 15, 25, 27, 29, 31}}}},
      {"Reorg",
       "reorg_param { stride: 2 reverse: true }",
       {counting({1, 4, 1, 2})},
       {{{1, 1, 2, 4}, {0, 2, 1, 3, 4, 6, 5, 7}}}},
      {"ShuffleChannel",
       "shuffle_channel_param { group: 2 }",
       {counting({1, 6, 1, 1})},
       {{{1, 6, 1, 1}, {0, 3, 1, 4, 2, 5}}}},
      {"Upsample",
       "upsample_param { scale: 2 }",
       {two_channels},
       {{{1, 2, 2, 4}, {1, 1, 2, 2, 1, 1, 2, 2, 3, 3, -4, -4, 3, 3, -4, -4}}}},
      {"Upsample",
       "upsample_param { pad_out_w: true }",
       {two_channels, {{1, 2, 1, 2}, {4, 2, 1, 1}}},
       {{{1, 2, 2, 3}, {0, 0, 2, 0, 1, 0, 0, -4, 0, 0, 0, 0}}}},
  };
}

Arrays forward(const Worked& example, bool optimize) {
  LayerCase layer{
      example.type, example.options, {}, static_cast<int>(example.outputs.size()), example.phase};
  for (const Array& input : example.inputs) layer.inputs.push_back(normal(input.shape));
  const auto device = open_test_device(optimize);
  Trial trial(specimen_of(layer, optimize), *device, optimize, 1);
  for (std::size_t i = 0; i < example.inputs.size(); ++i) {
    trial.set("x" + std::to_string(i), example.inputs[i].values);
  }
  return trial.forward();
}

TEST(KnownValues, MatchOnBothPaths) {
  std::vector<Worked> examples = worked_examples();
  for (Worked& example : fork_examples()) examples.push_back(std::move(example));
  for (const Worked& example : examples) {
    Arrays expected;
    for (const Array& output : example.outputs) {
      expected.emplace("y" + std::to_string(expected.size()), output);
    }
    for (const bool optimize : {false, true}) {
      EXPECT_TRUE(within(compare(expected, forward(example, optimize)), 2e-6))
          << example.type << " { " << example.options << " }, optimize " << optimize;
    }
  }
}

TEST(KnownValues, BatchNormKeepsDecayedSumsOfTheMeanAndTheUnbiasedVariance) {
  const LayerCase layer{
      "BatchNorm", "batch_norm_param { moving_average_fraction: 0.5 }", {normal({3, 1})}};
  const auto device = open_test_device();
  Trial trial(specimen_of(layer), *device, true, 1);
  trial.set("x0", std::vector<float>{1, 3, 5});
  for (const char* name : {"layer[0]", "layer[1]", "layer[2]"}) trial.set(name, std::vector{0.0F});
  const Arrays after_two_passes = trial.run();
  EXPECT_FLOAT_EQ(after_two_passes.at("layer[0]").values[0], 1.5F * 3);
  EXPECT_FLOAT_EQ(after_two_passes.at("layer[1]").values[0], 1.5F * 4);
  EXPECT_FLOAT_EQ(after_two_passes.at("layer[2]").values[0], 1.5F);
}

TEST(KnownValues, PspnetsBnKeepsMovingAveragesOfTheMeanAndTheBiasedVariance) {
  const LayerCase layer{"BN", "bn_param { momentum: 0.75 }", {normal({2, 1})}};
  const auto device = open_test_device();
  Trial trial(specimen_of(layer), *device, true, 1);
  trial.set("x0", std::vector<float>{12, 20});
  for (const char* name : {"layer[2]", "layer[3]"}) trial.set(name, std::vector{0.0F});
  const Arrays after_two_passes = trial.run();
  EXPECT_FLOAT_EQ(after_two_passes.at("layer[2]").values[0], 0.75F * 4 + 4);
  EXPECT_FLOAT_EQ(after_two_passes.at("layer[3]").values[0], 0.75F * 4 + 4);
}

TEST(KnownValues, BatchNormIsAccurateWhenTheMeanDwarfsTheSpread) {
  Worked example{
      "BatchNorm", "batch_norm_param { eps: 0 }", {{{4, 2, 8, 8}, {}}}, {{{4, 2, 8, 8}, {}}}};
  for (int i = 0; i < 512; ++i) {
    example.outputs[0].values.push_back(i % 2 == 0 ? 1 : -1);
    example.inputs[0].values.push_back(10000 + example.outputs[0].values.back());
  }
  for (const bool optimize : {false, true}) {
    EXPECT_TRUE(within(compare({{"y0", example.outputs[0]}}, forward(example, optimize)), 2e-3));
  }
}

TEST(KnownValues, DropoutKeepsItsShareAndDrawsAgainInEachPass) {
  const TestNet net(R"(
    layer { type: "DummyData" top: "x"
            dummy_data_param { shape { dim: 20000 } data_filler { value: 3 } } }
    layer { type: "Dropout" bottom: "x" top: "x" dropout_param { dropout_ratio: 0.25 } })");
  net->forward();
  const std::vector<float> first = net.read("x");
  const auto kept = std::count(first.begin(), first.end(), 4.0F);
  EXPECT_NEAR(kept, 15000, 250);
  EXPECT_EQ(std::count(first.begin(), first.end(), 0.0F), 20000 - kept);
  net->forward();
  EXPECT_NE(net.read("x"), first);
}

TEST(KnownValues, DropoutWithoutScaleTrainLeavesTheKeptValuesAsTheyAre) {
  const Worked example{"Dropout",
                       "dropout_param { scale_train: false }",
                       {{{400}, std::vector<float>(400, 3)}},
                       {{}}};
  const std::vector<float> y = forward(example, true).at("y0").values;
  const auto kept = std::count(y.begin(), y.end(), 3.0F);
  EXPECT_NEAR(kept, 200, 40);
  EXPECT_EQ(std::count(y.begin(), y.end(), 0.0F), 400 - kept);
}

TEST(KnownValues, StochasticPoolingDrawsInProportion) {
  Worked example{"Pooling",
                 "pooling_param { pool: STOCHASTIC global_pooling: true }",
                 {{{1000, 4, 1, 3}, {}}},
                 {{}}};
  std::vector<float>& x = example.inputs[0].values;
  for (int window = 0; window < 4000; ++window) x.insert(x.end(), {1, 0, 3});
  const std::vector<float> y = forward(example, true).at("y0").values;
  const auto threes = std::count(y.begin(), y.end(), 3.0F);
  EXPECT_NEAR(threes, 3000, 110);
  EXPECT_EQ(std::count(y.begin(), y.end(), 1.0F), 4000 - threes);
}

TEST(LayerOptions, ThatCannotWorkAreRefusedWithTheirPlace) {
  const Draw image = normal({2, 6, 5, 5});
  const auto convolution = [&](const std::string& options) {
    return LayerCase{"Convolution", "convolution_param { " + options + " }", {image}};
  };
  const auto pooling = [&](const std::string& options, int tops = 1) {
    return LayerCase{"Pooling", "pooling_param { " + options + " }", {image}, tops};
  };
  const std::vector<std::pair<LayerCase, std::string>> refusals = {
      {{"Accuracy", "accuracy_param { top_k: 4 }", {normal({2, 3}), normal({2})}}, "best 4 of 3"},
      {{"BatchNorm", "", {normal({})}}, "1 or more axes"},
      {{"Concat", "", {image, normal({2, 6, 5, 4})}}, "2x6x5x5 and 2x6x5x4"},
      {{"Concat", "concat_param { axis: 1 concat_dim: 1 }", {image}}, "both `axis` and"},
      {convolution("kernel_size: 3"), "`num_output` of 1 or more"},
      {convolution("num_output: 4"), "no `kernel_size`"},
      {convolution("num_output: 4 kernel_size: 3 dilation: 3"), "does not fit a 5x5 input"},
      {convolution("num_output: 4 kernel_size: 3 stride: 0"), "`stride` is 0"},
      {convolution("num_output: 4 kernel_size: [1, 1, 1]"), "for 2 spatial axes"},
      {convolution("num_output: 4 kernel_h: 3"), "only one of `kernel_h`"},
      {convolution("num_output: 4 kernel_size: 1 group: 4"), "6 channels into 4 groups"},
      {convolution("num_output: 4 kernel_size: 1 group: 3"), "4 outputs into 3 groups"},
      {convolution("num_output: 4 kernel_size: 1 group: 0"), "into 0 groups"},
      {{"Dropout", "dropout_param { dropout_ratio: 1 }", {image}}, "less than 1"},
      {{"DummyData", "dummy_data_param { shape {} shape {} }", {}, 3}, "3 tops and 2 values"},
      {{"Eltwise", "eltwise_param { coeff: 1 }", {image, image}}, "2 bottoms but 1"},
      {{"EuclideanLoss", "", {normal({2, 3}), normal({3, 2})}}, "2x3 and 3x2"},
      {{"InnerProduct", "inner_product_param { num_output: 1 axis: 4 }", {image}}, "no axis 4"},
      {{"LRN", "lrn_param { local_size: 4 }", {image}}, "is even"},
      {{"LRN", "", {normal({2, 3})}}, "4 axes"},
      {pooling("kernel_size: 7"), "7x7 kernel does not fit"},
      {pooling("kernel_size: 2 pad: 2"), "as large as its kernel"},
      {pooling("kernel_size: 2 global_pooling: true"), "takes no kernel"},
      {pooling("kernel_size: 2 pool: AVE", 2), "only MAX"},
      {{"Scale", "", {image, normal({5})}}, "shape 5 does not match shape 2x6x5x5"},
      {{"Scale", "scale_param { num_axes: 4 }", {image}}, "no 4 axes"},
      {{"SoftmaxWithLoss", "", {image, normal({2})}}, "need 50 labels"},
      {{"ArgMax", "argmax_param { top_k: 7 axis: 1 }", {image}}, "largest 7 of 6"},
      {{"Axpy", "", {image, image, image}}, "2x6x1x1, 2x6x5x5 and 2x6x5x5"},
      {{"BatchReindex", "", {image, normal({2, 1})}}, "exactly one axis"},
      {{"BN", "bn_param { bn_mode: LEARN frozen: true }", {image}}, "mixes the fields"},
      {{"Clip", "", {image}}, "needs a `min`"},
      {{"Clip", "clip_param { min: 1 max: 0 }", {image}}, "at most its `max`"},
      {{"ContrastiveLoss", "", {image, image, normal({3})}}, "with 3 labels"},
      {{"ConvolutionDepthwise", "convolution_param { num_output: 4 kernel_size: 1 }", {image}},
       "4 outputs into 6 groups"},
      {{"Crop", "crop_param { offset: 2 }", {image, normal({2, 6, 3, 4})}},
       "4 of 5 values from offset 2"},
      {{"Crop", "crop_param { offset: [0, 0, 0] }", {image, image}}, "3 values of `offset`"},
      {{"Crop", "", {image, normal({2, 6})}}, "number of axes"},
      {{"Embed", "embed_param { num_output: 3 }", {image}}, "`input_dim`"},
      {{"Exp", "exp_param { base: 0 }", {image}}, "not a positive number"},
      {{"Filter", "", {image, normal({3})}}, "2x6x5x5 by 3 values"},
      {{"Filter", "", {image, image}}, "one value for each sample"},
      {{"Filter", "", {image, normal({2})}, 2}, "2 bottoms and 2 tops"},
      {{"Flatten", "flatten_param { axis: 3 end_axis: 1 }", {image}}, "comes before"},
      {{"HingeLoss", "", {image, normal({3})}}, "need 2 labels"},
      {{"InfogainLoss", "", {normal({2, 3}), normal({2})}}, "no matrix"},
      {{"InfogainLoss", "", {normal({2, 3}), normal({2}), normal({2, 2})}}, "a 3x3 matrix"},
      {{"Interp", "", {image}}, "exactly one way"},
      {{"Interp", "interp_param { height: 3 }", {image}}, "`width` of 1 or more"},
      {{"Interp", "interp_param { shrink_factor: 0 }", {image}}, "`shrink_factor` of 1"},
      {{"Interp", "interp_param { zoom_factor: 2 pad_beg: 1 }", {image}}, "not pad"},
      {{"Interp", "interp_param { zoom_factor: 2 pad_end: -5 }", {image}}, "nothing is left"},
      {{"Log", "log_param { base: 1 }", {image}}, "base 1"},
      {{"LSTM", "", {image, normal({2, 6})}}, "`num_output` of 1 or more"},
      {{"LSTM", "recurrent_param { num_output: 3 }", {image, normal({2})}}, "needs shape 2x6"},
      {{"LSTM", "recurrent_param { num_output: 3 }", {image, normal({2, 6}), image}},
       "first axis of 6"},
      {{"LSTM", "recurrent_param { num_output: 3 expose_hidden: true }", {image, normal({2, 6})}},
       "4 or 5 bottoms and 3 tops"},
      {{"LSTMUnit", "", {normal({1, 2, 3}), normal({1, 2, 3}), normal({1, 2})}, 2}, "1xNx4D"},
      {pooling("kernel_size: 2 ceil_mode: false round_mode: CEIL"), "contradicts"},
      {{"ReLU6", "relu6_param { negative_slope: -1 }", {image}}, "below 0"},
      {{"Reorg", "", {image}}, "`stride` of 1 or more"},
      {{"Reorg", "reorg_param { stride: 2 }", {image}}, "multiple of 4"},
      {{"Reshape", "reshape_param { shape { dim: [7, -1] } }", {image}}, "300 values"},
      {{"Reshape", "reshape_param { shape { dim: [-1, -1] } }", {image}}, "more than one"},
      {{"Reshape", "reshape_param { shape { dim: -2 } }", {image}}, "negative dimension"},
      {{"Reshape", "reshape_param { shape { dim: [0, 0] } axis: 3 }", {image}}, "copies axis 4"},
      {{"Reshape", "reshape_param { axis: 2 num_axes: 3 }", {image}}, "no room"},
      {{"RNN",
        "recurrent_param { num_output: 3 expose_hidden: true }",
        {image, normal({2, 6}), image},
        2},
       "need shape 1x6x3"},
      {{"ShuffleChannel", "shuffle_channel_param { group: 4 }", {image}}, "6 channels into 4"},
      {{"SigmoidCrossEntropyLoss", "", {image, normal({2})}}, "targets of shape 2"},
      {{"Slice", "", {image}, 4}, "6 into 4 equal parts"},
      {{"Slice", "slice_param { slice_point: [1, 2] }", {image}, 2}, "2 tops and 2 of"},
      {{"Slice", "slice_param { slice_point: [4, 2] }", {image}, 3}, "from 4 to 2"},
      {{"Slice", "slice_param { slice_point: 7 }", {image}, 2}, "to 7 in an axis of 6"},
      {{"SPP", "", {image}}, "from 1 to 16"},
      {{"SPP", "spp_param { pyramid_height: 3 }", {image}}, "5 pixels in 4 bins"},
      {{"Tile", "", {image}}, "`tiles` of 1 or more"},
      {{"Upsample", "upsample_param { scale: 0 }", {image}}, "is 0"},
      {{"Upsample", "upsample_param { scale_h: 2 }", {image}}, "only one of"},
      {{"Upsample", "upsample_param { upsample_h: 9 upsample_w: 9 }", {image}}, "needs a mask"},
      {{"Yolov3", "", {image}}, "`Yolov3` is a loss of the MobileNet-YOLO fork"},
      {{"RegionLoss", "", {image}}, "`RegionLoss` is a loss"},
      {{"ROIAlignment", "", {image}}, "`ROIAlignment` is a layer of the AffordanceNet fork"},
      {{"VideoData", "", {image}}, "reader of videos"},
      {{"Python", "", {image}}, "runs no Python"},
  };
  for (const auto& refusal : refusals) {
    EXPECT_TRUE(mentions(error_of([&] { TestNet net(specimen_of(refusal.first).prototxt()); }),
                         {"layer `layer`: ", refusal.second, "--> net.prototxt:", "help: "}));
  }
}

}  // namespace
}  // namespace lungo::test
