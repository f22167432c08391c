#include "format/stored_files.hpp"

#include <cmath>

#include <filesystem>
#include "format/hdf5_file.hpp"
#include "lungo/error.hpp"
#include "proto/stored.pb.h"
#include "support/testing.hpp"

namespace lungo::test {
namespace {

const StoredBlob kBlob{{2, 3}, {1, 2, 3, 4, 5, -6.5F}, {6, 5, 4, 3, 2, 1}};
const StoredWeights kWeights{"net",
                             {{"relu", "ReLU", {}}, {"ip", "InnerProduct", {kBlob, {{}, {7}}}}}};
const StoredState kState{12, "a.caffemodel", {kBlob}, 3, {}};

void expect_same(const StoredBlob& got, const StoredBlob& expected) {
  EXPECT_EQ(got.shape, expected.shape);
  EXPECT_EQ(got.values, expected.values);
  EXPECT_EQ(got.diff, expected.diff);
  EXPECT_EQ(got.four_axes, expected.four_axes);
}

TEST(StoredFiles, BlobsAndWeightsComeBackAsWritten) {
  const ScratchFolder scratch;
  for (const StoredBlob& blob : {kBlob, StoredBlob{{1, 1, 1, 2}, {1, 2}, {}, true}}) {
    std::filesystem::remove("blob");
    write_blob("blob", blob);
    expect_same(read_blob("blob"), blob);
  }
  write_weights("weights", kWeights);
  const StoredWeights weights = read_weights("weights");
  EXPECT_EQ(weights.net_name, "net");
  ASSERT_EQ(weights.layers.size(), 2U);
  EXPECT_EQ(weights.layers[1].name, "ip");
  EXPECT_EQ(weights.layers[1].type, "InnerProduct");
  expect_same(weights.layers[1].blobs.at(0), kBlob);
  expect_same(weights.layers[1].blobs.at(1), {{}, {7}});
}

TEST(StoredFiles, StatesComeBackAsWritten) {
  const ScratchFolder scratch;
  StoredState written = kState;
  written.run = StoredRun{~0ULL, {12, 40}, {{1, "data", Index{1} << 40}}, {0.5F, 0.25F}};
  write_state("state", written);
  const StoredState state = read_state("state");
  EXPECT_EQ(state.iteration, 12);
  EXPECT_EQ(state.weights_path, "a.caffemodel");
  EXPECT_EQ(state.current_step, 3);
  expect_same(state.history.at(0), kBlob);
  const StoredRun& run = state.run.value();
  EXPECT_EQ(run.seed, ~0ULL);
  EXPECT_EQ(run.passes, written.run->passes);
  EXPECT_EQ(run.recent_losses, written.run->recent_losses);
  EXPECT_EQ(run.cursors.at(0).net, 1);
  EXPECT_EQ(run.cursors.at(0).layer, "data");
  EXPECT_EQ(run.cursors.at(0).position, Index{1} << 40);
}

TEST(StoredFiles, OnlyOldBlobsFitAShapeWithoutItsLeadingOnes) {
  StoredBlob bias{{1, 1, 1, 2}, {1, 2}, {}, true};
  EXPECT_TRUE(bias.fits({2}));
  EXPECT_FALSE(bias.fits({2, 1}));
  bias.four_axes = false;
  EXPECT_FALSE(bias.fits({2}));
}

TEST(StoredFiles, ReadsWhatCaffeWrote) {
  LUNGO_NEEDS_SHARED();
  const ScratchFolder scratch;
  const std::string folder = shared_path("corpus/stored/");
  const StoredBlob mean = read_blob(folder + "mean.binaryproto");
  EXPECT_EQ(mean.shape, (Shape{1, 3, 10, 12}));
  write_blob("mean", mean);
  EXPECT_EQ(contents("mean"), contents(folder + "mean.binaryproto"));

  const StoredState state = read_state(folder + "adam/tiny_iter_10.solverstate");
  EXPECT_EQ(state.iteration, 10);
  EXPECT_EQ(state.history.size(), 8U);
  EXPECT_FALSE(state.run);
  write_state("state", state);
  EXPECT_EQ(contents("state"), contents(folder + "adam/tiny_iter_10.solverstate"));

  std::vector<StoredBlob> blobs;
  for (const StoredLayer& layer : read_weights(folder + "sgd/tiny_iter_0.caffemodel").layers) {
    blobs.insert(blobs.end(), layer.blobs.begin(), layer.blobs.end());
  }
  ASSERT_EQ(blobs.size(), 4U);
  EXPECT_EQ(blobs[0].shape, (Shape{4, 3, 3, 3}));
  EXPECT_EQ(blobs[1].values, std::vector<float>(4, 0.1F));
}

TEST(StoredFiles, AFileOfTheWrongKindIsNamed) {
  const ScratchFolder scratch;
  write_weights("a.caffemodel", kWeights);
  write_state("a.solverstate", kState);
  EXPECT_TRUE(mentions(error_of([] { read_state("a.caffemodel"); }),
                       {"holds weights", "--snapshot=a.solverstate"}));
  EXPECT_TRUE(mentions(error_of([] { read_weights("a.solverstate"); }),
                       {"is a solver state", "`a.caffemodel`"}));
  EXPECT_TRUE(mentions(error_of([] { read_blob("a.caffemodel"); }), {"not a .binaryproto"}));

  write_blob("mean", kBlob);
  Hdf5File::create("keras", "file").append_rows("dense/kernel", {1}, kBlob.values.data());
  const std::string whole = contents("a.caffemodel");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "is empty"},
      {"name: \"a\"\nlayer { }\n", "is text, not a .caffemodel"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"},
      {"\xEF\xBB\xBF\r\n<!DOCTYPE HTML>", "an HTML page"},
      {"PK\x03\x04", "PyTorch checkpoint"},
      {"\x1f\x8b\x08", "gzip"},
      {contents("mean"), "a mean image"},
      {contents("keras"), "holds no weights of Caffe's"},
      {whole.substr(0, whole.size() - 9), "is cut short: it has"},
      {whole.substr(0, whole.size() - 9), "at least 9 B more"},
  };
  for (const auto& bad : cases) {
    EXPECT_TRUE(mentions(error_of([&] { read_weights(put("bad", bad.first)); }), {bad.second}));
  }
}

TEST(StoredFiles, ReadsOldLayersAndNvcaffesRawData) {
  const ScratchFolder scratch;
  const auto set_raw = [](pb::BlobProto& blob, int type, const auto& values) {
    blob.mutable_shape()->add_dim(std::ssize(values));
    blob.set_raw_data_type(type);
    blob.set_raw_data(values.data(), values.size() * sizeof values[0]);
  };
  pb::StoredNet net;
  pb::StoredNet::V0Layer& v0 = *net.add_layers()->mutable_layer();
  v0.set_name("zero");
  v0.set_type("conv");
  set_raw(*v0.add_blobs(), 0, std::vector{0.5, -3.0});
  pb::StoredNet::V1Layer& v1 = *net.add_layers();
  v1.set_name("one");
  v1.set_type(14);
  set_raw(*v1.add_blobs(), 1, std::vector{0.1F});
  set_raw(*v1.add_blobs(), 2, std::vector<std::uint16_t>{0x3C00, 0xC100, 0x0001, 0x7BFF, 0xFC00});

  const StoredWeights weights = read_weights(put("old", net.SerializeAsString()));
  EXPECT_EQ(weights.layers.at(0).name + weights.layers.at(0).type, "zeroConvolution");
  EXPECT_EQ(weights.layers.at(1).name + weights.layers.at(1).type, "oneInnerProduct");
  expect_same(weights.layers[0].blobs.at(0), {{2}, {0.5F, -3}});
  expect_same(weights.layers[1].blobs.at(0), {{1}, {0.1F}});
  expect_same(weights.layers[1].blobs.at(1), {{5}, {1, -2.5F, 0x1p-24F, 65504, -INFINITY}});

  set_raw(*v1.add_blobs(), 3, std::vector{1});
  EXPECT_TRUE(mentions(error_of([&] { read_weights(put("old", net.SerializeAsString())); }),
                       {"no kind of float"}));
}

TEST(StoredFiles, ReadsEachPublishedModel) {
  LUNGO_NEEDS_SHARED();
  const std::vector<std::tuple<std::string, std::string, Shape>> models = {
      {"cifar10_quick_v1format/cifar10_quick_iter_5000", "conv1", {32, 3, 5, 5}},
      {"mtcnn/det1.caffemodel", "conv1", {10, 3, 3, 3}},
      {"yufacedetectnet_v1/yufacedetectnet-open-v1.caffemodel", "conv1_1", {16, 3, 3, 3}}};
  for (const auto& [file, name, shape] : models) {
    StoredWeights weights = read_weights(shared_path("corpus/pretrained/" + file));
    std::erase_if(weights.layers, [](const StoredLayer& layer) { return layer.blobs.empty(); });
    EXPECT_EQ(weights.layers.at(0).name, name);
    EXPECT_EQ(weights.layers.at(0).type, "Convolution");
    EXPECT_EQ(weights.layers.at(0).blobs.at(0).shape, shape);
  }
}

TEST(StoredFiles, DamageIsRefused) {
  const ScratchFolder scratch;
  write_blob("short", {{2, 3}, {1, 2}});
  EXPECT_TRUE(mentions(error_of([] { read_blob("short"); }), {"shape 2x3 holds 2 values"}));

  // The format cannot show a cut between two layers, so this file has one layer.
  write_weights("weights", {"net", {kWeights.layers[1]}});
  write_blob("blob", kBlob);
  const std::string weights = contents("weights");
  const std::string blob = contents("blob");
  for (std::size_t length = 0; length < weights.size(); ++length) {
    EXPECT_THROW(read_weights(put("cut", weights.substr(0, length))), Error) << length;
  }
  for (std::size_t length = 0; length < blob.size(); ++length) {
    EXPECT_THROW(read_blob(put("cut", blob.substr(0, length))), Error) << length;
  }
}

}  // namespace
}  // namespace lungo::test
