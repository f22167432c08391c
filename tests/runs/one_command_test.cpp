// `lungo train MODEL --data=...`, and going on from a run or a model file.
#include <filesystem>

#include "runs/colours.hpp"
#include "scaffold/earlier_model.hpp"
#include "support/shapes.hpp"

namespace lungo::test {
namespace {

namespace fs = std::filesystem;

std::vector<float> first_blob_of(const std::string& file, const std::string& layer) {
  const StoredWeights weights = read_weights(file);
  return std::ranges::find(weights.layers, layer, &StoredLayer::name)->blobs.at(0).values;
}

TEST(OneCommand, TrainsFromClassFoldersAndKeepsTwoSnapshots) {
  const ScratchFolder scratch;
  put_colours("pictures", {"blue", "green", "red"}, 12);
  const std::string settings =
      "lenet --out=run --epochs=10 --seed=1 "
      "--set=base_lr=0.02,test_batch=4,test_epochs=10";
  const std::string command = "--data=pictures " + settings;
  const Json result = trained(command);
  EXPECT_EQ(result["outputs"]["accuracy"], 1);
  EXPECT_EQ(json_of("inspect run/train_lmdb")["records"], 30);
  EXPECT_EQ(json_of("inspect run/test_lmdb")["records"], 6);
  EXPECT_NEAR(json_of("test run")["outputs"]["loss"], result["outputs"]["loss"], 1e-6)
      << "batches of 4 score each of the 6 records once";
  EXPECT_EQ(run_shell("LC_ALL=C ls -A run").out,
            "best.caffemodel\nblocks\nlenet.logs\nlenet_iter_32.caffemodel\n"
            "lenet_iter_32.solverstate\nlenet_iter_40.caffemodel\nlenet_iter_40.solverstate\n"
            "net.prototxt\nsolver.prototxt\ntest_lmdb\ntrain_lmdb\n");
  EXPECT_TRUE(mentions(run_lungo("predict run pictures/red/0.png").out, {"red"}));
  EXPECT_TRUE(mentions(run_lungo("expand run/solver.prototxt").out, {"base_lr: 0.02\n"}));

  EXPECT_TRUE(mentions(refusal_of("train " + command), {"this run already", "lungo train run`"}));
  EXPECT_TRUE(
      mentions(refusal_of("train " + command + ",batch=2 --snapshot=auto"), {"another run"}));
  EXPECT_EQ(trained(settings + " --snapshot=auto --data=./pictures/")["outputs"],
            result["outputs"]);
  EXPECT_TRUE(mentions(run_lungo("train " + command + " --data=more").err, {"given twice"}));
  fs::rename("run", "moved");
  EXPECT_TRUE(mentions(run_lungo(on_test_device("train", "moved --epochs=11")).err,
                       {"at iteration 40", "Iteration 44, loss"}));
}

TEST(OneCommand, TakesOwnSplitsAnLmdbAndImagesOfAnySize) {
  const ScratchFolder scratch;
  put_colours("split/train", {"blue", "red"}, 3, 70);
  put_colours("split/val", {"red"}, 2, 90);
  json_of("new lenet --data=split --out=a");
  const Json tested = json_of("inspect a/test_lmdb");
  EXPECT_EQ(tested["labels"], Json::parse(R"([{"label": 1, "name": "red", "records": 2}])"));
  EXPECT_EQ(tested["shape"], Json({3, 32, 32}));

  json_of("new lenet --data=a/train_lmdb --out=b");
  EXPECT_EQ(json_of("inspect b/train_lmdb")["records"], 4);
  EXPECT_EQ(json_of("inspect b/test_lmdb")["classes"], 2);
}

TEST(OneCommand, NeverScoresWhatItLearntFromUnasked) {
  const ScratchFolder scratch;
  put_colours("pictures", {"blue", "red"}, 10);
  const Json result = trained("lenet --data=pictures --out=run --epochs=1");
  EXPECT_NEAR(json_of("test run --data=pictures --split=test")["outputs"]["loss"],
              result["outputs"]["loss"], 1e-5);
  EXPECT_NEAR(json_of("test run --set=test_batch=3")["outputs"]["loss"], result["outputs"]["loss"],
              1e-5);
  json_of("convert pictures whole");
  for (const std::string data : {"pictures", "whole"}) {
    EXPECT_TRUE(mentions(refusal_of("test run --data=" + data), {"trained on 16 of the 20"}));
    json_of("test run --split=all --data=" + data);
  }
  EXPECT_TRUE(mentions(refusal_of("test run --split=test --data=run/train_lmdb"),
                       {"trained on 4 of the 4"}));

  put_colours("own/train", {"blue", "red"}, 1);
  put_colours("own/test", {"blue", "red"}, 10);
  const Outcome outcome = run_lungo("test run --data=own");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.err, {"trained on 16 of the 20", "flatters"}));
}

TEST(OneCommand, TestsOnValWhereTestHasNoLabels) {
  const ScratchFolder scratch;
  int seed = 0;
  for (const std::string name : {"train/a", "val/b", "val/c", "test/d"}) {
    put("set/" + name + ".png", encode_png(noise(64, 64, 3, ++seed)));
    put("set/" + name + ".txt", name == "test/d" ? "" : "0 0.5 0.5 0.5 0.5");
  }
  EXPECT_TRUE(mentions(run_lungo("new ssd_mobilenet --data=set --out=run").err,
                       {"has no object; taking `val`"}));
  EXPECT_EQ(json_of("inspect run/test_lmdb")["objects"], 2);
}

TEST(OneCommand, LeavesNothingBehindAFault) {
  const ScratchFolder scratch;
  put_colours("pictures", {"blue", "red"});
  for (const auto& [arguments, cause] : std::map<std::string, std::string>{
           {"ssd_mobilenet --data=pictures", "`pictures` has no boxes"},
           {"lenet --data=pictures --weights=gone.caffemodel", "does not exist"},
           {"lenet --data=pictures --set=btach=2", "`batch`"},
           {"lenet --data=pictures --split=test", "no other split"},
           {"lenet --data=pictures --out=pictures/run", "would count as a class"},
           {"lenet --data=picture", "`pictures`"}}) {
    EXPECT_TRUE(mentions(refusal_of("train --out=run " + arguments), {cause}));
    EXPECT_FALSE(fs::exists("run")) << arguments;
  }
}

TEST(OneCommand, GivesTheEpochsOfARunThatIsCountedInSteps) {
  const ScratchFolder scratch;
  put_colours("two", {"green", "red"}, 12, 20);
  const Json epoch = json_of("new lenet --data=two --out=a --epochs=1 --set=batch=4");
  const int steps = 3 * epoch["iterations"].get<int>();
  EXPECT_EQ(json_of("new lenet --data=two --out=b --set=batch=4,max_iter=" +
                    std::to_string(steps))["epochs"],
            3);
}

TEST(OneCommand, GoesOnFromAClassifierWithItsClassesMatchedByName) {
  const ScratchFolder scratch;
  put_colours("two", {"green", "red"}, 12, 20);
  put_colours("three", {"blue", "green", "red"}, 6, 50);
  trained("lenet --data=two --out=run --epochs=10 --seed=1");
  fs::copy("run/best.caffemodel", "model");
  const std::vector<float> learnt = first_blob_of("model", "ip2");
  fs::copy("run", "old", fs::copy_options::recursive);  // As 0.1 made it.
  StoredWeights bare = read_weights("model");
  bare.description.reset();
  fs::remove("old/best.caffemodel");
  write_weights("old/best.caffemodel", bare);
  for (const std::string from : {"run", "model", "old"}) {
    const Json made = json_of("new " + from + " --data=three --out=from_" + from);
    EXPECT_EQ(made["epochs"], 5) << "the zoo's, and not what the first run was given";
    const std::vector<float> rows = first_blob_of("from_" + from + "/initial.caffemodel", "ip2");
    ASSERT_EQ(rows.size(), 1500U);
    EXPECT_EQ(std::vector(rows.begin() + 500, rows.end()), learnt);
    EXPECT_EQ(trained("from_" + from + " --epochs=20")["outputs"]["accuracy"], 1);
    EXPECT_EQ(json_of("check from_" + from + "/best.caffemodel")["blobs"]["data"],
              Json({1, 3, 20, 20}));
  }

  ASSERT_EQ(run_shell("sed -i 's/pool: MAX/pool: AVE/' run/net.prototxt").status, 0);
  trained("run --overwrite");
  EXPECT_TRUE(mentions(refusal_of("new run/best.caffemodel --data=three --out=x"),
                       {"differs from the zoo's `lenet`", "run's folder"}));
  json_of("new run --data=three --out=edited");
  EXPECT_TRUE(mentions(contents("edited/net.prototxt"), {"pool: AVE"}));
}

// With a class put in front, the old ones must be found where they were, and as surely.
TEST(OneCommand, GoesOnFromADetectorWithItsSizeItsBoxesAndItsHeads) {
  for (const std::string model : {"ssd_mobilenet", "yolov3_tiny"}) {
    const ScratchFolder scratch;
    put_shapes("db", 4);
    put_shapes("renamed", 4);
    put("renamed/labels.txt", "background\ngreen\nnew\nred box\n");
    trained(model + " --train=db --test=db --out=run --epochs=1 --set=size=64");
    json_of("new run/best.caffemodel --train=renamed --test=renamed --out=next");
    put("a.png", shapes(64, 64, 1).datum.bytes);

    const std::string head = model == "yolov3_tiny" ? "layer15" : "conv13_mbox_conf";
    const int lead = model == "yolov3_tiny" ? 5 : 1;
    const auto outputs = [&](const std::string& flags) {
      return json_of("predict " + flags + " --optimize=false --blobs=" + head +
                     " a.png")["pictures"][0]["blobs"][head];
    };
    const Json before = outputs("run");
    const Json after = outputs("--model=next/net.prototxt --weights=next/initial.caffemodel");
    ASSERT_EQ(after["shape"][2], before["shape"][2]);
    const int cells = int(before["shape"][2]) * int(before["shape"][3]);
    for (int group = 0; group < int(before["shape"][1]) / (lead + 2); ++group) {
      for (const auto& [was, is] :
           {std::pair(lead - 1, lead - 1), {lead, lead + 2}, {lead + 1, lead}}) {
        EXPECT_NEAR(after["values"][(group * (lead + 3) + is) * cells],
                    before["values"][(group * (lead + 2) + was) * cells], 1e-4);
      }
    }
    const auto boxes = [](const std::string& net) {
      return matches(contents(net), R"(((?:prior|anchor)\w*: \S+))");
    };
    EXPECT_EQ(boxes("next/net.prototxt"), boxes("run/net.prototxt"));
  }
}

TEST(MatchingClasses, MovesTheBoxOfEachClassInAnInnerProduct) {
  StoredWeights weights{.layers = {{"boxes", "InnerProduct", {{{6, 1}, {0, 1, 10, 11, 20, 21}}}}}};
  const auto layers = [](Index rows) {
    return std::vector<LayerWeights>{
        {.name = "boxes", .type = "InnerProduct", .shapes = {{rows, 1}}}};
  };
  scaffold::match_classes(weights, {{"a", "b"}, {"b", "c", "a"}, 3}, layers(8), layers(10));
  EXPECT_EQ(weights.layers[0].blobs[0].values, (std::vector<float>{0, 1, 20, 21, 0, 0, 10, 11}));
}

}  // namespace
}  // namespace lungo::test
