// Activations in bf16. A CPU that has none emulates it.
#include <cmath>

#include "device/gpu.hpp"
#include "format/prototxt.hpp"
#include "support/stand_in.hpp"
#include "verify/self_test.hpp"

namespace lungo::test {
namespace {

using namespace verify;

std::unique_ptr<Backend> open_in_bf16() {
  const DeviceOptions options{.bf16 = true, .emulate_bf16 = true};
  return stand_in_gpu() != nullptr ? open_gpu(0, options) : open_cpu(options);
}

// The last version of each name.
std::string blobs_in_bf16(const Graph& graph) {
  std::string names;
  for (const auto& [name, id] : graph.blobs) {
    if (graph.values[id].type == DataType::kBf16) names += name + " ";
  }
  return names;
}

TEST(Bf16, RoundsToTheNearestAndKeepsWhatIsNotFinite) {
  const auto round = [](float value) {
    Bf16 half{};
    return static_cast<float>(half = value);
  };
  EXPECT_EQ(round(257), 256);
  EXPECT_EQ(round(257.01F), 258);
  EXPECT_EQ(round(-259), -260);
  EXPECT_EQ(round(INFINITY), INFINITY);
  EXPECT_TRUE(std::isnan(round(std::bit_cast<float>(0x7FFFFFFF))));
}

TEST(Bf16, ChangesEachLayersResultsOnlyByRounding) {
  const auto device = open_in_bf16();
  for (const auto& [name, net] : bf16_cases()) {
    SCOPED_TRACE(name);
    Trial rounded(net, *device, true, 2);
    const Graph& graph = rounded.net().graph();
    for (const Node& node : graph.nodes) {
      const Value& top = graph.values[node.outputs[0]];
      EXPECT_EQ(top.type == DataType::kBf16,
                !top.kept && node.type != "ToNHWC" && top.shape[1] % 8 == 0)
          << node.type;
    }
    const Arrays exact = Trial(net, *open_cpu({.optimize = false}), false, 2).run();
    EXPECT_TRUE(within(compare(exact, rounded.run()), tolerance_for(*device)));
  }
}

TEST(Bf16, TakesTheWayOfMatrixUnitsOnAnyCpu) {
  const auto device = open_cpu({.bf16 = true, .emulate_amx = true});
  int in_onednn = 0;
  for (const auto& [name, net] : bf16_cases()) {
    SCOPED_TRACE(name);
    Trial rounded(net, *device, true, 2);
    for (const Node& node : rounded.net().graph().nodes) {
      const char* kernel = node.declaration.kernel;
      if (kernel != nullptr && kernel == std::string("oneDNN") &&
          node.tuning.type == DataType::kBf16)
        ++in_onednn;
    }
    const Arrays exact = Trial(net, *open_cpu({.optimize = false}), false, 2).run();
    EXPECT_TRUE(within(compare(exact, rounded.run()), tolerance_for(*device)));
  }
  EXPECT_GT(in_onednn, 0);
}

TEST(Bf16, LeavesInFloat32WhatIsTiedToAnyOtherLayerOrToTheCaller) {
  const auto device = open_in_bf16();
  const auto blobs = [&](const NetOptions& options, int channels, const std::string& more = "") {
    const auto convolution = [&](const std::string& bottom, const std::string& top) {
      return "layer { type: 'Convolution' bottom: '" + bottom + "' top: '" + top +
             "' convolution_param { kernel_size: 1 num_output: " + std::to_string(channels) +
             " } }";
    };
    const std::string text =
        "layer { type: 'Input' top: 'x' input_param { shape { dim: [2, 8, 4, 4] } } }" +
        convolution("x", "a") + convolution("a", "b") +
        "layer { type: 'Pooling' bottom: 'b' top: 'c' pooling_param { kernel_size: 2 } }" +
        convolution("c", "y") + more;
    return blobs_in_bf16(Model(*device).add(PrototxtReader().parse_net(text), options).graph());
  };
  EXPECT_EQ(blobs({}, 8), "a b c ");
  EXPECT_EQ(blobs({}, 8, "layer { type: 'TanH' bottom: 'c' top: 'z' }"), "a ");
  EXPECT_EQ(blobs({.keep = {"a"}}, 8), "b c ");
  EXPECT_EQ(blobs({.keep_all = true}, 8), "");
  EXPECT_EQ(blobs({}, 6), "");
}

TEST(Bf16, SumsTheGradientsOfOverlappingMaximaAlikeOnAnyNumberOfThreads) {
  const Specimen net{{normal({2, 8, 13, 13})},
                     identity_convolution("x0", "a", 8) +
                         "layer { type: 'Pooling' bottom: 'a' top: 'b' "
                         "pooling_param { kernel_size: 13 pad: 6 } }" +
                         identity_convolution("b", "y", 8)};
  const auto run = [&](int threads) {
    return Trial(net, *open_cpu({.threads = threads, .bf16 = true, .emulate_bf16 = true}), true, 1)
        .run();
  };
  EXPECT_TRUE(within(compare(run(1), run(3)), 0));
}

TEST(Bf16, NearlyHalvesTheArenaOfTheZoo) {
  for (const std::string name : {"resnet50", "mobilenet_v1", "yolov3", "ssd300_vgg16"}) {
    const Params params = PrototxtReader("synthetic=true,batch=16")
                              .read_net(source_path("models/" + name + "/net.prototxt"));
    const auto arena = [&](const DeviceOptions& options) {
      return Model(*open_cpu(options)).add(params, kTraining).plan().arena_floats;
    };
    EXPECT_LT(arena({.bf16 = true, .emulate_bf16 = true}), arena({}) * 7 / 10) << name;
  }
}

TEST(Bf16, RoundsAnInnerProductOnlyWithManyRows) {
  const auto device = open_cpu({.bf16 = true, .emulate_bf16 = true});
  for (const Index rows : {5, 131}) {
    for (const std::string options : {"", "bias_term: false", "transpose: true"}) {
      SCOPED_TRACE(std::to_string(rows) + " rows, " + options);
      const Specimen net{{normal({rows, 7, 5})},
                         "layer { name: 'ip' type: 'InnerProduct' bottom: 'x0' top: 'y' "
                         "inner_product_param { num_output: 19 " +
                             options + " } }"};
      const Difference difference =
          compare(Trial(net, *open_cpu({}), true, 1).run(), Trial(net, *device, true, 1).run());
      EXPECT_TRUE(within(difference, 2e-2));
      EXPECT_EQ(difference.error > 1e-4, rows == 131 && options != "transpose: true");
    }
  }
}

}  // namespace
}  // namespace lungo::test
