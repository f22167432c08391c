// A pixel range on its way from an LMDB to a model file, and to whatever reads images for it.
#include <nlohmann/json.hpp>

#include "data/tiff_file.hpp"
#include "lungo/predictor.hpp"
#include "predict/image_input.hpp"
#include "scaffold/run_data.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

// Two grey pixels.
std::string put_deep_image(const std::string& path, int left, int right) {
  return put(path, TiffFile{.width = 2, .height = 1}.with(
                       [&](int x, int, int) { return x == 0 ? left : right; }));
}

void put_ranged_database(const std::string& path, std::optional<PixelRange> range) {
  DatabaseWriter writer(path);
  writer.put("0", serialize(raw_datum(noise(2, 1, 1), 0)));
  writer.commit({.pixel_range = range});
}

std::string data_layer_on(const std::string& database, const std::string& phase) {
  return "layer { name: 'd' type: 'Data' top: 'data' top: 'label' include { phase: " + phase +
         " } data_param { source: '" + database + "' batch_size: 1 backend: LMDB } }\n";
}

Outcome train_one_step(const std::string& data_layers) {
  put("net.prototxt",
      data_layers +
          "layer { name: 'f' type: 'InnerProduct' bottom: 'data' top: 'f' inner_product_param { "
          "num_output: 2 } }\n"
          "layer { name: 'l' type: 'SoftmaxWithLoss' bottom: 'f' bottom: 'label' top: 'l' }\n"
          "layer { name: 'p' type: 'Reduction' bottom: 'data' top: 'sum' }");
  put("solver.prototxt",
      "net: 'net.prototxt' base_lr: 0.00001 lr_policy: 'fixed' max_iter: 1 test_iter: 1 "
      "test_interval: 1 snapshot_prefix: 'run'");
  return try_training();
}

Outcome predict_input(const std::string& arguments) {
  return run_lungo(
      on_test_device("predict", "run_iter_1.caffemodel --json --blobs=data " + arguments));
}

std::vector<double> input_in(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return nlohmann::json::parse(outcome.out)["pictures"][0]["blobs"]["data"]["values"];
}

TEST(DeepImages, AModelFileHasTheRangeOfItsTrainingData) {
  const ScratchFolder scratch;
  put_ranged_database("db", PixelRange{7000, 8200});
  put_ranged_database("other", PixelRange{0, 4095});
  const std::string training = data_layer_on("db", "TRAIN");
  EXPECT_TRUE(mentions(train_one_step(training + data_layer_on("other", "TEST")).err,
                       {"0,4095 in `other`", "--pixel_range=7000,8200"}));
  ASSERT_EQ(train_one_step(training + data_layer_on("db", "TEST")).status, 0);
  run_shell("rm -r db");

  put_deep_image("p.tif", 7300, 7600);
  EXPECT_EQ(input_in(predict_input("p.tif")), (std::vector<double>{64, 128}));
  EXPECT_EQ(input_in(predict_input("--pixel_range=0,65535 p.tif")), (std::vector<double>{28, 29}));
  EXPECT_TRUE(mentions(predict_input("--pixel_range=9,1 p.tif").err, {"two rising numbers"}));
  EXPECT_TRUE(mentions(predict_input(put_deep_image("dark.tif", 1, 900)).err, {"all outside"}));
  EXPECT_TRUE(mentions(run_lungo("inspect run_iter_1.caffemodel").out, {"Pixel range: 7000,8200"}));
  EXPECT_TRUE(mentions(run_lungo(on_test_device("test", "run_iter_1.caffemodel --data=other")).err,
                       {"--pixel_range=7000,8200"}));
  ASSERT_EQ(run_lungo("export run_iter_1.caffemodel --out=net.onnx").status, 0);
  EXPECT_TRUE(mentions(contents("net.onnx"), {"7000 to 8200 become 0 to 255"}));
}

TEST(DeepImages, AListIsStretchedAlikeInTrainingAndPrediction) {
  const ScratchFolder scratch;
  put("list.txt", put_deep_image("p.tif", 100, 4000) + " 0\n");
  const Outcome trained = train_one_step(
      "layer { name: 'd' type: 'ImageData' top: 'data' top: 'label' image_data_param { "
      "source: 'list.txt' batch_size: 1 is_color: false } }\n");
  EXPECT_TRUE(mentions(trained.err, {"sum = 255", "`list.txt` has images of more than 8 bits"}));
  const Outcome predicted = predict_input("p.tif");
  EXPECT_EQ(input_in(predicted), (std::vector<double>{0, 255}));
  EXPECT_TRUE(mentions(predicted.err, {"has no pixel range"}));
}

TEST(DeepImages, AWindowIsStretchedLikeAList) {
  const ScratchFolder scratch;
  put("p.tif",
      TiffFile{.width = 2, .height = 2}.with([](int x, int, int) { return 100 + 900 * x; }));
  put("windows.txt", "# 0\np.tif\n1\n2\n2\n1\n1 1.0 0 0 1 1\n");
  const Outcome trained = train_one_step(
      "layer { name: 'd' type: 'WindowData' top: 'data' top: 'label' window_data_param { "
      "source: 'windows.txt' batch_size: 1 fg_fraction: 1 } transform_param { crop_size: 2 } }\n");
  EXPECT_TRUE(mentions(trained.err, {"sum = 510", "`windows.txt` has images of more than 8"}));
}

TEST(DeepImages, ThePredictorAndTheDrawnCopyHaveTheModelsRange) {
  const ScratchFolder scratch;
  put_ranged_database("db", PixelRange{7000, 8200});
  ASSERT_EQ(train_one_step(data_layer_on("db", "TRAIN") + data_layer_on("db", "TEST")).status, 0);
  put_deep_image("p.tif", 7300, 7600);
  const auto score_of = [](const auto& image, const PredictorOptions& options = {}) {
    return Predictor("run_iter_1.caffemodel", options).predict(image).objects.at(1).score;
  };
  const std::vector<std::uint8_t> by_range = {64, 128};
  const std::vector<std::uint8_t> high_bytes = {28, 29};
  const std::string file = "p.tif";
  EXPECT_EQ(score_of(file), score_of(Predictor::Pixels{by_range, 2, 1, 1}));
  EXPECT_EQ(score_of(file, {.pixel_range = {{0, 65535}}}),
            score_of(Predictor::Pixels{high_bytes, 2, 1, 1}));
  EXPECT_NE(score_of(file), score_of(Predictor::Pixels{high_bytes, 2, 1, 1}));

  const ImageInput grey({{.name = "data", .shape = Shape{1, 1, 1, 2}}},
                        {.pixel_range = PixelRange{7000, 8200}}, {});
  EXPECT_EQ(grey.read_in_colour(file).pixels,
            (std::vector<std::uint8_t>{64, 64, 64, 128, 128, 128}));
}

TEST(DeepImages, AnLmdbOf16BitFilesKeepsItsHighBytesAndSoDoesItsModel) {
  const ScratchFolder scratch;
  write_datums("db", {encoded(contents(put_deep_image("p.tif", 300, 4000)))});
  EXPECT_TRUE(
      mentions(train_one_step(data_layer_on("db", "TRAIN") + data_layer_on("db", "TEST")).err,
               {"sum = 16"}));
  EXPECT_EQ(input_in(predict_input("p.tif")), (std::vector<double>{1, 15}));
}

TEST(DeepImages, TrainingOnKeepsTheRangeOnlyForImagesThatSuitIt) {
  const PixelRange of_model{7000, 8200};
  const auto kept_for = [&](double black, double white) {
    return scaffold::kept_range(of_model, PixelRange{black, white});
  };
  EXPECT_EQ(kept_for(7400, 8250), of_model);
  EXPECT_EQ(kept_for(0, 4095), std::nullopt);
  EXPECT_EQ(kept_for(7400, 9000), std::nullopt);
  EXPECT_EQ(kept_for(7400, 7500), std::nullopt);
}

}  // namespace
}  // namespace lungo::test
