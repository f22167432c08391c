// The zoo's YOLOv8, YOLO11 and YOLO26 against what tests/peers/record_ultralytics.py recorded.
#include <fmt/core.h>

#include <cmath>

#include "boxes/packed_masks.hpp"
#include "format/prototxt.hpp"
#include "runtime/weight_transfer.hpp"
#include "scaffold/draft.hpp"
#include "support/json.hpp"
#include "support/nets.hpp"
#include "support/noise.hpp"
#include "support/stand_in.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

class Ultralytics : public testing::TestWithParam<std::string> {
 protected:
  static constexpr Index kHeight = 160;
  static constexpr Index kWidth = 192;
  static constexpr double kTolerance = 1e-3;

  // The checkpoints are of the smallest scale.
  static bool is_pretrained() { return GetParam().find('n') != std::string::npos; }

  void SetUp() override {
    if (is_pretrained()) {
      LUNGO_NEEDS_SHARED();
    }
    if (stand_in_gpu() != nullptr && GetParam() != "yolo11n-seg")
      GTEST_SKIP() << "one model shows that the layers run on the stand-in GPU";
  }

  // With inputs in place of the data layer.
  void build(Phase phase, const std::vector<std::string>& keep) {
    scaffold::Draft draft(scaffold::zoo_model(GetParam()));
    draft.set("classes", is_pretrained() ? 80 : 5);
    std::string text = draft.texts().at("net.prototxt");
    const std::string data = R"(type: "AnchorFreeImages")";
    text.replace(text.find(data), data.size(),
                 "type: 'Input' top: ['data', 'label', 'masks'] input_param { shape { dim: [2, 3, "
                 "160, 192] } shape { dim: [1, 1, 6, 8] } shape { dim: [6, 160, 12] } }");
    model_.add(PrototxtReader().parse_net(text),
               {.state = {phase}, .backward = phase == Phase::kTrain, .keep = keep});
    if (is_pretrained()) {
      const LoadReport report =
          load_weights(model_, {shared_path("corpus/yolo/" + GetParam() + ".pt")});
      ASSERT_EQ(report.fresh, std::vector<std::string>{});
    } else {
      set_weights(model_, peer_weights(model_));
    }
    model_.allocate(1);
    write_batch();
    model_.net().forward();
  }

  // Ellipses on noise.
  void write_batch() {
    std::vector<float> images = peer_noise(2, 6 * kHeight * kWidth, 0.25F, 0.25F);
    std::vector<float> labels;
    std::vector<float> masks(6 * kHeight * PackedMask::values_in_row(kWidth));
    float* packed = masks.data();
    for (const Json& object : record_["objects"]) {
      const Index image = object[0];
      const Index label = object[1];
      const auto [left, top, right, bottom] = object[2].get<std::array<float, 4>>();
      labels.insert(labels.end(), {1.F * image, 1.F + label, 0, left / kWidth, top / kHeight,
                                   right / kWidth, bottom / kHeight, 0});
      for (Index y = 0; y < kHeight; ++y, packed += PackedMask::values_in_row(kWidth)) {
        std::array<std::uint8_t, kWidth> inside{};
        for (Index x = 0; x < kWidth; ++x) {
          const double across = (2.0 * (x - x % 4 + 2) - left - right) / (right - left);
          const double down = (2.0 * (y - y % 4 + 2) - top - bottom) / (bottom - top);
          inside[x] = across * across + down * down < 1 ? 1 : 0;
          images[((image * 3 + label % 3) * kHeight + y) * kWidth + x] += 0.25F * inside[x];
        }
        PackedMask::pack_row(inside.data(), kWidth, packed);
      }
    }
    Net& net = model_.net();
    net.write(net.graph().inputs.at("data"), images);
    net.write(net.graph().inputs.at("label"), labels);
    net.write(net.graph().inputs.at("masks"), masks);
  }

  std::vector<float> read(const std::string& blob) {
    return model_.net().read(model_.net().find(blob)).values;
  }

  // An estimate of the length of the difference, from the recorded length and random sums.
  static double distance_to(const Json& sketch, const std::vector<float>& values) {
    double squares = 0;
    for (int i = 1; const double sum : random_sums(values, 3))
      squares += std::pow(sum - sketch[i++].get<double>(), 2);
    return std::sqrt(3 * squares);  // The noise has a variance of a third.
  }

  const Json record_ =
      Json::parse(contents(source_path("tests/layers/ultralytics/" + GetParam() + ".json")));
  std::unique_ptr<Backend> device_ = open_test_device();
  Model model_{*device_};
};

TEST_P(Ultralytics, GivesTheSameOutputsAndDetections) {
  std::vector<std::string> keep = {"detection_out"};
  for (const auto& output : record_["outputs"].items()) keep.push_back(output.key());
  ASSERT_GE(keep.size(), 7U);
  ASSERT_NO_FATAL_FAILURE(build(Phase::kTest, keep));
  double worst = 0;
  for (const auto& [name, output] : record_["outputs"].items()) {
    const std::vector<float> values = read(name);
    const auto count = static_cast<double>(values.size());
    worst = std::max(worst, distance_to(output["sketch"], values) / std::sqrt(count));
    for (std::size_t i = 0; const double sample : output["samples"])
      worst = std::max(worst, std::abs(values.at(i++ * (values.size() / 12 + 1)) - sample));
    ASSERT_LT(worst, kTolerance) << name;
  }
  RecordProperty("worst", fmt::format("{:.1e}", worst));

  const std::vector<float> rows = read("detection_out");
  ASSERT_FALSE(record_["detections"].empty());
  auto own = rows.begin();
  for (const Json& theirs : record_["detections"]) {
    while (own != rows.end() && *own < theirs[0]) own += 7;
    ASSERT_NE(own, rows.end());
    EXPECT_TRUE(all_near({own, own + 7}, theirs, 1e-4));
    own += 7;
  }
}

TEST_P(Ultralytics, GivesTheSameAssignmentLossesAndGradients) {
  std::vector<std::string> keep;
  for (const auto& head : record_["assigned"].items()) keep.push_back(head.key() + "/targets");
  ASSERT_NO_FATAL_FAILURE(build(Phase::kTrain, keep));
  for (const auto& [head, theirs] : record_["assigned"].items()) {
    const std::vector<float> targets = read(head + "/targets");
    const Index cells = std::ssize(targets) / 14;
    std::vector<double> own;
    for (Index cell = 0; cell < 2 * cells; ++cell) {
      const Index image = cell / cells;
      if (targets[7 * cell + 2] > 0)
        own.insert(own.end(),
                   {1.0 * image, 1.0 * (cell % cells), targets[7 * cell], targets[7 * cell + 2]});
    }
    std::vector<double> expected;
    for (const Json& cell : theirs) expected.insert(expected.end(), cell.begin(), cell.end());
    ASSERT_GE(expected.size(), 12U);
    ASSERT_TRUE(all_near(own, expected, kTolerance)) << head;
  }
  for (const auto& [name, loss] : record_["losses"].items())
    EXPECT_NEAR(read(name).at(0), loss, kTolerance * loss.get<double>()) << name;

  model_.net().backward();
  double longest = 0;
  for (const Json& layer : record_["gradients"])
    longest = std::max(longest, layer[0][0].get<double>());
  double worst = 0;
  std::size_t compared = 0;
  for (const LayerWeights& layer : model_.net().graph().layers) {
    if (layer.weights.empty() || layer.type == "BatchNorm") continue;
    ++compared;
    for (int blob = 0; const Json& sketch : record_["gradients"].at(layer.name)) {
      const Tensor gradient = model_.weights().gradient(layer.weights.at(blob++));
      // A shift that a BatchNorm undoes has no gradient but for rounding.
      const double length = std::max(sketch[0].get<double>(), 1e-4 * longest);
      const double error =
          distance_to(sketch, device_->to_host(gradient.data, gradient.count())) / length;
      EXPECT_LT(error, kTolerance) << layer.name;
      worst = std::max(worst, error);
    }
  }
  EXPECT_EQ(compared, record_["gradients"].size());
  RecordProperty("worst", fmt::format("{:.1e}", worst));
}

INSTANTIATE_TEST_SUITE_P(Models, Ultralytics,
                         testing::Values("yolov8n", "yolo11n", "yolo11n-seg", "yolo26n", "yolov8s",
                                         "yolov8m-seg", "yolo11s-seg", "yolo11m", "yolo26s",
                                         "yolo26m"),
                         [](const testing::TestParamInfo<std::string>& model) {
                           std::string name = model.param;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace lungo::test
