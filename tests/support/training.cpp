#include "support/training.hpp"

#include <cmath>
#include <regex>

#include "data/fixtures.hpp"
#include "support/stand_in.hpp"

namespace lungo::test {
namespace {

constexpr const char* kSmallNet = R"(name: "small"
var { classes: 3  head: "scores"  batch: 4  test_batch: 4 }
layer { name: "data" type: "Data" top: "data" top: "label" include { phase: TRAIN }
        data_param { source: "db" backend: LMDB batch_size: "${batch}" shuffle: true }
        transform_param { crop_size: 6 mirror: true mean_value: 128 scale: 0.01 } }
layer { name: "data" type: "Data" top: "data" top: "label" include { phase: TEST }
        data_param { source: "db" backend: LMDB batch_size: "${test_batch}" }
        transform_param { crop_size: 6 mean_value: 128 scale: 0.01 } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 5 kernel_size: 3 weight_filler { type: "xavier" } } }
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "conv" }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "drop" type: "Dropout" bottom: "conv" top: "conv" }
layer { name: "${head}" type: "InnerProduct" bottom: "conv" top: "scores"
        inner_product_param { num_output: "${classes}" weight_filler { type: "xavier" } } }
layer { name: "accuracy" type: "Accuracy" bottom: "scores" bottom: "label" top: "accuracy"
        include { phase: TEST } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" top: "loss" }
)";

constexpr const char* kSmallSolver = R"(
net: "net.prototxt"
base_lr: 0.01
lr_policy: "fixed"
max_iter: 12
display: 1
snapshot_prefix: "run"
)";

}  // namespace

std::string on_test_device(const std::string& verb, const std::string& flags) {
  return verb + (stand_in_gpu() != nullptr ? " --gpu=0 " : " --gpu=none ") + flags;
}

Outcome try_training(const std::string& flags) {
  return run_lungo(on_test_device("train", "--solver=solver.prototxt " + flags));
}

std::string train(const std::string& flags) {
  const Outcome outcome = try_training(flags);
  if (outcome.status != 0) throw std::runtime_error("training failed:\n" + outcome.err);
  return outcome.err;
}

void put_small_job(const std::string& solver) {
  std::vector<Datum> datums(11);
  for (int i = 0; i < std::ssize(datums); ++i) datums[i] = raw_datum(noise(8, 8, 3, i), i % 3);
  write_datums("db", datums);
  put("net.prototxt", kSmallNet);
  put("solver.prototxt", solver + kSmallSolver);
}

std::vector<std::string> matches(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1),
          std::sregex_token_iterator()};
}

std::vector<double> numbers(const std::string& text, const std::string& pattern) {
  std::vector<double> values;
  for (const std::string& match : matches(text, pattern)) values.push_back(std::stod(match));
  return values;
}

std::vector<double> values_of(const std::vector<StoredBlob>& blobs) {
  std::vector<double> values;
  for (const StoredBlob& blob : blobs) {
    values.insert(values.end(), blob.values.begin(), blob.values.end());
  }
  return values;
}

std::vector<double> weights_in(const std::string& caffemodel) {
  std::vector<StoredBlob> blobs;
  for (const StoredLayer& layer : read_weights(caffemodel).layers) {
    blobs.insert(blobs.end(), layer.blobs.begin(), layer.blobs.end());
  }
  return values_of(blobs);
}

double relative_difference(const std::vector<double>& actual, const std::vector<double>& expected) {
  if (actual.size() != expected.size()) return INFINITY;
  double apart = 0;
  double whole = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    apart += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    whole += expected[i] * expected[i];
  }
  return std::sqrt(apart / whole);
}

testing::AssertionResult all_near(const std::vector<double>& actual,
                                  const std::vector<double>& expected, double tolerance) {
  if (actual.empty() || actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " values against " << expected.size();
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= tolerance) continue;
    return testing::AssertionFailure()
           << "value " << i << " is " << actual[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace lungo::test
