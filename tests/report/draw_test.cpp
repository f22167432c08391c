// `lungo draw`.
#include "support/training.hpp"

namespace lungo::test {
namespace {

using Strings = std::vector<std::string>;

constexpr const char* kNet = R"(name: "blocks"
block {
  type: "Unit"
  layer { name: "${name}/fc" type: "InnerProduct" bottom: "${bottom}" top: "${top}"
          inner_product_param { num_output: 4 } }
  layer { name: "${name}/relu" type: "ReLU" bottom: "${top}" top: "${top}" }
}
layer { name: "in" type: "Input" top: "x" top: "y" input_param { shape { dim: [2, 4] } } }
layer { name: "first" type: "Unit" bottom: "x" top: "first" }
layer { name: "stage" type: "Unit" bottom: "first" top: "stage" repeat: 3 }
layer { name: "loss" type: "EuclideanLoss" bottom: "stage" bottom: "y" top: "loss"
        include { phase: TRAIN } }
)";

class Draw : public testing::Test {
 protected:
  Draw() { put("net.prototxt", kNet); }
  static std::string dot(const std::string& flags) {
    const Outcome outcome = run_lungo("draw --model=net.prototxt " + flags);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }
  static Strings boxes(const std::string& text) {
    return matches(text, R"re(\nn\d+ \[label="(.*?)")re");
  }
  ScratchFolder scratch;
};

TEST_F(Draw, CollapsesBlocksAndRepeats) {
  const std::string text = dot("--phase=TRAIN");
  EXPECT_EQ(
      boxes(text),
      (Strings{R"(in\nInput\nx: 2x4\ny: 2x4)", R"(first\nUnit, 2 layers\n20 weights\nfirst: 2x4)",
               R"(stage.0 … stage.2\n3 × Unit, 6 layers\n60 weights\nstage: 2x4)",
               R"(loss\nEuclideanLoss\nloss: scalar)"}));
  EXPECT_EQ(
      matches(text, R"((n\d+ -> .*);)"),
      (Strings{R"(n0 -> n1 [label=" x"])", R"(n0 -> n3 [label=" y"])", "n1 -> n2", "n2 -> n3"}));
}

TEST_F(Draw, OpensALevelAtATime) {
  EXPECT_EQ(boxes(dot("")).size(), 3);
  EXPECT_EQ(boxes(dot("--depth=1")).size(), 1 + 2 + 3);
  const std::string open = dot("--depth=9");
  EXPECT_EQ(boxes(open).size(), 1 + 2 + 6);
  EXPECT_EQ(matches(open, "(subgraph)").size(), 1 + 1 + 3);
  EXPECT_EQ(matches(open, R"((\{))").size(), matches(open, R"((\}))").size());
  EXPECT_EQ(run_lungo("draw --model=net.prototxt --depth=-1").status, 2);
}

}  // namespace
}  // namespace lungo::test
