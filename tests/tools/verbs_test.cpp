// The command line, the verbs that build a net, and the zoo.
#include <cmath>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "support/training.hpp"

namespace lungo::test {
namespace {

using Json = nlohmann::json;
using Strings = std::vector<std::string>;

class Verbs : public testing::Test {
 protected:
  Verbs() { put_small_job("test_iter: 3"); }

  static Json json_of(const std::string& verb, const std::string& flags) {
    const Outcome outcome = run_lungo(on_test_device(verb, flags + " --json"));
    if (outcome.status != 0) throw std::runtime_error(outcome.err);
    return Json::parse(outcome.out);
  }

  static std::vector<double> scores_in(const Json& result) {
    return {result.at("outputs").at("accuracy"), result.at("outputs").at("loss")};
  }

  static std::vector<double> score(const std::string& flags) {
    return scores_in(
        json_of("test", "--model=net.prototxt --weights=run_iter_12.caffemodel " + flags));
  }

  ScratchFolder scratch;
};

TEST_F(Verbs, EachExplainsItsOwnFlags) {
  const Outcome general = run_lungo("--help");
  EXPECT_EQ(general.status, 0);
  const Strings verbs = matches(general.out, R"(\n  (\w+) )");
  EXPECT_TRUE(mentions(general.out, {"  check ", "  test ", "  time ", "  train "}));
  for (const std::string& verb : verbs) {
    const Outcome help = run_lungo(verb + " --help");
    EXPECT_EQ(help.status, 0);
    EXPECT_TRUE(mentions(help.out, {"Usage: lungo " + verb, "Example: lungo " + verb}));
    EXPECT_EQ(help.out.find("--snapshot") != std::string::npos, verb == "train");
    EXPECT_EQ(matches(help.out, R"(^([A-Z][a-z]+s\b.*\.)\n)").size(), 1) << verb;
    EXPECT_EQ(run_lungo("help " + verb).out, help.out);
  }
}

TEST_F(Verbs, ExitWithTwoForBadUsageAndOneForBadInput) {
  struct Case {
    const char* arguments;
    int status;
    const char* message;
  };
  run_shell("mkdir empty");
  const std::vector<Case> cases = {
      {"", 2, "Usage: lungo VERB"},
      {"trian", 2, "`train`"},
      {"train", 2, "`--solver` is missing"},
      {"train --solver", 2, "needs a value"},
      {"train --solvr=x", 2, "`solver`"},
      {"train solver.prototxt", 2, "did you mean `--solver=solver.prototxt`?"},
      {"check net.prototxt", 2, "did you mean `--model=net.prototxt`?"},
      {"train --solver=x a.solverstate", 2, "did you mean `--snapshot=a.solverstate`?"},
      {"train --solver=x --weights=", 2, "`--weights` is empty"},
      {"train --solver=x --weights=a --weights ' ,'", 2, "`--weights` is empty"},
      {"train --solver=x --snapshot ''", 2, "`--snapshot` is empty"},
      {"train --solver=x --log_dir=net.prototxt/logs", 1, "the log folder `net.prototxt/logs`"},
      {"mean db net.prototxt", 1, "no earlier output of this kind"},
      {"inspect net.prototxt", 1, "is text"},
      {"inspect empty", 1, "what kind of dataset"},
      {"train --solver=x --weights=a --snapshot=b", 2, "exclude each other"},
      {"train --solver=x --sigint_effect=halt", 2, "stop, snapshot or none"},
      {"train --solver=x --threads=two", 2, "a whole number"},
      {"train --solver=x --threads=-1", 2, "from 0 to"},
      {"test --model=net.prototxt", 2, "`--weights` is missing"},
      {"test --model=x --weights=y --iterations=0", 2, "1 or more"},
      {"time --model=x --iterations=0", 2, "1 or more"},
      {"time --model=net.prototxt --precision=half", 2, "`float32` or `bf16`"},
      {"time --model=net.prototxt --trace=net.prototxt", 1, "would replace the input"},
      {"check", 2, "either `--model` or `--solver`"},
      {"check --model=x --solver=y", 2, "either `--model` or `--solver`"},
      {"check --model=x --phase=VAL", 2, "TRAIN or TEST"},
      {"train --solver=gone.prototxt", 1, "gone.prototxt"},
      {"train --solver=net.prototxt", 1, "net.prototxt"},
      {"check --model=solver.prototxt", 1, "solver.prototxt"},
      {"check --solver=solver.prototxt --set=clases=4 --json", 1, "`classes`"},
      {"test --model=net.prototxt --weights=gone.caffemodel", 1, "gone.caffemodel"},
      {"check --model=net.prototxt >/dev/full", 1, "standard output"},
  };
  for (const Case& bad : cases) {
    const Outcome outcome = run_lungo(bad.arguments);
    EXPECT_EQ(outcome.status, bad.status) << bad.arguments;
    EXPECT_EQ(outcome.out, "") << bad.arguments;
    EXPECT_TRUE(mentions(outcome.err, {bad.message}));
  }
}

TEST_F(Verbs, TakeFlagsAsCaffeDoes) {
  const Outcome outcome = run_lungo(on_test_device(
      "train", "-solver solver.prototxt -set max_iter=2 -nooptimize -log_dir=new/logs"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "");
  EXPECT_TRUE(mentions(outcome.err, {"Iteration 2, loss = "}));
  EXPECT_TRUE(mentions(contents("new/logs/lungo.INFO"), {"Iteration 2, loss = "}));
}

TEST_F(Verbs, TrainAndTestGiveTheSameScores) {
  const Json trained = json_of("train", "--solver=solver.prototxt");
  EXPECT_EQ(trained.at("iteration"), 12);
  EXPECT_EQ(trained.at("finished"), true);
  EXPECT_GT(trained.at("loss"), 0);
  EXPECT_TRUE(all_near(score("--iterations=3"), scores_in(trained), 1e-6));

  const Outcome text = run_lungo(on_test_device(
      "test", "--model=net.prototxt --weights=run_iter_12.caffemodel --iterations=3"));
  EXPECT_TRUE(
      all_near(numbers(text.out, R"((?:accuracy|loss) = (\S+))"), scores_in(trained), 1e-5));
}

TEST_F(Verbs, TestScoresEachRecordOnce) {
  train("--set=random_seed=1");
  const std::vector<double> one_by_one = score("--set=test_batch=1 --iterations=11");
  for (const std::string batch : {"1", "4", "11", "16"}) {
    EXPECT_TRUE(all_near(score("--set=test_batch=" + batch), one_by_one, 1e-5)) << batch;
  }
  // Three whole batches of four take the first record twice.
  EXPECT_FALSE(all_near(score("--iterations=3"), one_by_one, 1e-3));
}

TEST_F(Verbs, TestGivesEachClassItsOwnAccuracy) {
  put("constant.prototxt", R"(
    layer { type: "Data" top: "data" top: "label" data_param { source: "db" batch_size: 2 } }
    layer { name: "s" type: "InnerProduct" bottom: "data" top: "s" inner_product_param { num_output: 3 } }
    layer { type: "Accuracy" bottom: "s" bottom: "label" top: "all" top: "each" pooling_param {} })");
  write_weights("w.caffemodel",
                {"", {{"s", "", {{{3, 192}, std::vector<float>(576)}, {{3}, {1, 0, 0}}}}}});
  const Outcome outcome =
      run_lungo(on_test_device("test", "--model=constant.prototxt --weights=w.caffemodel --json"));
  EXPECT_EQ(Json::parse(outcome.out)["outputs"]["each"], Json({1, 0, 0}));
  EXPECT_TRUE(
      mentions(outcome.err, {"Accuracy does not read `pooling_param`", "constant.prototxt:4"}));
}

TEST_F(Verbs, TestRefusesANetThatItCannotScore) {
  train();
  put("deploy.prototxt",
      "layer { name: 'x' type: 'Input' top: 'x' input_param { shape { dim: 1 } } }");
  const std::vector<std::pair<std::string, Strings>> cases = {
      {"--model=net.prototxt --set=head=other", {"no weights for `other`", "`scores`"}},
      {"--model=net.prototxt --set=classes=4", {"`scores`", "4x80", "3x80", "net.prototxt:14"}},
      {"--model=deploy.prototxt", {"Input layer", "deploy.prototxt:1"}},
  };
  for (const auto& [flags, parts] : cases) {
    const Outcome outcome =
        run_lungo(on_test_device("test", "--weights=run_iter_12.caffemodel " + flags));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(mentions(outcome.err, parts));
  }
}

TEST_F(Verbs, TestExplainsANetThatCannotTakeAShortLastBatch) {
  train();
  put("fixed.prototxt",
      contents("net.prototxt") +
          "layer { name: 'four' type: 'DummyData' top: 'four' dummy_data_param { shape { dim: 4 } "
          "} }"
          "layer { name: 'sum' type: 'Eltwise' bottom: ['four', 'label'] top: 'sum' }");
  const std::string test =
      on_test_device("test", "--model=fixed.prototxt --weights=run_iter_12.caffemodel");
  EXPECT_TRUE(mentions(run_lungo(test).err,
                       {"layer `sum`", "last batch of the 11 records has 3", "`--iterations`"}));
  EXPECT_EQ(run_lungo(test + " --iterations=3").status, 0);
}

TEST_F(Verbs, TakeATildeForTheHomeFolder) {
  put("elsewhere/solver.prototxt", "import: '~/solver.prototxt' net: '~/net.prototxt'");
  const auto from_elsewhere = [](const std::string& arguments) {
    const Outcome outcome =
        run_shell("export HOME=$PWD; cd elsewhere; '" + build_path("bin/lungo") + "' " + arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  };
  from_elsewhere(
      on_test_device("train", "--solver=~/elsewhere/solver.prototxt --set=snapshot_prefix=~/a"));
  from_elsewhere(
      "check --solver=solver.prototxt --weights=~/a_iter_12.caffemodel,~/a_iter_12.caffemodel");
  for (int i = 0; i < 2; ++i) from_elsewhere("mean '~/db' '~/mean'");
  EXPECT_EQ(run_shell("ls a_iter_12.solverstate mean elsewhere | xargs").out,
            "a_iter_12.solverstate mean elsewhere: solver.prototxt\n");
}

TEST_F(Verbs, WarnOfAPathThatNamesTwoFiles) {
  put("job/solver.prototxt", contents("solver.prototxt"));
  std::filesystem::create_symlink("../net.prototxt", "job/net.prototxt");
  EXPECT_EQ(run_lungo("check --gpu=none --solver=job/solver.prototxt").err, "");
  std::filesystem::remove("job/net.prototxt");
  put("job/net.prototxt", contents("net.prototxt"));
  EXPECT_TRUE(
      mentions(run_lungo("check --solver=job/solver.prototxt").err,
               {"`net.prototxt` is taken from the working directory", "`job/net.prototxt`"}));
}

TEST_F(Verbs, InspectShowsAnLmdbAndWeights) {
  put("db/labels.txt", "cat\ndog\nfox\n");
  Json counts = Json::parse(run_lungo("inspect --json db").out);
  EXPECT_EQ(counts["findings"][0]["kind"], "rare_classes");
  counts.erase("findings");
  EXPECT_EQ(counts, Json::parse(R"({"records": 11, "objects": 0,
      "classes": 3, "shape": [3, 8, 8], "other_shapes": 0, "encoded": 0, "labels": [
      {"label": 0, "name": "cat", "records": 4}, {"label": 1, "name": "dog", "records": 4},
      {"label": 2, "name": "fox", "records": 3}]})"));
  EXPECT_TRUE(mentions(run_lungo("inspect db/data.mdb").out, {"Records: 11", "3x8x8", "fox"}));

  write_weights("w", {"n", {{"relu", "ReLU"}, {"a\x1b", "Scale", {{{2}, {-1, NAN}}, {{1}, {3}}}}}});
  EXPECT_EQ(Json::parse(run_lungo("inspect --json w").out),
            Json::parse(R"({"name": "n", "values": 3, "layers": [
      {"name": "a\u001b", "type": "Scale", "blobs": [[2], [1]], "least": -1, "most": 3, "not_finite": 1}]})"));
  EXPECT_TRUE(mentions(run_lungo("inspect w").out, {"a\\x1b  Scale  2, 1", "3 values in 1 layer"}));
}

TEST_F(Verbs, GoOnPastUnknownFieldsOnlyWhereThatIsSafeOrAskedFor) {
  put_small_job("num_total_train_images: 9 pathtolog: 'x' batchsize: 4 scratch: true larc: true");
  const std::string log = train();
  EXPECT_EQ(matches(log, "warning: the solver has no field `(\\w+)`"),
            (Strings{"num_total_train_images", "pathtolog", "batchsize", "scratch", "larc"}));
  EXPECT_TRUE(mentions(log, {"NVIDIA/caffe"}));

  put("net.prototxt",
      contents("net.prototxt") +
          "layer { type: 'ReLU' bottom: 'label' top: 'x' yolov3_param { side: 1 } }");
  const Outcome refused = try_training();
  EXPECT_EQ(refused.status, 1);
  EXPECT_TRUE(mentions(refused.err,
                       {"`yolov3_param`", "eric612/MobileNet-YOLO", "--ignore_unknown_fields"}));
  EXPECT_TRUE(mentions(train("--ignore_unknown_fields"), {"`yolov3_param`, so it has no effect"}));
}

TEST_F(Verbs, CheckGivesShapesWeightsAndMemory) {
  const Json model = json_of("check", "--model=net.prototxt --set=test_batch=2");
  EXPECT_EQ(model.at("blobs"), Json::parse(R"({"data": [2, 3, 6, 6], "label": [2],
      "conv": [2, 5, 4, 4], "scores": [2, 3], "accuracy": [], "loss": []})"));
  EXPECT_EQ(model.at("learnable"), 5 * (27 + 1) + 3 * (80 + 1));

  const Json sgd = json_of("check", "--solver=solver.prototxt");
  EXPECT_FALSE(sgd.at("blobs").contains("accuracy"));
  EXPECT_EQ(json_of("check", "--model=net.prototxt --phase=TRAIN").at("blobs"), sgd.at("blobs"));
  EXPECT_TRUE(
      json_of("check", "--solver=solver.prototxt --phase=TEST")["blobs"].contains("accuracy"));
  // Adam keeps one more value for each weight. The total will not show it, since the program's own
  // share is measured, and varies by more than that.
  const auto history_kibibytes = [](const std::string& type) {
    const Outcome outcome = run_lungo("check --solver=solver.prototxt --set=type=" + type);
    return std::stod(matches(outcome.out, "solver history +([\\d.]+) KiB").at(0));
  };
  EXPECT_GE(1024 * (history_kibibytes("Adam") - history_kibibytes("SGD")),
            4 * model.at("learnable").get<int>());

  EXPECT_TRUE(mentions(run_lungo("check --solver=solver.prototxt").out,
                       {"4x5x4x4", "Learnable values: 383", "solver history"}));
  json_of("check", "--solver=solver.prototxt --set=snapshot_prefix=run_folder/run");
  EXPECT_EQ(run_shell("find . -name 'run_*' -o -name '.lungo*'").out, "");
}

TEST_F(Verbs, TimeCoversEachLayerAndTheStep) {
  const Json step = json_of("time", "--solver=solver.prototxt --iterations=3 --optimize=false");
  EXPECT_GT(step.at("step_ms"), 0);
  EXPECT_GT(step.at("update_ms"), 0);
  Strings names;
  for (const Json& layer : step.at("layers")) {
    names.push_back(layer.at("name"));
    EXPECT_GT(layer.at("forward_ms"), 0);
    EXPECT_EQ(layer.at("backward_ms") > 0, names.back() != "data");
  }
  EXPECT_EQ(names, (Strings{"data", "conv", "norm", "relu", "drop", "scores", "loss"}));

  const Json forward = json_of("time", "--model=net.prototxt --phase=TEST --iterations=1");
  for (const Json& layer : forward.at("layers")) EXPECT_EQ(layer.at("backward_ms"), 0);
  EXPECT_TRUE(mentions(run_lungo(on_test_device("time", "--model=net.prototxt")).out,
                       {"Backward ms", "the median of 20"}));

  put("deploy.prototxt",
      "input: 'x' input_dim: [1, 1, 2, 2] layer { type: 'ReLU' bottom: 'x' top: 'y' }");
  const Outcome lossless = run_lungo(on_test_device("time", "--model=deploy.prototxt --json"));
  EXPECT_TRUE(mentions(lossless.err, {"no backward pass ran"}));
  EXPECT_EQ(Json::parse(lossless.out).at("backward"), false);
  EXPECT_EQ(step.at("backward"), true);
}

TEST_F(Verbs, TimeGivesKernelsSharesAndATrace) {
  const Json step = json_of("time", "--solver=solver.prototxt --iterations=2 --trace=trace.json");
  const Json& conv = step.at("layers").at(2);  // After the data, and its change of layout.
  EXPECT_NE(conv.at("kernel"), "");
  EXPECT_GT(conv.at("gflops"), 0);
  EXPECT_EQ(conv.at("tops"), Json::parse(R"({"conv": [4, 5, 4, 4]})"));
  double shares = 0;
  double ms = 0;
  for (const Json& layer : step.at("layers")) {
    shares += layer.at("share").get<double>();
    ms += layer.at("forward_ms").get<double>() + layer.at("backward_ms").get<double>();
  }
  EXPECT_NEAR(shares, ms / (ms + step.at("update_ms").get<double>()), 1e-6);

  const Json events = Json::parse(contents("trace.json")).at("traceEvents");
  Strings passes_of_conv;
  double end = 0;
  for (const Json& event : events) {
    if (event.contains("args") && event.at("args").at("type") == conv.at("type"))
      passes_of_conv.push_back(event.at("cat"));
    EXPECT_NEAR(event.at("ts"), end, 1e-3);
    end += event.at("dur").get<double>();
  }
  EXPECT_EQ(passes_of_conv, (Strings{"forward", "backward"}));
  EXPECT_EQ(events.back().at("name"), "update");
}

TEST_F(Verbs, Bf16RoundsALittleOrSaysWhyItDoesNot) {
  const auto train = [](const std::string& before, const std::string& flags) {
    return run_shell(before + build_path("bin/lungo") +
                     " train --solver=solver.prototxt --gpu=none --json --set=random_seed=1 " +
                     flags);
  };
  const auto loss_of = [](const Outcome& run) {
    return Json::parse(run.out).at("loss").get<double>();
  };
  const double exact = loss_of(train("", ""));
  const Outcome allowed = train("", "--precision=bf16");
  EXPECT_NEAR(loss_of(allowed), exact, 0.02 * exact);
  EXPECT_EQ(loss_of(allowed) == exact, static_cast<bool>(mentions(allowed.err, {"using float32"})));

  const Outcome emulated = train("LUNGO_EMULATE_BF16=1 ", "--precision=bf16");
  EXPECT_NEAR(loss_of(emulated), exact, 0.02 * exact);
  EXPECT_NE(loss_of(emulated), exact);

  const Outcome older = train("ONEDNN_MAX_CPU_ISA=AVX2 ", "--precision=bf16");
  EXPECT_TRUE(mentions(older.err, {"using float32, because bf16 needs a CPU"}));
  EXPECT_NEAR(loss_of(older), exact, 1e-4 * exact);
}

TEST_F(Verbs, EachZooClassifierHasItsPublishedWeightsAndTakesAStep) {
  const std::map<std::string, int> published = {{"lenet", 431'080},
                                                {"mobilenet_v1", 4'231'976},
                                                {"resnet18", 11'689'512},
                                                {"resnet20", 272'186},
                                                {"resnet50", 25'557'032}};
  std::map<std::string, int> found;
  for (const auto& folder : std::filesystem::directory_iterator(source_path("models"))) {
    const std::string solver = folder.path() / "solver.prototxt";
    if (!std::filesystem::exists(solver)) continue;
    const std::string flags = "--solver='" + solver + "' --set=synthetic=true";
    const Json checked = json_of("check", flags + ",batch=2");
    if (contents(folder.path() / "net.prototxt").find("label_map") != std::string::npos) continue;
    found[folder.path().filename()] = checked.at("learnable");

    const Json step = json_of("train", flags + ",batch=2,size=36,max_iter=1,test_iter=1," +
                                           "random_seed=1,snapshot=0,snapshot_after_train=false");
    EXPECT_GT(step.at("loss"), 0) << solver;
    EXPECT_TRUE(step.at("outputs").at("loss").is_number()) << solver;
  }
  EXPECT_EQ(found, published);
}

}  // namespace
}  // namespace lungo::test
