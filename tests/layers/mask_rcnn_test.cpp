// The zoo's Mask R-CNN against what tests/peers/record_mask_rcnn.py recorded from torchvision.
#include <fmt/core.h>

#include <fstream>

#include "data/annotated_record.hpp"
#include "data/fixtures.hpp"
#include "format/npy.hpp"
#include "support/json.hpp"
#include "support/noise.hpp"
#include "support/stand_in.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

class TorchvisionMaskRcnn : public testing::Test {
 protected:
  static constexpr int kBuckets = 31;

  void SetUp() override {
    if (stand_in_gpu() != nullptr) GTEST_SKIP() << "this takes a minute on the stand-in GPU";
    put_weights();
  }

  std::vector<float> weights_of(int index) const {
    const Json& tensor = record_["tensors"][index];
    Index count = 1;
    for (const Index size : tensor["shape"]) count *= size;
    return peer_noise(index, count, tensor["range"][0], tensor["range"][1]);
  }

  // Of `scale * (from - less)`.
  static std::vector<double> sketch(const float* from, const float* less, Index count,
                                    float scale) {
    std::vector<float> differences(from, from + count);
    float* difference = differences.data();
    for (Index i = 0; i < count; ++i) difference[i] = scale * (from[i] - less[i]);
    return random_sums(differences, kBuckets);
  }

  void put_weights() const {
    Json header;
    std::string bytes;
    for (int i = 0; const Json& tensor : record_["tensors"]) {
      const std::vector<float> values = weights_of(i++);
      const std::size_t start = bytes.size();
      bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
      header[tensor["name"].get<std::string>()] = {
          {"dtype", "F32"}, {"shape", tensor["shape"]}, {"data_offsets", {start, bytes.size()}}};
    }
    const std::string text = header.dump();
    std::ofstream("model.safetensors")
        << integer_bytes(text.size(), 4) << integer_bytes(0, 4) << text << bytes;
  }

  // Ellipses on noise.
  AnnotatedRecord scene(int index) const {
    const Json& image = record_["images"][index];
    const int width = image["width"];
    const int height = image["height"];
    Image pixels(width, height, 3);
    const std::vector<float> red_first = peer_noise(index, std::ssize(pixels.pixels), 64, 64);
    for (std::size_t i = 0; i < red_first.size(); ++i)
      pixels.pixels[i / 3 * 3 + 2 - i % 3] = static_cast<std::uint8_t>(red_first[i]);
    AnnotatedRecord record{.width = width, .height = height};
    for (const Json& object : image["objects"]) {
      const int label = object[0];
      const auto [left, top, right, bottom] = object[1].get<std::array<float, 4>>();
      std::vector<std::uint8_t> inside;
      for (int y = 0; y < height; ++y) {
        for (int x = 0; x < width; ++x) {
          const double across = (2.0 * x + 1 - left - right) / (right - left);
          const double down = (2.0 * y + 1 - top - bottom) / (bottom - top);
          inside.push_back(across * across + down * down < 1);
          pixels.row(y)[3 * x + 3 - label] |= 128 * inside.back();
        }
      }
      record.objects.push_back({.label = label,
                                .box = {left / width, top / height, right / width, bottom / height},
                                .mask = Mask::from_pixels(inside, width, height)});
    }
    record.datum = encoded(encode_png(pixels));
    return record;
  }

  const ScratchFolder scratch_;
  const Json record_ =
      Json::parse(contents(source_path("tests/layers/mask_rcnn_torchvision.json")));
  const std::string net_ = source_path("models/mask_rcnn_r50_fpn/net.prototxt") +
                           " --set=" + record_["settings"].get<std::string>();
};

TEST_F(TorchvisionMaskRcnn, HasTheSameDetectionsAndMasks) {
  constexpr float kMean[] = {123.675F, 116.28F, 103.53F};
  constexpr float kDeviation[] = {58.395F, 57.12F, 57.375F};
  const Shape padded{2, 3, 160, 224};
  std::vector<float> batch(padded.count());
  std::vector<float> sizes;
  for (const int index : {0, 1}) {
    const Image image = image_in(scene(index).datum);
    sizes.insert(sizes.end(), {1.0F * image.height, 1.0F * image.width, 1});
    for (int c = 0; c < 3; ++c) {
      for (int y = 0; y < image.height; ++y) {
        float* row = &batch[((index * 3 + c) * padded[2] + y) * padded[3]];
        for (int x = 0; x < image.width; ++x)
          row[x] = (image.row(y)[3 * x + 2 - c] - kMean[c]) / kDeviation[c];
      }
    }
  }
  write_npy("data.npy", padded, batch);
  write_npy("im_info.npy", {2, 3}, sizes);
  const Outcome outcome =
      run_lungo(on_test_device("predict", "--weights=model.safetensors --out=out --model=" + net_ +
                                              " data.npy im_info.npy"));
  ASSERT_EQ(outcome.status, 0) << outcome.err;

  const StoredBlob rows = read_npy("out/detection_out.npy");
  const StoredBlob masks = read_npy("out/detection_masks.npy");
  ASSERT_EQ(rows.shape, (Shape{1, 1, 20, 7}));
  ASSERT_EQ(masks.shape, (Shape{20, 1, 28, 28}));
  const std::vector<float> undecided(masks.shape.count() / 20, 0.5F);
  for (Index i = 0; i < 20; ++i) {
    SCOPED_TRACE(fmt::format("detection {}", i));
    const Json& theirs = record_["detections"].at(i);
    const float* row = &rows.values[i * 7];
    EXPECT_TRUE(
        all_near({row, row + 3}, {theirs["image"], theirs["label"], theirs["score"]}, 1e-4));
    const std::vector<double> box = {row[3] * padded[3], row[4] * padded[2], row[5] * padded[3],
                                     row[6] * padded[2]};
    EXPECT_TRUE(all_near(box, theirs["box"], 5e-3));
    const Index count = std::ssize(undecided);
    EXPECT_LT(relative_difference(sketch(&masks.values[i * count], undecided.data(), count, 1),
                                  theirs["mask"]),
              1e-3);
  }
}

TEST_F(TorchvisionMaskRcnn, HasTheSameLossesAndGradients) {
  // One step of plain SGD at this learning rate shows each gradient with all its digits.
  constexpr double kLearningRate = 1024;
  write_records("train_lmdb", {serialize(scene(0)), serialize(scene(1))});
  std::string net = run_lungo("expand " + net_).out;
  const std::string mirror = "mirror: true";
  put("net.prototxt", net.erase(net.find(mirror), mirror.size()));
  put("solver.prototxt", fmt::format("net: 'net.prototxt' base_lr: {} lr_policy: 'fixed' "
                                     "max_iter: 1 display: 1 snapshot_prefix: 'step'",
                                     kLearningRate));
  const std::string log = train("--weights=model.safetensors");
  ASSERT_EQ(record_["losses"].size(), 5U);
  for (const auto& [name, loss] : record_["losses"].items())
    EXPECT_LT(relative_difference(numbers(log, name + R"( = (\S+))"), {loss}), 1e-4) << name;

  std::map<std::string, std::vector<StoredBlob>> stepped;
  for (StoredLayer& layer : read_weights("step_iter_1.caffemodel").layers)
    stepped[layer.name] = std::move(layer.blobs);
  std::vector<double> errors;
  for (int i = 0; i < std::ssize(record_["tensors"]); ++i) {
    const Json& tensor = record_["tensors"][i];
    if (!tensor.contains("layer")) continue;
    const std::string name = tensor["name"];
    const std::vector<float> before = weights_of(i);
    const std::vector<float>& after = stepped[tensor["layer"]].at(name.ends_with("bias")).values;
    ASSERT_EQ(after.size(), before.size()) << name;
    if (!tensor.contains("gradient")) {
      EXPECT_TRUE(after == before) << name << " is frozen";
      continue;
    }
    errors.push_back(relative_difference(
        sketch(before.data(), after.data(), std::ssize(after), 1 / kLearningRate),
        tensor["gradient"]));
    // Of millions of ReLUs, a few have an input so near 0 that rounding decides their gradient.
    EXPECT_LT(errors.back(), 1e-2) << name;
  }
  ASSERT_EQ(errors.size(), 84U);
  std::ranges::sort(errors);
  EXPECT_LT(errors[errors.size() / 2], 1e-3);
  RecordProperty("gradient_errors", fmt::format("median {:.1e}, worst {:.1e}",
                                                errors[errors.size() / 2], errors.back()));
}

}  // namespace
}  // namespace lungo::test
