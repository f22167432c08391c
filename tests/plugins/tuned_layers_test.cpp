// Layers written against the public headers alone, which take part in the passes.
#include "lungo/channels.hpp"
#include "lungo/layer.hpp"
#include "support/net_writer.hpp"
#include "support/nets.hpp"

namespace lungo::test {
namespace {

template <typename T, typename Function>
struct Doubling {
  LUNGO_KERNEL void operator()(ValueIndex i, Index /*channel*/) const { y[i] = function(2 * x[i]); }
  TensorView<T> x;
  Function function;
  TensorView<T> y;
};

// In either type, with gaps, and with the activation after it.
class Double : public Layer {
 public:
  void declare(Declaration& d) const override {
    d.output(d.inputs[0]);
    d.inputs_without_gradient = {0};
    d.layouts = Layouts::kAny;
    d.types = Declaration::Types::kAlike;
    d.takes_gaps = true;
    d.takes_epilogue_from = Epilogue::Stage::kActivate;
  }

  void forward(const Context& c) const override {
    const Tensor& x = c.inputs[0];
    with_views(x.type, [&]<typename T>(ViewAs<T> as) {
      const auto write = [&]<typename Function>(const Function& function) {
        for_each_value(c.device, ChannelView::of(x.shape, c.layout),
                       Doubling<T, Function>{as(x), function, as(c.outputs[0])});
      };
      std::visit(write, c.tuning.epilogue.activation);
    });
  }
};

// It declares nothing, so it must get what a plugin of 0.1 expects.
class Copy : public Layer {
 public:
  void declare(Declaration& d) const override {
    d.output(d.inputs[0]);
    d.inputs_without_gradient = {0};
  }

  void forward(const Context& c) const override {
    for (const Tensor& tensor : {c.inputs[0], c.outputs[0]}) {
      EXPECT_TRUE(tensor.type == DataType::kFloat32 && tensor.layout == Layout::kPlanar &&
                  tensor.gap == 0);
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(tensor.data) % 256, 0);
    }
    c.device.copy(c.inputs[0].data, c.outputs[0].data, c.inputs[0].count());
  }
};

// Fusing it would lose its weight.
class Weighted : public Copy {
 public:
  void declare(Declaration& d) const override {
    Copy::declare(d);
    d.weight({1}, Filler());
    d.formula = [](std::span<const float> x) { return x[0]; };
  }
};

void try_between_a_split_and_a_join(const std::string& type, bool is_tuned) {
  NetWriter net;
  const NetWriter::Blobs halves = net.add("Slice", {net.convolve("x0", 16, 1)}, "", 2);
  const std::string worked = net.add("GELU", {net.add(type, {halves[1]})});
  net.convolve(net.add("Concat", {halves[0], halves[1], worked}), 3, 1);
  const verify::Specimen specimen{{verify::normal({2, 3, 5, 4})}, net.text(), Phase::kTest, false};

  const auto device = open_cpu({.bf16 = true, .emulate_bf16 = true});
  verify::Trial tuned(specimen, *device, true, 1);
  EXPECT_TRUE(within(
      verify::compare(verify::Trial(specimen, *open_cpu({.optimize = false}), false, 1).forward(),
                      tuned.forward()),
      0.05));
  const std::vector<Node>& nodes = tuned.net().graph().nodes;
  const auto node = std::ranges::find(nodes, is_tuned ? type + "+GELU" : type, &Node::type);
  ASSERT_NE(node, nodes.end());
  EXPECT_EQ(node->tuning.type, is_tuned ? DataType::kBf16 : DataType::kFloat32);
  const Plan& plan = tuned.net().plan();
  EXPECT_EQ(plan.buffers[plan.values[node->outputs[0]]].gap, is_tuned ? 16 : 0);
}

// In a process of its own, since the registry keeps what it is given.
TEST(PluginLayersDeathTest, GetWhatTheyDeclareAndNothingElse) {
  const auto try_both = [] {
    const RegisterLayer<Double> tuned({.name = "Double"});
    const RegisterLayer<Copy> plain({.name = "Copy"});
    try_between_a_split_and_a_join("Double", true);
    try_between_a_split_and_a_join("Copy", false);
    const RegisterLayer<Weighted> wrong({.name = "Weighted"});
    EXPECT_THROW(try_between_a_split_and_a_join("Weighted", false), Error);
    std::_Exit(testing::Test::HasFailure() ? 1 : 0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(try_both(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace lungo::test
