// `lungo predict`, the reference of layers, and the commands that take Caffe's arguments.
#include <cmath>
#include <nlohmann/json.hpp>

#include <filesystem>
#include "data/fixtures.hpp"
#include "format/npy.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

using namespace std::string_literals;

Outcome predict(const std::string& flags) {
  return run_lungo(on_test_device("predict", "--out=out " + flags));
}

struct Pretrained {
  std::string folder, model, weights, prefix;
  std::vector<std::string> blobs;
};

TEST(Predict, GivesTheReferenceOutputsOfPretrainedModels) {
  LUNGO_NEEDS_SHARED();
  const std::vector<Pretrained> models = {
      {"mtcnn", "det1.prototxt", "det1.caffemodel", "det1.", {"prob1", "conv4-2"}},
      {"mtcnn", "det2.prototxt", "det2.caffemodel", "det2.", {"prob1", "conv5-2"}},
      {"mtcnn", "det3.prototxt", "det3.caffemodel", "det3.", {"prob1", "conv6-2", "conv6-3"}},
      {"cifar10_quick_v1format",
       "cifar10_quick.prototxt",
       "cifar10_quick_iter_5000",
       "",
       {"prob", "ip2"}},
      {"wechat_qr_superres", "sr.prototxt", "sr.caffemodel", "", {"fc"}}};
  for (const Pretrained& model : models) {
    for (const char* optimize : {" --optimize=true ", " --optimize=false "}) {
      const ScratchFolder scratch;
      const std::string folder = shared_path("corpus/pretrained/" + model.folder) + "/";
      std::string flags = "--model=" + folder + model.model + " --weights=" + folder +
                          model.weights + optimize + "--blobs=";
      for (const std::string& blob : model.blobs) flags += blob + ",";
      const Outcome outcome = predict(flags + " " + folder + model.prefix + "input.npy");
      ASSERT_EQ(outcome.status, 0) << outcome.err;
      for (const std::string& blob : model.blobs) {
        const StoredBlob ours = read_npy("out/" + blob + ".npy");
        const StoredBlob caffes = read_npy(folder + model.prefix + "out." + blob + ".npy");
        ASSERT_EQ(ours.shape, caffes.shape);
        for (std::size_t i = 0; i < ours.values.size(); ++i) {
          ASSERT_NEAR(ours.values[i], caffes.values[i], 1e-4 + 1e-4 * std::abs(caffes.values[i]))
              << model.model << " " << blob;
        }
      }
    }
  }
}

// Its three scores are the means of the image's channels.
void put_deploy_net(const std::string& top = "means") {
  put("deploy.prototxt",
      "input: 'data' input_dim: [10, 3, 2, 2]\n"
      "layer { name: 'p' type: 'Pooling' bottom: 'data' top: '" +
          top +
          "' pooling_param { pool: AVE global_pooling: true } }\n"
          "layer { name: 's' type: 'Scale' bottom: '" +
          top + "' top: '" + top + "' }");
  write_weights("w.caffemodel", {"", {{"s", "Scale", {{{3}, {1, 1, 1}}}}}});
}

const std::string kDeploy = "--model=deploy.prototxt --weights=w.caffemodel ";

TEST(Predict, PreparesImagesAsTheFlagsSay) {
  const ScratchFolder scratch;
  put_deploy_net();
  Image image(5, 3, 3);
  for (std::size_t i = 0; i < image.pixels.size(); ++i) image.pixels[i] = 10 + 40 * (i % 3);
  put("photos/a \"b\".png", encode_png(image));
  put("photos/notes.txt", "no image");
  put("names.txt",
      "\xEF\xBB\xBF"
      "first\r\nsecond\r\nthird é\r\n");

  const Outcome plain = predict(kDeploy + "--labels=names.txt --top=2 photos");
  EXPECT_EQ(plain.out, "photos/a \"b\".png\n   90.0000  third é\n   50.0000  second\n")
      << plain.err;
  const auto result =
      nlohmann::json::parse(predict(kDeploy + "--json --rgb --mean=10,0,0 --scale=0.5 photos").out);
  EXPECT_EQ(result["pictures"][0]["classes"][0],
            nlohmann::json({{"label", 0}, {"name", "0"}, {"score", 40}}));
  EXPECT_EQ(nlohmann::json::parse(contents("out/predictions.json")), result);

  EXPECT_TRUE(
      mentions(predict(kDeploy + "photos/notes.txt").err, {"cannot use `photos/notes.txt`"}));
  put("names.txt", "first\n\nthird\n");
  EXPECT_TRUE(mentions(predict(kDeploy + "--labels=names.txt photos").err, {"line 2", "is blank"}));
  put("names.txt", "first\nthird\n");
  EXPECT_TRUE(mentions(predict(kDeploy + "--labels=names.txt photos").err, {"has 2 names"}));
  std::filesystem::remove("w.caffemodel");
  write_weights("w.caffemodel", {"", {{"other", "Scale", {{{3}, {1, 1, 1}}}}}});
  EXPECT_EQ(predict(kDeploy + "photos").status, 1);
}

TEST(Predict, TakesATrainingFileWithItsPreparationAndClassNames) {
  const ScratchFolder scratch;
  for (int i = 0; i < 3; ++i)
    put("tree/class" + std::to_string(i) + "/p.png", encode_png(noise(8, 8, 3, i)));
  put_small_job("random_seed: 1");
  ASSERT_EQ(run_lungo("convert --overwrite tree db").status, 0);
  train();
  const std::string trained = "--model=net.prototxt --weights=run_iter_12.caffemodel --json ";
  const auto result =
      nlohmann::json::parse(predict(trained + "tree/class0 tree/class1 tree/class2").out);

  // The same images as `test` reads, so the same loss.
  double loss = 0;
  for (int i = 0; i < 3; ++i) {
    for (const auto& entry : result["pictures"][i]["classes"]) {
      if (entry["name"] == "class" + std::to_string(i))
        loss -= std::log(entry["score"].get<double>()) / 3;
    }
  }
  EXPECT_NEAR(
      loss,
      nlohmann::json::parse(run_lungo(on_test_device("test", trained)).out)["outputs"]["loss"],
      1e-5);
  run_shell("rm -r db");
  EXPECT_EQ(predict(trained + "tree/class0").status, 0);
}

TEST(Predict, RefusesANamesakeThatTheWeightsLack) {
  const ScratchFolder scratch;
  put_deploy_net();
  put("deploy.prototxt", contents("deploy.prototxt") +
                             "layer { name: 's' type: 'Scale' bottom: 'means' top: 'twice' }");
  write_npy("x.npy", {1, 3, 1, 1}, {1, 2, 3});
  EXPECT_TRUE(mentions(predict(kDeploy + "x.npy").err, {"no weights for `s`"}));
}

TEST(Predict, TakesTheFirstDataLayerAndTheLastHead) {
  const ScratchFolder scratch;
  put_deploy_net();
  put("deploy.prototxt", R"(
    layer { type: "Data" top: "data" data_param { source: "gone" batch_size: 2 } }
    layer { type: "Data" top: "target" data_param { source: "gone too" batch_size: 2 } }
    layer { type: "Pooling" bottom: "data" top: "means" pooling_param { global_pooling: true } }
    layer { type: "ReLU" bottom: "means" top: "z_aside" }
    layer { name: "s" type: "Scale" bottom: "means" top: "main" }
    layer { type: "EuclideanLoss" bottom: "main" bottom: "target" })");
  const Outcome outcome = predict(kDeploy + "--json " + put("a.png", encode_png(noise(3, 3, 3))));
  EXPECT_EQ(nlohmann::json::parse(outcome.out)["pictures"][0]["scores_from"], "main")
      << outcome.err;
}

// They are enough for a lane on each thread. A limit of memory has them done one by one.
TEST(Predict, GivesManyImagesWhatItGivesEachAlone) {
  const ScratchFolder scratch;
  put("net.prototxt", R"(
    layer { name: "data" type: "ImageData" top: "data" top: "label" image_data_param { source: "absent" } }
    layer { name: "conv" type: "Convolution" bottom: "data" top: "y"
            convolution_param { num_output: 1 kernel_size: 1 bias_term: false } })");
  write_weights("net.caffemodel",
                {.layers = {{"conv", "Convolution", {{{1, 3, 1, 1}, {1, 2, 3}}}}}});
  constexpr int kImages = 30;
  for (int i = 0; i < kImages; ++i) {
    const std::string png = encode_png(noise(3 + i % 5, 4, 3, i));
    put("in/" + std::to_string(i) + ".png", png.substr(0, i == 4 ? 40 : i == 6 ? 0 : png.size()));
  }
  const std::string command = on_test_device(
      "predict", "--model=net.prototxt --weights=net.caffemodel --threads=3 --json in");
  const Outcome together = run_lungo(command);
  EXPECT_EQ(together.status, 1);
  EXPECT_TRUE(mentions(together.err, {"`in/4.png`", "`in/6.png`"}));
  EXPECT_EQ(nlohmann::json::parse(together.out)["pictures"].size(), kImages - 2);
  EXPECT_EQ(together.out, run_lungo(command + " --memory_limit=2GiB").out);
}

TEST(Predict, KeepsABlobsNameInsideTheOutputFolder) {
  const ScratchFolder scratch;
  put_deploy_net("../a/b");
  write_npy("x.npy", {2, 3, 1, 2}, {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22});
  ASSERT_EQ(predict(kDeploy + "x.npy").status, 0);
  EXPECT_EQ(read_npy("out/_.._a_b.npy").values, (std::vector<float>{1, 5, 9, 13, 17, 21}));
  EXPECT_EQ(predict(kDeploy + "--mean=1 x.npy").status, 2);
  EXPECT_TRUE(mentions(predict(kDeploy + "out/_.._a_b.npy").err, {"would replace the input"}));
  write_npy("last.npy", {1, 1, 1, 3}, {1, 2, 3});
  EXPECT_TRUE(mentions(predict(kDeploy + "last.npy").err,
                       {"`last.npy` has shape 1x1x1x3, and the net declares 10x3x2x2"}));
  write_npy("nan.npy", {1, 3, 1, 1}, {1, NAN, 3});
  EXPECT_TRUE(mentions(predict(kDeploy + "nan.npy").err, {"not finite"}));
  EXPECT_TRUE(mentions(predict(kDeploy + "--blobs=dat x.npy").err, {"did you mean `data`?"}));
}

TEST(Npy, ReadsEveryKindOfNumberAndNamesWhatItCannot) {
  const ScratchFolder scratch;
  const auto file = [](const std::string& type, const std::string& values,
                       const std::string& order = "False") {
    const std::string header =
        "{'descr': '" + type + "', 'fortran_order': " + order + ", 'shape': (2, 2), }\n";
    return put("a.npy", "\x93NUMPY\x01\x00"s + integer_bytes(header.size(), 2) + header + values);
  };
  const std::vector<float> wanted = {1, -2, 0, 0.5};
  EXPECT_EQ(read_npy(file("<f2", "\x00\x3C\x00\xC0\x00\x00\x00\x38"s)).values, wanted);
  EXPECT_EQ(read_npy(file(">f2", "\x3C\x00\x00\x00\xC0\x00\x38\x00"s, "True")).values, wanted);
  EXPECT_EQ(read_npy(file("|i1", "\x01\xFE\x00\x7F"s)).values, (std::vector<float>{1, -2, 0, 127}));
  EXPECT_EQ(read_npy(file("|u1", "\x01\xFE\x00\x7F"s)).values,
            (std::vector<float>{1, 254, 0, 127}));
  EXPECT_EQ(read_npy(file(">f8", "\x3F\xF8" + std::string(30, '\0'))).values[0], 1.5);
  EXPECT_TRUE(
      mentions(error_of([&] { read_npy(file("<f4", "short")); }), {"`a.npy` is cut short"}));
  EXPECT_TRUE(mentions(error_of([&] { read_npy(file("<c16", "")); }), {"other than real numbers"}));
}

TEST(LayerReference, IsCurrent) {
  EXPECT_TRUE(run_lungo("layers").out == contents(source_path("docs/layers.md")))
      << "run: build/bin/lungo layers > docs/layers.md";
  EXPECT_TRUE(mentions(run_lungo("layers Pooling").out,
                       {"1 bottom and 1 to 2 tops", "| `pool` | MAX, AVE or STOCHASTIC | MAX |"}));
}

TEST(CaffesCommands, TakeTheOriginalArguments) {
  LUNGO_NEEDS_SHARED();
  const ScratchFolder scratch;
  copy_shared("corpus/stored");
  run_shell("cp -r '" + source_path("tools/caffe") + "' bin && ln -s '" + build_path("bin/lungo") +
            "' bin/lungo");
  const auto succeeds = [](const std::string& command) {
    const Outcome outcome = run_shell("bin/" + command);
    EXPECT_EQ(outcome.status, 0) << command << "\n" << outcome.err;
    return outcome.out + outcome.err;
  };
  succeeds("convert_imageset -backend lmdb --noshuffle images/ list.txt ours");
  EXPECT_EQ(Database("ours").record(19).value, Database("raw_lmdb").record(19).value);
  succeeds("compute_image_mean -backend=lmdb ours ours.binaryproto");
  EXPECT_EQ(contents("ours.binaryproto"), contents("mean.binaryproto"));
  succeeds(
      "convert_imageset --gray --resize_height=4 -resize_width 6 -encoded images/ list.txt small");
  EXPECT_EQ(decode_image(parse_datum(Database("small").record(0).value).bytes).image.pixels.size(),
            24U);
  EXPECT_EQ(run_shell("bin/convert_imageset -resize images/ list.txt other").status, 2);

  succeeds("caffe -solver sgd/solver.prototxt train -weights sgd/tiny_iter_0.caffemodel");
  EXPECT_TRUE(
      mentions(succeeds("caffe test -model tiny.prototxt -weights sgd/tiny_iter_20.caffemodel"),
               {"accuracy = 0.85"}));
  put("old.prototxt",
      "input: 'x' input_dim: [1, 1, 1, 1] layers { name: 'r' type: RELU bottom: 'x' top: 'x' }");
  succeeds("upgrade_net_proto_text old.prototxt old.prototxt");
  EXPECT_TRUE(mentions(contents("old.prototxt"), {"type: \"ReLU\"", "type: \"Input\""}));
}

}  // namespace
}  // namespace lungo::test
