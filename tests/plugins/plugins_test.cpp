// Plugins, as their authors and users meet them.
#include <dlfcn.h>

#include <nlohmann/json.hpp>

#include "data/fixtures.hpp"
#include "format/prototxt.hpp"
#include "format/stored_files.hpp"
#include "support/stand_in.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

std::string sink_net(const std::string& options, const std::string& first_line = "") {
  return put("nets/net.prototxt",
             first_line +
                 "\nlayer { name: 'x' type: 'Input' top: 'x' input_param { shape { dim: 1 } } }\n"
                 "layer { name: 'sink' type: 'Sink' bottom: 'x' sink_param { " +
                 options + " } }\n");
}

Outcome check_with(const std::string& variables, const std::string& flags) {
  return run_shell(variables + " '" + build_path("bin/lungo") +
                   "' check --model=nets/net.prototxt " + flags);
}

class Plugins : public testing::Test {
 protected:
  void SetUp() override { put("nets/libsink.so", contents(build_path("lib/libfaulty_plugin.so"))); }

 private:
  ScratchFolder scratch_;
};

TEST_F(Plugins, LoadByFlagAndByVariable) {
  sink_net("way: DOWN filler { type: 'xavier' }");
  EXPECT_TRUE(mentions(check_with("", "").err, {"net.prototxt:3", "sink_param", "--plugin"}));
  EXPECT_EQ(check_with("", "--plugin=nets/libsink.so").status, 0);
  EXPECT_EQ(check_with("LUNGO_PLUGIN_PATH=:nets", "").status, 0);
  EXPECT_EQ(check_with("LUNGO_PLUGIN_PATH=nets", "--plugin=sink --plugin=./nets/libsink.so").status,
            0);
  EXPECT_TRUE(mentions(run_lungo("expand nets/net.prototxt --plugin=nets/libsink.so").out,
                       {"sink_param {", "way: DOWN"}));
}

TEST_F(Plugins, InAFileAreOnlyThoseThatTheUserAllows) {
  for (const std::string name : {"./libsink.so", "libsink.so", "sink"}) {
    sink_net("", "plugin: '" + name + "'");
    EXPECT_TRUE(mentions(check_with("", "").err, {"net.prototxt:1", "not allowed", "--plugin="}));
    EXPECT_EQ(check_with("", "--plugin=nets/libsink.so").status, 0) << name;
    EXPECT_EQ(check_with("LUNGO_PLUGIN_PATH=nets", "").status, 0) << name;
  }
  put("libsink.so", contents("nets/libsink.so"));
  for (const char* name : {"./libsink.so", "nets/../libsink.so"}) {
    sink_net("", std::string("plugin: '") + name + "'");
    EXPECT_TRUE(mentions(check_with("LUNGO_PLUGIN_PATH=nets", "").err, {"not allowed"}));
  }
}

TEST_F(Plugins, AreNotOpenedByAnyKindOfFile) {
  const std::string line = "plugin: 'nets/libsink.so'";
  put("imported.prototxt", line);
  for (const std::string& text : {line, "base_lr: 1 " + line, "net_param { " + line + " }",
                                  std::string("import: 'imported.prototxt'")}) {
    const std::string path = put("stranger.prototxt", text);
    EXPECT_TRUE(mentions(error_of([&] { PrototxtReader().read_net_or_solver(path); }),
                         {"`--plugin=nets/libsink.so`"}));
    EXPECT_EQ(dlopen("nets/libsink.so", RTLD_NOW | RTLD_NOLOAD), nullptr);
  }
}

TEST_F(Plugins, WithBareNamesNeverComeFromTheWorkingDirectory) {
  put("libsink.so", "This would not load.");
  sink_net("", "plugin: 'libsink.so'");
  EXPECT_EQ(check_with("LUNGO_PLUGIN_PATH=:nets", "--plugin=libsink.so").status, 0);
  EXPECT_TRUE(mentions(check_with("", "--plugin=libsink.so").err, {"`./libsink.so`"}));
}

TEST_F(Plugins, GetTheDiagnosticsOfBuiltInLayers) {
  sink_net("wya: UP\n way: DWON");
  const auto fault = [] { return check_with("", "--plugin=nets/libsink.so").err; };
  EXPECT_TRUE(mentions(fault(), {"net.prototxt:3", "did you mean `way`?", "net.prototxt:4",
                                 "did you mean `DOWN`?"}));
  put("nets/net.prototxt", "layer { type: 'Unheard' }");
  EXPECT_TRUE(mentions(fault(), {"no layer type `Unheard`", "libsink.so"}));
}

TEST_F(Plugins, AreRefusedWithTheReason) {
  sink_net("");
  for (const auto& [fault, reason] : {std::pair{"version", "built for Lungo 0.0.1"},
                                      {"name", "`ReLU` is built into Lungo"},
                                      {"field", "have a field `relu_param` already"},
                                      {"syntax", "the schema of `a_param` is faulty"},
                                      {"type", "flot"}}) {
    const Outcome outcome = check_with(std::string("FAULT=") + fault, "--plugin=nets/libsink.so");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(mentions(outcome.err, {"libsink.so", reason}));
  }
  put("libcopy.so", contents("nets/libsink.so"));
  EXPECT_TRUE(mentions(check_with("", "--plugin=./libcopy.so,nets/libsink.so").err,
                       {"`Sink` is in", "libcopy.so` already"}));
  EXPECT_TRUE(mentions(check_with("", "--plugin=nets/net.prototxt").err, {"cannot load plugin"}));
  EXPECT_TRUE(
      mentions(check_with("", "--plugin=nets/libsnk.so").err, {"did you mean `libsink.so`?"}));
}

TEST_F(Plugins, MayUseTheNamesOfLungosOwnMessages) {
  const Outcome outcome = run_shell("FAULT='none but a familiar name' '" + build_path("bin/lungo") +
                                    "' layers Resize --plugin=nets/libsink.so");
  EXPECT_TRUE(mentions(outcome.out, {"| `engine` | MINE |"})) << outcome.err;
}

Outcome run_with_softsign(const std::string& arguments, const std::string& fault = "") {
  return run_shell("FAULT='" + fault + "' '" + build_path("bin/lungo") + "' " + arguments +
                   " --plugin='" + build_path("lib/libsoftsign_plugin.so") + "'");
}

TEST_F(Plugins, ShowTheMeaningsOfTheirOptions) {
  EXPECT_TRUE(
      mentions(run_with_softsign("layers Softsign").out,
               {"It exports to ONNX.", "| `gain` | float | 1 | What large values tend to. |"}));
}

TEST_F(Plugins, HaveTheirCasesRunByTheSelfTest) {
  const Outcome right = run_with_softsign("selftest --only=Softsign --json");
  ASSERT_EQ(right.status, 0) << right.err;
  EXPECT_EQ(nlohmann::json::parse(right.out)["subjects"]["Softsign"]["checks"], 4);

  const Outcome wrong = run_with_softsign("selftest --only=Softsign", "gradient");
  EXPECT_EQ(wrong.status, 1);
  EXPECT_TRUE(mentions(wrong.err, {"check `Softsign/gain` fails: gradient of x0"}));
  EXPECT_EQ(wrong.err.find("Softsign/plain"), std::string::npos);
  EXPECT_TRUE(mentions(run_with_softsign("selftest --only=Softsign", "no gradient").err,
                       {"no input or weight has a gradient"}));
  for (const char* unkept : {"gaps", "adding", "epilogue"}) {
    EXPECT_TRUE(mentions(run_with_softsign("selftest --only=Softsign", unkept).err,
                         {"`Softsign/plain, among other layers` fails"}))
        << unkept;
  }
}

// tests/python/test_export_layers.py runs such a file.
TEST_F(Plugins, GiveTheirOnnxForm) {
  put("net.prototxt",
      "layer { name: 'x' type: 'Input' top: 'x' input_param { shape { dim: [2, 3] } } }\n"
      "layer { name: 'soft' type: 'Softsign' bottom: 'x' top: 'y' softsign_param { gain: 3 } }\n"
      "layer { name: 'bias' type: 'Bias' bottom: 'y' top: 'z' }");
  write_weights("net.caffemodel", {"", {{"bias", "Bias", {{{3}, {1, 2, 3}}}}}});
  const std::string verb = "export --model=net.prototxt --weights=net.caffemodel --out=net.onnx";
  EXPECT_TRUE(
      mentions(run_with_softsign(verb, "onnx").err, {"net.prototxt:2", "does not give every top"}));
  const Outcome outcome = run_with_softsign(verb);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(mentions(contents("net.onnx"), {"soft/Softsign", "soft/Mul"}));
}

// tests/plugins/build_example.cmake has installed Lungo, and built the example against that.
TEST_F(Plugins, TheExampleTrainsUnderAnInstalledLungo) {
  const std::string plugin = build_path("example/plugin/libfocal_loss.so");
  if (run_shell("test -e '" + plugin + "'").status != 0) {
    ASSERT_EQ(std::getenv("LUNGO_REQUIRE_EXAMPLE"), nullptr);
    GTEST_SKIP() << "ctest builds the example plugin that this test needs";
  }
  const std::string gpu = stand_in_gpu() != nullptr ? " 0" : "";
  const Outcome gradients =
      run_shell("'" + build_path("example/plugin/check_gradients") + "'" + gpu);
  EXPECT_EQ(gradients.status, 0) << gradients.out << gradients.err;

  write_datums("train_lmdb", {raw_datum(noise(4, 4, 1, 1), 0), raw_datum(noise(4, 4, 1, 2), 1),
                              raw_datum(noise(4, 4, 1, 3), 2)});
  const Outcome outcome = run_shell(
      "'" + build_path("example/installed/bin/lungo") + "' " +
      on_test_device("train", "--json --set=classes=3,max_iter=100,random_seed=1 --plugin='" +
                                  plugin + "' --solver='" +
                                  source_path("examples/plugin/solver.prototxt") + "'"));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_GT(numbers(outcome.err, R"(Iteration 0 .*loss = (\S+))").at(0), 0.3);
  EXPECT_LT(nlohmann::json::parse(outcome.out)["loss"], 0.02);

  const std::string source = contents(source_path("examples/plugin/focal_loss.cpp"));
  EXPECT_LT(std::count(source.begin(), source.end(), '\n'), 80);
}

}  // namespace
}  // namespace lungo::test
