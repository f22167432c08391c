// The flags that glog and gflags give to Caffe's tool.
#include "support/testing.hpp"

namespace lungo::test {
namespace {

class Gflags : public testing::Test {
 protected:
  void SetUp() override {
    put("net.prototxt", "var { a: 1 b: 1 } name: 'a${a}_b${b}'");
    put("warns.prototxt", "input_dim: 1");
  }

  static std::string expanded(const std::string& flags, const std::string& variables = "") {
    const Outcome outcome =
        run_shell(variables + " '" + build_path("bin/lungo") + "' expand " + flags);
    return outcome.out + outcome.err;
  }

  ScratchFolder scratch;
};

TEST_F(Gflags, OfGlogAreTakenAndHeeded) {
  const Outcome taken = run_lungo(
      "expand net.prototxt -v 1 -vmodule=net=2 --stderrthreshold=0 -logbufsecs 0 -logbuflevel -1 "
      "-colorlogtostderr -max_log_size 10 --stop_logging_if_full_disk -sigint_effect stop");
  EXPECT_EQ(taken.status, 0) << taken.err;
  EXPECT_TRUE(run_lungo("expand warns.prototxt").err.starts_with("W"));
  EXPECT_TRUE(run_lungo("expand warns.prototxt -nolog_prefix").err.starts_with("warning"));
  const std::string to_file = "expand warns.prototxt -log_dir logs -noalsologtostderr";
  EXPECT_EQ(run_lungo(to_file).err, "");
  EXPECT_TRUE(mentions(contents("logs/lungo.WARNING"), {"no effect"}));
  EXPECT_TRUE(mentions(run_lungo(to_file + " -stderrthreshold 1").err, {"no effect"}));
}

TEST_F(Gflags, ComeFromFiles) {
  put("outer", "# A comment\r\n\r\n  -model=net.prototxt\r\n--flagfile=inner\r\n");
  put("inner", "other\n--set=a=9\ntools/caf*\nanother\n--set=a=2\n");
  put("second", "--set=b=3");
  EXPECT_TRUE(mentions(expanded("-flagfile outer,second"), {"a2_b3"}));
  EXPECT_TRUE(mentions(expanded("--model=absent --flagfile=outer"), {"a2_b1"}));
  EXPECT_TRUE(mentions(expanded("--flagfile=outer --model=absent"), {"`absent` does not exist"}));

  const auto fault_in = [](const char* text) { return expanded("--flagfile=" + put("bad", text)); };
  EXPECT_TRUE(mentions(fault_in("\n--modle=x"), {"bad:2", "did you mean `model`?"}));
  EXPECT_TRUE(mentions(fault_in("--model\nx"), {"bad:1", "needs a value"}));
  EXPECT_TRUE(mentions(fault_in("model=x"), {"bad:1", "`--model=x`"}));
  EXPECT_TRUE(mentions(fault_in("--flagfile=bad"), {"leads back to itself"}));
}

TEST_F(Gflags, ComeFromTheEnvironmentAndMayBeExcused) {
  EXPECT_TRUE(mentions(
      expanded("--fromenv=model --tryfromenv=set,solver", "FLAGS_model=net.prototxt FLAGS_set=b=4"),
      {"a1_b4"}));
  EXPECT_TRUE(mentions(expanded("net.prototxt --fromenv=set"), {"FLAGS_set"}));
  EXPECT_TRUE(mentions(expanded("net.prototxt --one=1 --notwo --undefok=one,two"), {"a1_b1"}));
  EXPECT_EQ(run_lungo("expand net.prototxt --one=1 --two --undefok=one").status, 2);
}

}  // namespace
}  // namespace lungo::test
