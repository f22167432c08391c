// Every activation as the epilogue of every layer that takes one, and chains that spell one.
#include <regex>

#include "format/prototxt.hpp"
#include "support/net_writer.hpp"
#include "support/nets.hpp"

namespace lungo::test {
namespace {

using namespace verify;

// One for each definition, so that a new one is tested here too.
template <typename... Functions>
std::vector<std::string> activation_types(const std::variant<Functions...>& /*any*/) {
  std::vector<std::string> types = {"ReLU", "ReLU6", "Sigmoid", "Mish"};
  const auto add_if_named = [&]<typename Function>(const Function& /*function*/) {
    if constexpr (requires { Function::kName; }) types.emplace_back(Function::kName);
  };
  (add_if_named(Functions()), ...);
  EXPECT_EQ(types.size() + 1, sizeof...(Functions));
  return types;
}

// Returns the types of the nodes.
std::string expect_as_unfused(const Specimen& specimen) {
  SCOPED_TRACE(specimen.prototxt());
  const auto device = open_test_device();
  Trial fused(specimen, *device, true, 1);
  EXPECT_TRUE(within(
      compare(Trial(specimen, *open_test_device(false), false, 1).run(), fused.run()), 2e-4));
  return node_types(fused.net());
}

TEST(Epilogue, OfAConvolutionABatchNormOrASumIsAnyActivation) {
  const std::vector inputs = {normal({2, 19, 7, 6}), normal({2, 19, 7, 6})};
  for (const std::string& type : activation_types(Activation())) {
    for (const bool trains : {false, true}) {
      const auto expect_fused = [&](const std::string& head, const auto& write) {
        NetWriter net;
        net.add(type, {write(net)});
        const std::string types =
            expect_as_unfused({inputs, net.text(), trains ? Phase::kTrain : Phase::kTest, trains});
        const bool at_output = type.starts_with("ReLU") || type.ends_with("Sigmoid");
        const bool fuses = !trains || at_output || head.starts_with("BatchNorm");
        EXPECT_TRUE(types.ends_with(head + (fuses ? "+" : " ") + type)) << types;
      };
      for (const char* options : {"", "stride: 2", "group: 19"})
        expect_fused("Convolution",
                     [&](NetWriter& net) { return net.convolve("x0", 19, 3, options); });
      expect_fused("Convolution+Eltwise", [](NetWriter& net) {
        return net.add("Eltwise", {net.convolve("x0", 19, 1), "x1"});
      });
      expect_fused("BatchNorm+Scale", [](NetWriter& net) { return net.normalize("x0", 19, 3); });
      expect_fused("BatchNorm+Scale+Eltwise", [](NetWriter& net) {
        return net.add("Eltwise", {"x1", net.normalize("x0", 19, 1)});
      });
      expect_fused("Eltwise", [](NetWriter& net) { return net.add("Eltwise", {"x0", "x1"}); });
    }
  }
}

TEST(Epilogue, TrainsAScaleWhoseInputsNeedNoGradient) {
  for (const char* type : {"ReLU", "SiLU"}) {
    NetWriter net;
    const std::string scaled = net.add("Scale", {net.add("BatchNorm", {"x0"})});
    net.add(type, {net.add("Eltwise", {scaled, "x1"})}, "loss_weight: 1");
    EXPECT_EQ(expect_as_unfused(
                  {{normal({3, 4, 2, 2}), normal({3, 4, 2, 2})}, net.text(), Phase::kTrain, false}),
              std::string("Input Input BatchNorm+Scale+Eltwise+") + type);
  }
}

std::string product(NetWriter& net, const std::string& x, const std::string& gate,
                    const std::string& more = "") {
  return net.add("Eltwise", {x, gate}, "eltwise_param { operation: PROD } " + more);
}

std::string line(NetWriter& net, const std::string& x, float scale, float shift) {
  return net.add("Power", {x}, fmt::format("power_param {{ scale: {} shift: {} }}", scale, shift));
}

// What follows the BatchNorm and its Scale, from the sign that joins it to them.
template <typename Spell>
std::string types_of_spelling(const Spell& spell) {
  NetWriter net;
  spell(net, net.normalize("x0", 8, 1));
  const std::string types = expect_as_unfused({{normal({2, 3, 5, 4})}, net.text()});
  return types.substr(types.find("+Scale") + 6);
}

TEST(Spelling, OfAnActivationIsFused) {
  using Blob = const std::string&;
  EXPECT_EQ(
      types_of_spelling([](NetWriter& net, Blob x) { product(net, x, net.add("Sigmoid", {x})); }),
      "+Sigmoid+Eltwise");
  EXPECT_EQ(types_of_spelling([](NetWriter& net, Blob x) {
              product(net, net.add("TanH", {net.add("BNLL", {x})}), x);
            }),
            "+BNLL+TanH+Eltwise");
  EXPECT_EQ(types_of_spelling([](NetWriter& net, Blob x) {
              line(net, product(net, x, net.add("ReLU6", {line(net, x, 1, 3)})), 1.0F / 6, 0);
            }),
            "+Power+ReLU6+Eltwise+Power");
  EXPECT_EQ(types_of_spelling([](NetWriter& net, Blob x) {
              product(
                  net, x,
                  net.add("Clip", {line(net, x, 1.0F / 6, 0.5F)}, "clip_param { min: 0 max: 1 }"));
            }),
            "+Power+Clip+Eltwise");
}

TEST(Spelling, ThatDiffersInValueGradientOrUseIsLeftAlone) {
  using Blob = const std::string&;
  EXPECT_EQ(types_of_spelling([](NetWriter& net, Blob x) {
              product(net, x, net.add("Sigmoid", {line(net, x, 1.001F, 0)}));
            }),
            " Power Sigmoid Eltwise");
  EXPECT_EQ(types_of_spelling([](NetWriter& net, Blob x) {
              net.add("Clip", {net.add("ReLU", {x})}, "clip_param { min: 0 max: 1e20 }");
            }),
            "+ReLU Clip");
  EXPECT_EQ(types_of_spelling([](NetWriter& net, Blob x) {
              product(net, x, net.add("Sigmoid", {x}), "propagate_down: [true, false]");
            }),
            " Sigmoid Eltwise");
  EXPECT_EQ(types_of_spelling([](NetWriter& net, Blob x) {
              const std::string gate = net.add("Sigmoid", {x});
              product(net, x, gate);
              net.add("TanH", {gate});
            }),
            " Sigmoid Eltwise TanH");
}

TEST(Spelling, LosesNoEpsilon) {
  using Blob = const std::string&;
  for (const char* range : {"min: 1e-7 max: 1", "min: 1.2e-38 max: 1", "min: 0 max: 0.9999999"}) {
    EXPECT_EQ(types_of_spelling([&](NetWriter& net, Blob x) {
                net.add("Clip", {net.add("Sigmoid", {x})},
                        fmt::format("clip_param {{ {} }}", range));
              }),
              "+Sigmoid Clip");
  }
  EXPECT_EQ(
      types_of_spelling([](NetWriter& net, Blob x) { line(net, net.add("ReLU", {x}), 1, 1e-12F); }),
      "+ReLU Power");
}

TEST(Epilogue, KeepsAnInfiniteBiasOrScale) {
  const TestNet net(R"(
    layer { type: "Input" top: ["x", "mask"] input_param { shape { dim: 2 } } }
    layer { type: "Bias" bottom: ["x", "mask"] top: "sum" bias_param { axis: 0 } }
    layer { type: "Scale" bottom: ["x", "mask"] top: "product" scale_param { axis: 0 } })",
                    {});
  net.write("x", {1, 2});
  net.write("mask", {-INFINITY, 3});
  net->forward();
  EXPECT_EQ(net.read("sum"), (std::vector<float>{-INFINITY, 5}));
  EXPECT_EQ(net.read("product"), (std::vector<float>{-INFINITY, 6}));
}

TEST(Epilogue, AResNetWithSiluTakesTheMemoryOfItsReluTwinInEitherType) {
  const std::string relu = to_prototxt(PrototxtReader("synthetic=true,batch=16")
                                           .read_net(source_path("models/resnet18/net.prototxt")));
  const std::string silu = std::regex_replace(relu, std::regex("\"ReLU\""), "\"SiLU\"");
  ASSERT_NE(silu, relu);
  for (const bool bf16 : {false, true}) {
    const auto device = open_cpu({.bf16 = bf16, .emulate_bf16 = bf16});
    const auto arena = [&](const std::string& text) {
      return Model(*device).add(PrototxtReader().parse_net(text), kTraining).plan().arena_floats;
    };
    EXPECT_LE(arena(silu), arena(relu) * 105 / 100) << "bf16: " << bf16;
  }
}

}  // namespace
}  // namespace lungo::test
