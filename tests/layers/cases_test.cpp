// Every layer's cases, and the checks themselves.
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
  const Difference difference = check_gradients(GetParam(), *open_test_device(false));
  if (layer_registry().at(GetParam().type()).type.has_gradient) {
    EXPECT_TRUE(within(difference, kGradientTolerance));
  } else {
    EXPECT_EQ(difference.compared, 0) << "its type says that it has no gradient";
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
  for (const std::string& type : covered)
    EXPECT_FALSE(layer_registry().at(type).type.has_gradient) << type;
  for (const LayerCase& layer : layer_cases()) covered.insert(layer.type());
  for (const auto& [type, registered] : layer_registry()) {
    EXPECT_TRUE(covered.contains(type) || type.starts_with("Test"))
        << "give " << type << " `cases` in its file";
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

// Which gradient of which type a Skewed layer multiplies, and by what.
struct Skew {
  std::string type;
  bool of_weight = false;
  std::size_t index = 0;
  float factor = 1;
};
Skew skew;

// Any layer, with one gradient made wrong after its own backward pass.
class Skewed : public Layer {
 public:
  explicit Skewed(const LayerSpec& spec) : inner_(layer_registry().at(skew.type).create(spec)) {}

  void declare(Declaration& d) const override { inner_->declare(d); }
  void reserve(Reservation& r) const override { inner_->reserve(r); }
  void forward(const Context& c) const override { inner_->forward(c); }
  std::unique_ptr<State> make_state(Device& device, const Seeds& seeds) const override {
    return inner_->make_state(device, seeds);
  }

  void backward(const Context& c) const override {
    inner_->backward(c);
    const Tensor& gradient = (skew.of_weight ? c.weight_gradients : c.input_gradients)[skew.index];
    std::vector<float> values = backend(c.device).to_host(gradient.data, gradient.count());
    for (float& value : values) value *= skew.factor;
    c.device.write(values, gradient.data);
  }

 private:
  std::unique_ptr<Layer> inner_;
};

LayerType skewed_type() {
  LayerType type{.name = "TestSkewed", .inputs = {0, Arity::kAny}, .outputs = {0, Arity::kAny}};
  for (const auto& entry : layer_registry()) {
    const std::vector<std::string>& options = entry.second.type.options;
    type.options.insert(type.options.end(), options.begin(), options.end());
  }
  return type;
}

const RegisterLayer<Skewed> kSkewed(skewed_type());

// Every gradient of every case, unless it is all zeros: no factor makes that one wrong.
TEST(GradientCheck, FindsAWrongGradientOfEveryInputAndWeightOfEveryType) {
  const auto device = open_test_device(false);
  std::map<std::string, std::map<std::string, bool>> caught;  // By type, and by gradient.
  for (LayerCase layer : layer_cases()) {
    const std::string type = layer.type();
    SCOPED_TRACE(layer.name);
    const Arrays right = run_case(layer, *device, false, GradientCheck{}.seed);
    layer.name = "TestSkewed/";
    for (const auto& [name, array] : right) {
      if (!name.starts_with("gradient of ")) continue;
      bool& is_caught = caught[type][name];
      if (root_mean_square(array.values) == 0) continue;
      is_caught = true;
      for (const float factor : {1.01F, 0.F}) {
        skew = {type, name.ends_with(']'),
                std::stoul(name.substr(name.find_first_of("0123456789"))), factor};
        const Difference found = check_gradients(layer, *device);
        EXPECT_GT(found.error, kGradientTolerance) << name << " times " << factor;
        EXPECT_TRUE(mentions(found.where, {name}));
      }
    }
  }
  for (const auto& [type, registered] : layer_registry()) {
    if (type.starts_with("Test")) continue;
    EXPECT_EQ(caught.contains(type), registered.type.has_gradient) << type;
    for (const auto& [name, is_caught] : caught[type])
      EXPECT_TRUE(is_caught) << "the " << name << " is zero in every case of " << type;
  }
}

TEST(GradientCheck, FailsIfItComparesNothingOfATypeThatHasAGradient) {
  const auto device = open_test_device(false);
  const std::string embed = "embed_param { input_dim: 3 num_output: 2 bias_term: false } ";
  EXPECT_EQ(
      check_gradients({"Embed/", embed + "param { lr_mult: 0 }", {labels({4}, 3)}}, *device).error,
      INFINITY);
  EXPECT_EQ(check_gradients({"Threshold/", "", {normal({4})}}, *device).error, 0);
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
