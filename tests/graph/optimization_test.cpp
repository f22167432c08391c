// Fusion, layouts and the memory plan.
#include <set>

#include <algorithm>

#include "device/alignment.hpp"
#include "format/prototxt.hpp"
#include "support/nets.hpp"
#include "support/random_net.hpp"

namespace lungo::test {
namespace {

using namespace verify;

constexpr int kRandomNets = 200;

// Some gradients are zero but for rounding, so each array is also allowed a sliver of the largest.
Difference compare_paths(const Arrays& plain, const Arrays& optimised) {
  double largest = 0;
  for (const auto& entry : plain)
    largest = std::max(largest, root_mean_square(entry.second.values));
  return compare(plain, optimised, largest / 10);
}

TEST(Optimization, ChangesNoResultOfRandomNets) {
  constexpr double kTolerance = 5e-4;
  const auto plain = open_test_device(false);
  const auto tuned = open_test_device(true);
  std::set<std::string> differentiated;
  int second_draws = 0;
  for (int seed = 0; seed < kRandomNets; ++seed) {
    const Specimen specimen = random_net(seed);
    const auto difference_for = [&](std::uint64_t draw) {
      Trial optimised(specimen, *tuned, true, draw);
      for (const Node& node : optimised.net().graph().nodes) {
        if (node.runs_backward) differentiated.insert(node.type);
      }
      return compare_paths(Trial(specimen, *plain, false, draw).run(), optimised.run());
    };
    // A value within rounding of a kink may fall either way. A fault shows on other values too.
    Difference difference = difference_for(seed);
    if (difference.error > kTolerance) {
      difference = difference_for(seed + kRandomNets);
      ++second_draws;
    }
    EXPECT_TRUE(within(difference, kTolerance)) << "seed " << seed << ":\n" << specimen.prototxt();
  }
  EXPECT_LE(second_draws, kRandomNets / 50);
  for (const char* type :
       {"Convolution+ReLU", "Convolution+Eltwise", "Convolution+Eltwise+ReLU",
        "Convolution+BatchNorm", "Convolution+BatchNorm+Scale+ReLU",
        "Convolution+BatchNorm+Scale+Eltwise+ReLU", "BatchNorm+ReLU", "BatchNorm+Scale",
        "BatchNorm+Scale+ReLU", "BatchNorm+Eltwise+ReLU", "BatchNorm+Scale+Eltwise",
        "BatchNorm+Scale+Eltwise+ReLU", "ToNCHW", "ToNHWC"}) {
    EXPECT_TRUE(differentiated.contains(type)) << "no net had " << type;
  }
}

TEST(Optimization, MakesABatchNormsOutputAgainForAHeavyConvolution) {
  for (const int outputs : {4, 32}) {
    const Specimen net{{normal({3, 5, 4, 4})},
                       "layer { name: 'in' type: 'Convolution' bottom: 'x0' top: 'y' "
                       "convolution_param { kernel_size: 1 num_output: 6 bias_term: false } }"
                       "layer { name: 'norm' type: 'BatchNorm' bottom: 'y' top: 'y' }"
                       "layer { name: 'relu' type: 'ReLU' bottom: 'y' top: 'y' }"
                       "layer { name: 'conv' type: 'Convolution' bottom: 'y' top: 'z' "
                       "convolution_param { kernel_size: 3 pad: 1 num_output: " +
                           std::to_string(outputs) + " } }"};
    const auto device = open_test_device();
    Trial tuned(net, *device, true, 1);
    EXPECT_EQ(std::ranges::count(tuned.net().plan().steps, Step::Kind::kRepeat, &Step::kind),
              outputs == 32 && !device->is_gpu() ? 1 : 0);
    EXPECT_TRUE(
        within(compare(Trial(net, *open_test_device(false), false, 1).run(), tuned.run()), 1e-4));
  }
}

TEST(Optimization, HasAConvolutionMeasureForItsBatchNormAccuratelyFarFromZero) {
  for (const std::string options :
       {"kernel_size: 3 pad: 1", "kernel_size: 1", "kernel_size: 3 group: 70"}) {
    const Specimen net{{normal({3, 70, 14, 13})},
                       "layer { name: 'conv' type: 'Convolution' bottom: 'x0' top: 'y' "
                       "convolution_param { num_output: 70 " +
                           options +
                           " } }"
                           "layer { name: 'norm' type: 'BatchNorm' bottom: 'y' top: 'y' }"};
    const auto device = open_cpu({});
    Trial tuned(net, *device, true, 1);
    EXPECT_TRUE(tuned.net().graph().nodes.back().tuning.reads_sums);
    const Arrays expected = tuned.forward();
    tuned.set("conv[1]", std::vector<float>(70, 1000));
    EXPECT_TRUE(within(compare(expected, tuned.forward()), 1e-3)) << options;
  }
}

TEST(Optimization, PacksSealedFiltersUnlessALayerNeedsCaffesOrder) {
  const auto convolution = [](const std::string& type, const std::string& top,
                              const std::string& filters, int count) {
    return "layer { name: '" + top + "' type: '" + type + "' bottom: 'x' top: '" + top +
           "' param { name: '" + filters + "' } convolution_param { kernel_size: 3 " +
           "bias_term: false weight_filler { type: 'xavier' } num_output: " +
           std::to_string(count) + " } }";
  };
  const std::string text =
      "layer { type: 'DummyData' top: 'x' dummy_data_param { shape { dim: [1, 64, 9, 9] } "
      "data_filler { type: 'gaussian' } } }" +
      convolution("Convolution", "a", "twice", 64) + convolution("Convolution", "b", "twice", 64) +
      convolution("Convolution", "c", "mixed", 64) +
      convolution("Deconvolution", "d", "mixed", 64) + convolution("Convolution", "e", "odd", 65);
  const TestNet open(text, {});
  const TestNet sealed(text, {.seals_weights = true});
  ASSERT_EQ(sealed.weights().size(), 3);
  EXPECT_EQ(sealed.weights()[0].packed, !sealed->device().is_gpu());
  EXPECT_FALSE(sealed.weights()[1].packed || sealed.weights()[2].packed);
  EXPECT_FALSE(open.weights()[0].packed);
  open->forward();
  sealed->forward();
  for (const char* top : {"a", "b", "c", "d", "e"})
    EXPECT_EQ(sealed.read(top), open.read(top)) << top;
}

TEST(Fusion, TakesWholeChainsButNoBlobThatIsNeeded) {
  const auto types = [](const NetOptions& options, const std::string& more = "") {
    return node_types(TestNet(R"(
      layer { type: "Input" top: "x" input_param { shape { dim: [2, 4, 1, 1] } } }
      layer { type: "Convolution" bottom: "x" top: "conv"
              convolution_param { num_output: 4 kernel_size: 1 } }
      layer { type: "BatchNorm" bottom: "conv" top: "norm" }
      layer { type: "Scale" bottom: "norm" top: "scaled" }
      layer { type: "Eltwise" bottom: ["x", "scaled"] top: "sum" }
      layer { type: "ReLU" bottom: "sum" top: "y" loss_weight: 1 })" +
                                  more,
                              options)
                          .net());
  };
  const std::string unfused = "Input Convolution BatchNorm Scale Eltwise ReLU";
  EXPECT_EQ(types({}), "Input Convolution+BatchNorm+Scale+Eltwise+ReLU");
  EXPECT_EQ(types(kTraining), "Input Convolution BatchNorm+Scale+Eltwise+ReLU");
  EXPECT_EQ(types({.keep = {"conv"}}), "Input Convolution BatchNorm+Scale+Eltwise+ReLU");
  EXPECT_EQ(types({.keep = {"scaled"}}), "Input Convolution+BatchNorm+Scale Eltwise+ReLU");
  EXPECT_EQ(types({}, "layer { type: 'Softmax' bottom: 'sum' top: 'z' }"),
            "Input Convolution+BatchNorm+Scale+Eltwise ReLU Softmax");
  EXPECT_EQ(types({.keep_all = true}), unfused);
  EXPECT_EQ(types({.optimize = false}), unfused);
}

testing::AssertionResult is_sound(const Plan& plan) {
  for (BufferId id = 0; id < std::ssize(plan.buffers); ++id) {
    const Buffer& a = plan.buffers[id];
    if (a.offset != aligned(a.offset) ||
        a.offset + a.floats > (a.kept ? plan.kept_floats : plan.arena_floats)) {
      return testing::AssertionFailure() << "buffer " << id << " is misplaced at " << a.offset;
    }
    for (BufferId earlier = 0; earlier < id; ++earlier) {
      const Buffer& b = plan.buffers[earlier];
      const bool overlap =
          a.kept == b.kept && a.offset < b.offset + b.floats && b.offset < a.offset + a.floats;
      const bool coexist = a.kept || (a.first_step <= b.last_step && b.first_step <= a.last_step);
      const bool handed_over =
          a.continues == earlier && a.offset == b.offset && !a.kept && a.first_step == b.last_step;
      if (overlap && coexist && !handed_over) {
        return testing::AssertionFailure() << "buffers " << earlier << " and " << id << " overlap";
      }
    }
  }
  return testing::AssertionSuccess();
}

TEST(Plan, AlignsEveryBufferAndOverlapsNoneThatLive) {
  const auto device = open_test_device();
  for (int seed = 0; seed < kRandomNets; seed += 4) {
    const Params params = PrototxtReader().parse_net(random_net(seed).prototxt());
    for (const bool optimize : {false, true}) {
      Model model(*device);
      const Net& net = model.add(params, {.backward = true, .optimize = optimize});
      EXPECT_TRUE(is_sound(net.plan())) << "seed " << seed;
    }
  }
}

// A very large plan is placed by another algorithm.
TEST(Plan, ReusesMemoryWhetherBuffersAreFewOrMany) {
  constexpr int kChecked = 400;
  for (const int count : {kChecked, 25000}) {
    Plan plan;
    const Random random(count);
    for (int id = 0; id < count; ++id) {
      const int lifetime = 1 + static_cast<int>(random.fork(0).below(id, 8));
      plan.buffers.push_back({1 + 100 * random.below(id, 4), false, id, id + lifetime});
      if (id % 5 == 1) {
        plan.buffers[id - 1].last_step = id;
        plan.buffers[id].continues = id - 1;
      }
    }
    place_buffers(plan, true);
    EXPECT_LT(plan.arena_floats, 10000) << count;
    plan.buffers.resize(kChecked);
    EXPECT_TRUE(is_sound(plan)) << count;
  }
}

TEST(Optimization, KeepsTheZooChannelsLastFusedAndSmall) {
  const auto device = open_test_device();
  for (const std::string name : {"resnet20", "resnet18", "resnet50", "mobilenet_v1"}) {
    const Params params = PrototxtReader("synthetic=true,batch=16")
                              .read_net(source_path("models/" + name + "/net.prototxt"));
    for (NetOptions options : {kTraining, NetOptions{}}) {
      SCOPED_TRACE(name + (options.backward ? ", training" : ", testing"));
      Model model(*device);
      const Net& net = model.add(params, options);
      for (const Node& node : net.graph().nodes) {
        EXPECT_TRUE(node.type != "Scale" && node.type != "Eltwise" && node.type != "ReLU")
            << node.name;
        EXPECT_TRUE(options.backward || !node.type.starts_with("BatchNorm")) << node.name;
        if (node.type == "ToNCHW" || node.type == "ToNHWC") {
          EXPECT_EQ(net.graph().values[node.inputs[0]].name, "data");
        }
      }
      EXPECT_TRUE(is_sound(net.plan()));

      options.optimize = false;
      const Index plain = Model(*device).add(params, options).plan().arena_floats;
      EXPECT_LT(net.plan().arena_floats * (options.backward ? 3 : 8), plain);
    }
  }
}

}  // namespace
}  // namespace lungo::test
