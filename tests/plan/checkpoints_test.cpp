// Plans for nets that are too deep to try each activation by itself.
#include <fmt/core.h>

#include "format/prototxt.hpp"
#include "plan/recomputation.hpp"
#include "support/nets.hpp"

namespace lungo::test {
namespace {

// Each blob has 4 x 8 x `side` x `side` values.
std::string deep_net(int units, bool residual, int side) {
  return fmt::format(R"(
    block {{ type: "Unit"
      layer {{ name: "${{name}}" type: "Convolution" bottom: "${{bottom}}" top: "${{name}}/y"
               convolution_param {{ num_output: 8 kernel_size: 1 weight_filler {{ type: "msra" }} }} }}
      layer {{ name: "${{name}}/norm" type: "BatchNorm" bottom: "${{name}}/y" top: "${{name}}/y" }}
      layer {{ type: "Eltwise" bottom: ["${{name}}/y", "${{bottom}}"] top: "${{name}}/y" repeat: {1} }}
      layer {{ type: "ReLU" bottom: "${{name}}/y" top: "${{top}}" }} }}
    layer {{ name: "x" type: "DummyData" top: "x"
             dummy_data_param {{ shape {{ dim: [4, 8, {2}, {2}] }} data_filler {{ type: "gaussian" }} }} }}
    layer {{ name: "unit" type: "Unit" bottom: "x" top: "y" repeat: {0} }}
    layer {{ name: "loss" type: "EuclideanLoss" bottom: "y" bottom: "x" top: "loss" }})",
                     units, static_cast<int>(residual), side);
}

TEST(Checkpoints, ADeepNetHoldsAboutTheRootOfItsActivations) {
  constexpr Index kBlobFloats = Index{4} * 8 * 64 * 64;
  const auto device = open_cpu({});
  for (const bool residual : {false, true}) {
    Model model(*device);
    const Net& net = model.add(PrototxtReader().parse_net(deep_net(900, residual, 64)), kTraining);
    const auto recomputed_share = [&](const Plan& plan) {
      const Work work = work_of(net.graph(), plan);
      return work.recomputed / work.forward;
    };
    EXPECT_GT(net.plan().arena_floats, 1800 * kBlobFloats);

    const Plan smallest = plan_within(net.graph(), *device, 0);
    EXPECT_LT(smallest.arena_floats, 90 * kBlobFloats);
    EXPECT_LE(recomputed_share(smallest), 1);
    EXPECT_LE(plan_within(net.graph(), *device, smallest.arena_floats).arena_floats,
              smallest.arena_floats);

    const Plan mild = plan_within(net.graph(), *device, 1620 * kBlobFloats);
    EXPECT_LE(mild.arena_floats, 1620 * kBlobFloats);
    EXPECT_LT(recomputed_share(mild), 0.12);
  }
}

TEST(Checkpoints, ChangeNoBitOfTheGradients) {
  const auto device = open_test_device();
  const auto gradients_within = [&](Index floats, Index& arena_floats) {
    Model model(*device);
    Net& net = model.add(PrototxtReader().parse_net(deep_net(300, true, 8)), kTraining);
    net.replan(0, floats);
    arena_floats = net.plan().arena_floats;
    model.allocate(1);
    net.forward();
    net.backward();
    return device->to_host(model.weights().gradients(), model.weights().trained_floats());
  };
  Index usual = 0;
  Index smallest = 0;
  EXPECT_TRUE(gradients_within(Net::kAnySize, usual) == gradients_within(0, smallest));
  EXPECT_LT(smallest, usual / 5);
}

}  // namespace
}  // namespace lungo::test
