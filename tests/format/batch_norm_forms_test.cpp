// Weights load into a net that stores its normalisations in another form, and compute the same.
#include <fmt/core.h>

#include <filesystem>
#include "format/hdf5_file.hpp"
#include "format/prototxt.hpp"
#include "runtime/weight_transfer.hpp"
#include "support/nets.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

using Strings = std::vector<std::string>;

const std::string kNorm =
    "layer { name: 'norm' type: 'BatchNorm' bottom: 'y' top: 'y' batch_norm_param { eps: 0.5 } }";
const std::string kScale =
    "layer { name: 'scale' type: 'Scale' bottom: 'y' top: 'y'"
    "  scale_param { bias_term: true filler { type: 'gaussian' } bias_filler { type: 'gaussian' } "
    "} }";
const std::string kFiveBlobs =
    "layer { name: 'norm' type: 'BatchNorm' bottom: 'y' top: 'y'"
    "  batch_norm_param { eps: 0.5 scale_bias: true } }";

struct Head {
  std::string type = "Convolution";
  std::string options = "convolution_param { kernel_size: 2 group: 2";

  std::string with_bias(bool bias) const {
    return fmt::format(
        "layer {{ name: 'head' type: '{}' bottom: 'x' top: 'y' {} num_output: 4 bias_term: {}"
        "  weight_filler {{ type: 'gaussian' }} bias_filler {{ type: 'gaussian' }} }} }}",
        type, options, bias);
  }
};

class Loading : public testing::Test {
 protected:
  // Leaves the weights, with the statistics of a few steps, in `run_iter_3.caffemodel`.
  static void train_net(const std::string& layers) {
    put("solver.prototxt",
        "base_lr: 0.001 lr_policy: 'fixed' max_iter: 3 random_seed: 1 snapshot_prefix: 'run' "
        "net_param {"
        "layer { name: 'x' type: 'DummyData' top: 'x' dummy_data_param { shape { dim: [3, 4, 2, 2] "
        "}"
        "  data_filler { type: 'gaussian' mean: 1 } } }" +
            layers +
            "layer { name: 'zero' type: 'Eltwise' bottom: ['y', 'y'] top: 'z' loss_weight: 1 } }");
    train();
  }

  std::vector<double> output_of(const std::string& layers,
                                const std::string& weights = "run_iter_3.caffemodel") {
    Model model(*device);
    Net& net = model.add(PrototxtReader().parse_net("input: 'x' input_dim: [1, 4, 2, 2]" + layers),
                         {.state = {Phase::kTest}});
    model.allocate(0);
    report = load_weights(model, {weights});
    net.write(net.graph().inputs.at("x"),
              std::vector<float>{1, -2, 3, 0, 2, 1, -1, 4, 0, 3, 1, -3, 2, 2, -1, 1});
    net.forward();
    const std::vector<float> y = net.read(net.find("y")).values;
    return {y.begin(), y.end()};
  }

  ScratchFolder scratch;
  std::unique_ptr<Backend> device = open_test_device();
  LoadReport report;
};

TEST_F(Loading, FoldsBatchNormAndScaleIntoANetWithoutThem) {
  const std::vector<std::pair<Head, std::string>> cases = {
      {{}, kNorm + kScale},
      {{}, kNorm},
      {{"Deconvolution"}, kNorm + kScale},
      {{"InnerProduct", "inner_product_param {"}, kNorm + kScale},
      {{"InnerProduct", "inner_product_param { transpose: true"}, kNorm + kScale}};
  bool bias = false;
  for (const auto& [head, tail] : cases) {
    const std::string whole = head.with_bias(bias) + tail;
    bias = !bias;
    train_net(whole);
    const std::vector<double> expected = output_of(whole);
    EXPECT_EQ(report.folded, Strings{});
    EXPECT_TRUE(all_near(output_of(head.with_bias(true)), expected, 1e-4)) << whole;
    EXPECT_EQ(report.folded, Strings{"head"});
    EXPECT_EQ(report.unused, Strings{});
  }
}

TEST_F(Loading, FoldsNothingThatWouldChangeTheResult) {
  const std::string head = Head().with_bias(true);
  train_net(head + kNorm);
  output_of(head + "layer { name: 'renamed' type: 'BatchNorm' bottom: 'y' top: 'y' }");
  EXPECT_EQ(report.unused, Strings{"norm"});
  train_net(head + "layer { name: 'aside' type: 'BatchNorm' bottom: 'y' top: 'other' }");
  output_of(head);
  EXPECT_EQ(report.unused, Strings{"aside"});
  train_net(head + "layer { type: 'ReLU' bottom: 'y' top: 'y' }" + kNorm);
  output_of(head);
  EXPECT_EQ(report.unused, Strings{"norm"});
}

TEST_F(Loading, TakesBothOfNvcaffesOrdersIntoBatchNormAndScale) {
  const std::string head = Head().with_bias(false);
  train_net(head + kNorm + kScale);
  const std::vector<double> expected = output_of(head + kNorm + kScale);

  const std::vector<StoredLayer> layers = read_weights("run_iter_3.caffemodel").layers;
  std::vector<StoredBlob> norm = layers.at(2).blobs;
  for (int sum = 0; sum < 2; ++sum) {
    for (float& value : norm[sum].values) value /= norm[2].values[0];
  }
  const std::vector<StoredBlob>& scale = layers.at(3).blobs;
  const StoredBlob meaningless{{1}, {7}};
  std::vector<StoredBlob> older = {scale[0], scale[1], norm[0], norm[1], meaningless};
  for (StoredBlob& blob : older) blob.shape = {1, blob.shape[0], 1, 1};

  for (const auto& blobs : {{norm[0], norm[1], meaningless, scale[0], scale[1]}, older}) {
    std::filesystem::remove("nv");
    write_weights("nv", {"", {layers[1], {"norm", "BatchNorm", blobs, {"y"}, {"y"}, 0.5F}}});
    EXPECT_TRUE(all_near(output_of(head + kNorm + kScale, "nv"), expected, 1e-4));
    EXPECT_EQ(report.converted, Strings{"norm"});
    EXPECT_TRUE(all_near(output_of(Head().with_bias(true), "nv"), expected, 1e-4));
    EXPECT_TRUE(mentions(error_of([&] { output_of(head + kNorm, "nv"); }),
                         {"layer `norm`", "4 and 4 and 1,"}));
  }
}

TEST_F(Loading, ConvertsBetweenThreeBlobsAndFive) {
  const std::string head = Head().with_bias(false);
  for (const auto& [from, to] :
       {std::pair{kNorm + kScale, kFiveBlobs}, {kNorm, kFiveBlobs}, {kFiveBlobs, kNorm + kScale}}) {
    train_net(head + from);
    const std::vector<double> expected = output_of(head + from);
    EXPECT_TRUE(all_near(output_of(head + to), expected, 1e-4)) << from;
    EXPECT_EQ(report.converted, Strings{"norm"});
    EXPECT_EQ(report.fresh.size() + report.unused.size(), 0U);
  }
}

TEST_F(Loading, TakesHdf5WhichHoldsASharedBlobOnce) {
  const auto scale = [](const char* name, const char* bottom) {
    return fmt::format(
        "layer {{ name: '{}' type: 'Scale' bottom: '{}' top: 'y' param {{ name: 'shared' }}"
        "  scale_param {{ bias_term: true }} }}",
        name, bottom);
  };
  {
    Hdf5File file = Hdf5File::create("weights.h5", "file");
    for (const auto& [dataset, value] : {std::pair{"data/b/0", 2.0F},
                                         {"data/b/1", 1.0F},
                                         {"data/a/x/1", 5.0F},
                                         {"diff/b/0", 9.0F}}) {
      file.append_rows(dataset, {4}, std::vector<float>(4, value).data());
    }
  }
  EXPECT_EQ(output_of(scale("b", "x") + scale("a/x", "y"), "weights.h5").at(0),
            2 * (2 * 1 + 1) + 5);
  EXPECT_EQ(report.loaded, (Strings{"b", "a/x"}));
}

}  // namespace
}  // namespace lungo::test
