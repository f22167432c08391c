// Every case of src/verify, and the checks themselves.
#include <cmath>
#include <set>

#include "layer/registry.hpp"
#include "support/nets.hpp"
#include "verify/gradient_check.hpp"

namespace lungo::verify {

void PrintTo(const LayerCase& layer, std::ostream* out) {  // NOLINT: GoogleTest's name for it.
  *out << layer.name;
}

}  // namespace lungo::verify

namespace lungo::test {
namespace {

using namespace verify;

class EveryCase : public testing::TestWithParam<LayerCase> {};

TEST_P(EveryCase, AgreesWithFiniteDifferences) {
  const std::set<std::string> without_gradients = {
      "Accuracy", "ArgMax",    "DetectionEvaluate", "DetectionOutput",      "DummyData",
      "PriorBox", "Threshold", "YoloOutput",        "Yolov3DetectionOutput"};
  const std::set<std::string> of_regions = {"Anchors",   "AnchorTargets",   "MaskTargets",
                                            "Proposal",  "RegionProposals", "ROIDetections",
                                            "ROITargets"};
  const Difference difference = check_gradients(GetParam(), *open_test_device(false));
  if (without_gradients.contains(GetParam().type()) || of_regions.contains(GetParam().type())) {
    EXPECT_EQ(difference.compared, 0);
  } else {
    EXPECT_TRUE(within(difference, kGradientTolerance));
  }
}

TEST_P(EveryCase, IsTheSameOptimised) {
  EXPECT_TRUE(within(compare(run_case(GetParam(), *open_test_device(false), false, 2),
                             run_case(GetParam(), *open_test_device(true), true, 2)),
                     2e-5));
}

std::string test_name(const testing::TestParamInfo<LayerCase>& info) {
  std::string name = info.param.name;
  return name.replace(name.find('/'), 1, "_");
}

INSTANTIATE_TEST_SUITE_P(Layers, EveryCase, testing::ValuesIn(layer_cases()), test_name);

TEST(LayerCases, CoverEveryTypeThatComputes) {
  std::set<std::string> covered = {"AnnotatedData", "CocoEvaluate", "Data",  "HDF5Data",
                                   "HDF5Output",    "ImageData",    "Input", "MemoryData",
                                   "Silence",       "WindowData"};
  for (const LayerCase& layer : layer_cases()) covered.insert(layer.type());
  for (const auto& [type, registered] : layer_registry()) {
    EXPECT_TRUE(covered.contains(type) || type.starts_with("Test"))
        << "add a case of " << type << " to src/verify/cases";
  }
}

TEST(LayerCases, RunUnfusedAndWithChannelsLastWhenOptimised) {
  const auto device = open_test_device();
  std::set<std::string> types;
  for (const LayerCase& layer : layer_cases()) {
    const Trial trial(specimen_of(layer, true), *device, true, 1);
    const Node& node = trial.net().graph().nodes.back();
    EXPECT_EQ(node.type, layer.type());
    if (node.layout == Layout::kChannelsLast) types.insert(node.type);
  }
  for (const char* type : {"Axpy",
                           "BatchNorm",
                           "Bias",
                           "BN",
                           "Concat",
                           "Convolution",
                           "ConvolutionDepthwise",
                           "Crop",
                           "Dropout",
                           "Eltwise",
                           "Interp",
                           "Mish",
                           "Normalize",
                           "Pooling",
                           "PReLU",
                           "ReLU",
                           "Scale",
                           "ShuffleChannel",
                           "Slice",
                           "Split",
                           "Upsample"}) {
    EXPECT_TRUE(types.contains(type)) << type;
  }
}

// y = factor * w * x^2, with the fault that `python_param { param_str }` names.
class Faulty : public Layer {
 public:
  explicit Faulty(const LayerSpec& spec)
      : factor_(spec.params.child("power_param").get<float>("scale")),
        fault_(spec.params.child("python_param").get<std::string>("param_str")) {}

  void declare(Declaration& d) const override {
    d.weight({1}, Filler());
    d.output(d.inputs[0]);
  }

  void forward(const Context& c) const override {
    const float w = host(c, c.weights[0])[0];
    std::vector<float> y = host(c, c.inputs[0]);
    for (float& value : y) value *= factor_ * w * value;
    c.device.write(y, c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    const float w = host(c, c.weights[0])[0];
    const std::vector<float> x = host(c, c.inputs[0]);
    const std::vector<float> dy = host(c, c.output_gradients[0]);
    std::vector<float> dx = host(c, c.input_gradients[0]);
    std::vector<float> dw = host(c, c.weight_gradients[0]);
    if (fault_ == "overwrites dw") dw[0] = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (fault_ != "adds to dx") dx[i] = 0;
      dx[i] += dy[i] * factor_ * w * x[i] * (fault_ == "dx is 1% off" ? 2.02F : 2);
      dw[0] += dy[i] * factor_ * x[i] * x[i] * (fault_ == "dw is 1% off" ? 1.01F : 1);
    }
    if (fault_ == "misses the last") dx.back() = 0;
    if (fault_ == "gives NaN") dx[x.size() / 2] = NAN;
    c.device.write(dx, c.input_gradients[0].data);
    c.device.write(dw, c.weight_gradients[0].data);
  }

 private:
  static std::vector<float> host(const Context& c, const Tensor& tensor) {
    return backend(c.device).to_host(tensor.data, tensor.count());
  }

  float factor_;
  std::string fault_;
};

const RegisterLayer<Faulty> kFaulty({.name = "TestFaulty",
                                     .options = {"power_param", "python_param"}});

TEST(GradientCheck, FindsSmallFaultsInGradientsOfAnySize) {
  const auto device = open_test_device(false);
  for (const std::string factor : {"1e-9", "1", "1e6"}) {
    const auto check = [&](const std::string& fault) {
      const std::string options =
          "power_param { scale: " + factor + " } python_param { param_str: '" + fault + "' }";
      return check_gradients({"TestFaulty/", options, {positive({10, 30})}}, *device);
    };
    EXPECT_TRUE(within(check("none"), kGradientTolerance)) << factor;
    for (const std::string fault : {"dx is 1% off", "misses the last", "adds to dx", "gives NaN",
                                    "dw is 1% off", "overwrites dw"}) {
      const Difference found = check(fault);
      EXPECT_GT(found.error, kGradientTolerance) << fault << " at " << factor;
      const bool of_weight = fault.find("dw") != std::string::npos;
      EXPECT_TRUE(mentions(found.where, {of_weight ? "gradient of layer[0]" : "gradient of x0"}));
    }
  }
}

TEST(Comparison, IsRelativeAndNamesTheWorstValue) {
  const Arrays tiny = {{"y", {{4}, {0, 0, 0, 2e-20F}}}};
  EXPECT_EQ(compare(tiny, tiny).error, 0);
  EXPECT_NEAR(compare(tiny, {{"y", {{4}, {0, 0, 0, 3e-20F}}}}).error, 0.5, 1e-6);

  const Arrays off = {{"y", {{4}, {0, 1e-21F, 0, 2e-20F}}}};
  EXPECT_NEAR(compare(tiny, off).error, 0.1, 1e-6);
  EXPECT_EQ(compare(tiny, off).where, "y, value 1: 1e-21 instead of 0");
  EXPECT_NEAR(compare(tiny, off, 1e-18).error, 1e-3, 1e-6);
}

TEST(Comparison, RefusesWhatCannotBeCompared) {
  const Arrays zeros = {{"y", {{2}, {0, 0}}}};
  const Arrays nan = {{"y", {{2}, {NAN, 0}}}};
  const Arrays reshaped = {{"y", {{1, 2}, {0, 0}}}};
  const Arrays nearly = {{"y", {{2}, {0, 1e-30F}}}};
  for (const Arrays& other : {nan, reshaped, nearly, Arrays{}}) {
    EXPECT_EQ(compare(zeros, other).error, INFINITY);
  }
  EXPECT_EQ(compare(nan, nan).error, INFINITY);
  EXPECT_EQ(compare({}, zeros).error, INFINITY);
}

}  // namespace
}  // namespace lungo::test
