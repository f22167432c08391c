// Nets whose weights never change keep what they have made of them.
#include "format/prototxt.hpp"
#include "predict/net_runner.hpp"
#include "runtime/weight_transfer.hpp"
#include "support/nets.hpp"

namespace lungo::test {
namespace {

using namespace verify;

constexpr const char* kSealedNet = R"(
layer { type: "Input" top: "x" input_param { shape { dim: [1, 16, 20, 20] } } }
layer { name: "a" type: "Convolution" bottom: "x" top: "a"
        convolution_param { num_output: 32 kernel_size: 3 pad: 1 weight_filler { type: "msra" }
                            bias_filler { type: "gaussian" } } }
layer { name: "scale" type: "Scale" bottom: "a" top: "a"
        scale_param { filler { type: "gaussian" } bias_term: true bias_filler { value: 0.5 } } }
layer { type: "ReLU" bottom: "a" top: "a" }
layer { name: "branch" type: "Convolution" bottom: "a" top: "branch"
        convolution_param { num_output: 32 kernel_size: 1 weight_filler { type: "msra" } } }
layer { type: "Eltwise" bottom: ["a", "branch"] top: "sum" }
layer { name: "twig" type: "Convolution" bottom: "x" top: "twig"
        convolution_param { num_output: 32 kernel_size: 1 weight_filler { type: "msra" } } }
layer { type: "Eltwise" bottom: ["sum", "twig"] top: "total" }
layer { name: "b" type: "Convolution" bottom: "total" top: "b"
        convolution_param { num_output: 32 group: 32 kernel_size: 3 weight_filler { type: "msra" } } }
layer { name: "c" type: "Convolution" bottom: "b" top: "c"
        convolution_param { num_output: 24 group: 2 kernel_size: 1 weight_filler { type: "msra" } } }
layer { name: "d" type: "Convolution" bottom: "c" top: "y"
        convolution_param { num_output: 19 kernel_size: 1 weight_filler { type: "msra" } } })";

TEST(Sealed, NetsGiveWhatThePlainPathDoesInEveryPassAndAtEverySize) {
  const ScratchFolder scratch;
  const Params net = PrototxtReader().parse_net(kSealedNet);
  const auto plain = open_cpu({.optimize = false});
  Model model(*plain);
  model.add(net, {.optimize = false});
  model.allocate(1);
  write_weights("net.caffemodel", collect_weights(model));

  for (const bool on_amx : {false, true}) {
    const auto device = on_amx ? open_cpu({.bf16 = true, .emulate_amx = true}) : open_test_device();
    NetRunner runner(net, {}, {"net.caffemodel"}, *device);
    int pass = 0;
    for (const Index side : {20, 20, 9, 20, 13, 9, 9}) {
      const Shape shape{1, 16, side, 20};
      const std::map<std::string, Array> inputs = {
          {"x", {shape, normal(shape).values(Random(++pass))}}};
      const Blobs expected =
          NetRunner(net, {.optimize = false}, {"net.caffemodel"}, *plain).run(inputs);
      EXPECT_TRUE(within(compare({expected[0]}, {runner.run(inputs)[0]}), on_amx ? 6e-2 : 1e-2))
          << "pass " << pass;
    }
  }
}

TEST(Sealed, ACopyRunsOnTheSameWeightsAndOutlivesItsLender) {
  const ScratchFolder scratch;
  const Params net = PrototxtReader().parse_net(kSealedNet);
  const auto cpu = open_cpu({});
  Model model(*cpu);
  model.add(net, {});
  model.allocate(1);
  write_weights("net.caffemodel", collect_weights(model));
  const Shape shape{1, 16, 9, 9};
  const std::map<std::string, Array> inputs = {{"x", {shape, normal(shape).values(Random(1))}}};

  std::optional<NetRunner> lender(std::in_place, net, NetOptions(),
                                  std::vector<std::string>{"net.caffemodel"}, *cpu);
  const Blobs expected = lender->run(inputs);
  put("net.caffemodel", "no longer needed");
  NetRunner copy(lender->lend(), *cpu);
  lender.reset();
  EXPECT_EQ(copy.run(inputs)[0].second.values, expected[0].second.values);
}

TEST(Sealed, OnlyTheyPlanRoomForWhatIsPrepared) {
  const auto cpu = open_cpu({});
  const auto kept_floats = [&](bool seals) {
    return Model(*cpu)
        .add(PrototxtReader().parse_net(kSealedNet), {.seals_weights = seals})
        .plan()
        .kept_floats;
  };
  EXPECT_GT(kept_floats(true), kept_floats(false) + Index{36} * 16 * 32);
}

}  // namespace
}  // namespace lungo::test
