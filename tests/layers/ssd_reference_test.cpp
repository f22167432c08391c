// Holds the detection layers, and training with them, to what the SSD fork and OpenCV computed.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "data/image.hpp"
#include "eval/scoring.hpp"
#include "format/npy.hpp"
#include "format/prototxt.hpp"
#include "runtime/weight_transfer.hpp"
#include "support/nets.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

namespace fs = std::filesystem;

// Where the fork is wrong, the right value.
StoredBlob recorded(const std::string& name) {
  return read_npy(name + (fs::exists(name + ".exact.npy") ? ".exact.npy" : ".npy"));
}

void expect_recorded(const std::vector<float>& values, const std::string& name) {
  const std::vector<float> wanted = recorded(name).values;
  ASSERT_EQ(values.size(), wanted.size()) << name;
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_NEAR(values[i], wanted[i], 1e-4 * std::max(1.F, std::abs(wanted[i])))
        << name << " " << i;
  }
}

void write_inputs(Net& net) {
  for (const auto& [name, id] : net.graph().inputs) {
    if (fs::exists(name + ".npy")) net.write(id, recorded(name).values);
  }
}

// Of the case in the working directory. Returns how many of its arrays were compared.
int check_case(bool optimize) {
  NetOptions options = kTraining;
  options.optimize = optimize;
  const auto device = open_test_device(optimize);
  Model model(*device);
  Net& net = model.add(PrototxtReader().read_net("net.prototxt"), options);
  model.allocate(1);
  write_inputs(net);
  const bool has_weight = fs::exists("norm.weight.npy");
  if (has_weight) device->write(recorded("norm.weight").values, model.weights().value(0).data);

  net.forward();
  const ValueId output = net.graph().outputs.at(0);
  const std::string top = net.graph().values[output].name;
  const Array result = net.read(output);
  expect_recorded(result.values, top);
  if (top != "loss") {
    EXPECT_EQ(result.shape.str(), recorded(top).shape.str());
  }
  int compared = 1;

  if (fs::exists(top + ".diff.npy")) net.write_gradient(output, recorded(top + ".diff").values);
  net.backward();
  for (const auto& [name, id] : net.graph().inputs) {
    if (!fs::exists(name + ".diff.npy")) continue;
    expect_recorded(net.read_gradient(id).values, name + ".diff");
    ++compared;
  }
  if (!has_weight) return compared;
  const Tensor gradient = model.weights().gradient(0);
  expect_recorded(device->to_host(gradient.data, gradient.count()), "norm.weight.diff");
  return compared + 1;
}

TEST(SsdReference, EveryLayerGivesTheRecordedValues) {
  LUNGO_NEEDS_SHARED();
  int compared = 0;
  for (const auto& entry : fs::directory_iterator(shared_path("ssd-reference"))) {
    const std::string name = entry.path().filename();
    if (!entry.is_directory() || name == "train" || name == "annotated_data") continue;
    SCOPED_TRACE(name);
    const ScratchFolder scratch;
    copy_shared("ssd-reference/" + name);
    compared += check_case(false);
    check_case(true);
  }
  EXPECT_EQ(compared, 68);
}

TEST(SsdReference, SavesTheSameCocoResults) {
  LUNGO_NEEDS_SHARED();
  const ScratchFolder scratch;
  copy_shared("ssd-reference/detection_output_keep_top_k");
  fs::rename("results", "recorded");
  check_case(true);
  const auto ours = nlohmann::json::parse(contents("results/detections.json")).flatten();
  const auto theirs = nlohmann::json::parse(contents("recorded/detections.json")).flatten();
  ASSERT_EQ(ours.size(), 20U * 7);
  for (const auto& entry : theirs.items()) {
    EXPECT_NEAR(ours.at(entry.key()).get<double>(), entry.value().get<double>(), 0.011)
        << entry.key();
    EXPECT_EQ(ours.at(entry.key()).is_number_integer(), entry.key().ends_with("_id"));
  }
}

TEST(SsdReference, GivesAllThreeMeanAveragePrecisions) {
  LUNGO_NEEDS_SHARED();
  const ScratchFolder scratch;
  copy_shared("ssd-reference/detection_evaluate_map");
  const TestNet net(contents("net.prototxt"), {.state = {Phase::kTest}});
  write_inputs(net.net());
  for (const std::string version : {"11point", "MaxIntegral", "Integral"}) {
    const std::string log = contents("solver_" + version + ".log");
    const Score score = score_batches(net.net(), 1, {*ap_version_named(version)}, [](Index) {
                          return true;
                        })->at(0);
    EXPECT_TRUE(all_near(score.values, numbers(log, "detection_eval = (\\S+)"), 1e-6)) << version;
    std::vector<double> classes;
    for (const ClassResult& one : score.breakdown->classes) {
      if (one.detections > 0) classes.push_back(one.average_precision);
    }
    EXPECT_TRUE(all_near(classes, numbers(log, "class\\d: (\\S+)"), 1e-6)) << version;
    EXPECT_NEAR(score.breakdown->figures.at(0).value, score.values[0] * 5 / 4, 1e-9);
  }
}

void expect_detections(const std::string& folder, const std::string& stem, const std::string& top,
                       const std::vector<float>& means, float scale) {
  const ScratchFolder scratch;
  copy_shared("corpus/pretrained/" + folder);
  const Image image = decode_image(contents("input.png"), static_cast<int>(means.size())).image;
  const std::string planes = planes_of(image);
  std::vector<float> pixels(planes.size());
  for (std::size_t i = 0; i < planes.size(); ++i) {
    const auto level = static_cast<float>(static_cast<unsigned char>(planes[i]));
    pixels[i] = (level - means[i * means.size() / planes.size()]) * scale;
  }
  const auto device = open_test_device();
  Model model(*device);
  Net& net =
      model.add(PrototxtReader().read_net(stem + ".prototxt"),
                {.state = {Phase::kTest},
                 .keep = {"mbox_loc", "mbox_conf_flatten", "mbox_priorbox"},
                 .input_shapes = {{"data", {1, image.channels, image.height, image.width}}}});
  model.allocate(1);
  load_weights(model, {stem + ".caffemodel"});
  net.write(net.graph().inputs.at("data"), pixels);
  net.forward();
  for (const std::string blob : {"mbox_loc", "mbox_conf_flatten", "mbox_priorbox", top.c_str()}) {
    expect_recorded(net.read(net.find(blob)).values, "out." + blob);
  }
}

TEST(PublishedDetectors, FindTheirQrCodesAndFaces) {
  LUNGO_NEEDS_SHARED();
  expect_detections("wechat_qr_detect", "detect", "detection_output", {0}, 1 / 255.F);
  expect_detections("yufacedetectnet_v1", "yufacedetectnet-open-v1", "detection_out",
                    {103.94F, 116.78F, 123.68F}, 1);
}

}  // namespace
}  // namespace lungo::test
