// The update rules against formulas in double precision, and the learning rate policies against
// known rates.
#include <cmath>
#include <map>

#include <filesystem>
#include "data/fixtures.hpp"
#include "format/prototxt.hpp"
#include "solvers/learning_rate.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

constexpr int kInputs = 70;  // More than one block of the update kernel, and not a whole number.
constexpr int kRecords = 12;
constexpr int kRecordsInStep = 4;
constexpr int kSteps = 6;
constexpr double kLearningRate = 0.01;

// y = w.x + frozen + w.relu(x) + bias, fitted to the label. Both layers share w.
constexpr const char* kNet = R"(
var { batch: 4 }
layer { name: "data" type: "Data" top: "x" top: "label"
        data_param { source: "db" backend: LMDB batch_size: "${batch}" } }
layer { name: "relu" type: "ReLU" bottom: "x" top: "positive" }
layer { name: "a" type: "InnerProduct" bottom: "x" top: "a" inner_product_param { num_output: 1 }
        param { name: "w" lr_mult: 0.5 decay_mult: 3 } param { lr_mult: 0 } }
layer { name: "b" type: "InnerProduct" bottom: "positive" top: "b"
        inner_product_param { num_output: 1 }
        param { name: "w" } param { lr_mult: 2 decay_mult: 0 } }
layer { name: "y" type: "Eltwise" bottom: "a" bottom: "b" top: "y" }
layer { name: "loss" type: "EuclideanLoss" bottom: "y" bottom: "label" top: "loss" }
)";

struct Value {
  double weight = 0;
  double lr_mult = 1;
  double decay_mult = 1;
  double first = 0;
  double second = 0;
};

struct Forces {
  double loss;
  double decay;
  double learning_rate;
  int step;  // From 1.

  double sum() const { return loss + decay; }
};

struct Rule {
  const char* type;
  const char* fields;
  int histories;
  double (*change)(Value&, const Forces&);
};

std::ostream& operator<<(std::ostream& out, const Rule& rule) {
  return out << rule.type;
}

void move_moments(Value& v, double gradient) {
  v.first = 0.8 * v.first + 0.2 * gradient;
  v.second = 0.95 * v.second + 0.05 * gradient * gradient;
}

const std::vector<Rule> kRules = {
    {"SGD", "momentum: 0.8", 1,
     [](Value& v, const Forces& f) { return v.first = 0.8 * v.first + f.learning_rate * f.sum(); }},
    {"Nesterov", "momentum: 0.8", 1,
     [](Value& v, const Forces& f) {
       const double before = v.first;
       v.first = 0.8 * before + f.learning_rate * f.sum();
       return 1.8 * v.first - 0.8 * before;
     }},
    {"AdaGrad", "delta: 0.01", 1,
     [](Value& v, const Forces& f) {
       v.first += f.sum() * f.sum();
       return f.learning_rate * f.sum() / (std::sqrt(v.first) + 0.01);
     }},
    {"RMSProp", "rms_decay: 0.9 delta: 0.01", 1,
     [](Value& v, const Forces& f) {
       v.first = 0.9 * v.first + 0.1 * f.sum() * f.sum();
       return f.learning_rate * f.sum() / (std::sqrt(v.first) + 0.01);
     }},
    {"AdaDelta", "momentum: 0.9 delta: 0.01", 2,
     [](Value& v, const Forces& f) {
       v.first = 0.9 * v.first + 0.1 * f.sum() * f.sum();
       const double move = f.sum() * std::sqrt(v.second + 0.01) / std::sqrt(v.first + 0.01);
       v.second = 0.9 * v.second + 0.1 * move * move;
       return f.learning_rate * move;
     }},
    {"Adam", "momentum: 0.8 momentum2: 0.95 delta: 0.01", 2,
     [](Value& v, const Forces& f) {
       move_moments(v, f.sum());
       const double correction =
           std::sqrt(1 - std::pow(0.95, f.step)) / (1 - std::pow(0.8, f.step));
       return f.learning_rate * correction * v.first / (std::sqrt(v.second) + 0.01);
     }},
    {"AdamW", "momentum: 0.8 momentum2: 0.95 delta: 0.01", 2,
     [](Value& v, const Forces& f) {
       move_moments(v, f.loss);
       const double mean = v.first / (1 - std::pow(0.8, f.step));
       const double square = v.second / (1 - std::pow(0.95, f.step));
       return f.learning_rate * (mean / (std::sqrt(square) + 0.01) + f.decay);
     }},
};

struct Variant {
  const char* settings;
  double l2 = 0;
  double l1 = 0;
  double longest = INFINITY;  // For the gradient of a step's mean loss.
};

const std::vector<Variant> kVariants = {
    {.settings = "weight_decay=0.05", .l2 = 0.05},
    {.settings = "weight_decay=0.05,regularization_type=L1", .l1 = 0.05},
    {.settings = "weight_decay=0.05,clip_gradients=6", .l2 = 0.05, .longest = 6},
    {.settings = "weight_decay=0.05,iter_size=4,batch=1", .l2 = 0.05},
    // The limit is on the sum of the two batches' gradients.
    {.settings = "clip_gradients=12,iter_size=2,batch=2", .longest = 6},
};

float input(int record, int i) {
  return static_cast<float>(Random(record).below(i, 200) - 100) / 100;
}

// The values of w, then the frozen bias, then the trained one.
std::vector<Value> start_values() {
  std::vector<Value> values(kInputs);
  for (int i = 0; i < kInputs; ++i) values[i] = {input(kRecords, i) / 4, 0.5, 3};
  values[0].weight = 0;  // L1 leaves a zero alone.
  values.push_back({0.25, 0, 1});
  values.push_back({-0.5, 2, 0});
  return values;
}

std::vector<double> gradient_at(const std::vector<Value>& values, int step) {
  std::vector<double> gradient(values.size());
  for (int row = 0; row < kRecordsInStep; ++row) {
    const int record = (step * kRecordsInStep + row) % kRecords;
    std::vector<double> slopes(values.size(), 1);
    for (int i = 0; i < kInputs; ++i)
      slopes[i] = input(record, i) + std::max(input(record, i), 0.F);
    double miss = -(record % 3);
    for (std::size_t i = 0; i < values.size(); ++i) miss += slopes[i] * values[i].weight;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i].lr_mult > 0) gradient[i] += miss * slopes[i] / kRecordsInStep;
    }
  }
  return gradient;
}

struct Expected {
  std::vector<Value> values = start_values();
  int clipped_steps = 0;

  Expected(const Rule& rule, const Variant& variant) {
    for (int step = 0; step < kSteps; ++step) {
      const std::vector<double> gradient = gradient_at(values, step);
      double length = 0;
      for (const double part : gradient) length = std::hypot(length, part);
      if (length > variant.longest) ++clipped_steps;
      for (std::size_t i = 0; i < values.size(); ++i) {
        Value& v = values[i];
        if (v.lr_mult == 0) continue;
        const double sign = v.weight == 0 ? 0 : std::copysign(1, v.weight);
        v.weight -= rule.change(v, {gradient[i] * std::min(1.0, variant.longest / length),
                                    v.decay_mult * (variant.l2 * v.weight + variant.l1 * sign),
                                    v.lr_mult * kLearningRate * std::pow(0.5, step / 4), step + 1});
      }
    }
  }

  std::vector<double> history(int histories) const {
    std::vector<double> all;
    for (const Value& v : values) all.push_back(v.first);
    for (const Value& v : values) all.push_back(v.second);
    all.resize(histories * values.size());
    return all;
  }
};

// A file repeats a shared weight in each of its layers.
void put_weights(const std::string& path, const std::vector<Value>& values) {
  std::vector<float> all;
  all.reserve(values.size());
  for (const Value& v : values) all.push_back(static_cast<float>(v.weight));
  const StoredBlob shared{Shape{1, kInputs}, {all.begin(), all.begin() + kInputs}};
  std::filesystem::remove(path);
  write_weights(path, {"",
                       {{"a", "InnerProduct", {shared, {Shape{1}, {all[kInputs]}}}},
                        {"b", "InnerProduct", {shared, {Shape{1}, {all[kInputs + 1]}}}}}});
}

class UpdateRules : public testing::TestWithParam<Rule> {
 protected:
  UpdateRules() {
    std::vector<Datum> datums;
    for (int record = 0; record < kRecords; ++record) {
      datums.push_back({.shape = Shape{kInputs, 1, 1}, .label = record % 3});
      for (int i = 0; i < kInputs; ++i) datums.back().floats.push_back(input(record, i));
    }
    write_datums("db", datums);
    put("net.prototxt", kNet);
    put("solver.prototxt", GetParam().fields + std::string(R"(
        net: "net.prototxt" weights: "start.caffemodel" snapshot_prefix: "run" max_iter: 6
        base_lr: 0.01 lr_policy: "step" gamma: 0.5 stepsize: 4)"));
    put_weights("start.caffemodel", start_values());
  }

  ScratchFolder scratch;
};

TEST_P(UpdateRules, FollowTheirFormulas) {
  const Rule& rule = GetParam();
  for (const Variant& variant : kVariants) {
    SCOPED_TRACE(variant.settings);
    const Expected expected(rule, variant);
    if (std::isfinite(variant.longest)) {
      EXPECT_GT(expected.clipped_steps, 0);
      EXPECT_LT(expected.clipped_steps, kSteps);
    }
    train(std::string("--set=type=") + rule.type + "," + variant.settings);
    put_weights("expected.caffemodel", expected.values);
    EXPECT_TRUE(
        all_near(weights_in("run_iter_6.caffemodel"), weights_in("expected.caffemodel"), 1e-6));
    EXPECT_TRUE(all_near(values_of(read_state("run_iter_6.solverstate").history),
                         expected.history(rule.histories), 1e-5));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, UpdateRules, testing::ValuesIn(kRules),
                         testing::PrintToStringParamName());

TEST(LearningRate, FollowsEachPolicy) {
  const std::map<std::string, std::map<int, double>> cases = {
      {"'fixed'", {{0, 2}, {99, 2}}},
      {"'step' gamma: 0.1 stepsize: 30", {{0, 2}, {29, 2}, {30, 0.2}, {60, 0.02}}},
      {"'multistep' gamma: 0.5 stepvalue: [10, 50]", {{9, 2}, {10, 1}, {49, 1}, {50, 0.5}}},
      {"'multistep' gamma: 0.5 stepvalue: [4, 2]", {{3, 2}, {4, 1}, {5, 0.5}}},
      {"'multistep' gamma: 0.5 stepvalue: [-1, 0, 7, 7]",
       {{0, 1}, {1, 0.5}, {7, 0.25}, {8, 0.125}}},
      {"'multistep'", {{0, 2}, {99, 2}}},
      {"'fixed' gamma: -1", {{0, 2}, {99, 2}}},
      {"'exp' gamma: 0.5", {{0, 2}, {1, 1}, {4, 0.125}}},
      {"'inv' gamma: 0.5 power: 2", {{0, 2}, {2, 0.5}, {6, 0.125}}},
      {"'poly' power: 2", {{0, 2}, {50, 0.5}, {90, 0.02}, {100, 0}, {150, 0}}},
      {"'sigmoid' gamma: -0.1 stepsize: 50", {{40, 1.4621172}, {50, 1}, {60, 0.5378828}}},
      {"'cosine'", {{0, 2}, {25, 1.7071068}, {50, 1}, {100, 0}}},
      {"'cosine' min_lr: 0.5", {{0, 2}, {50, 1.25}, {100, 0.5}}},
      {"'fixed' warmup_iter: 10", {{0, 0}, {5, 1}, {9, 1.8}, {10, 2}, {11, 2}}},
      {"'poly' power: 1 warmup_iter: 20 warmup_factor: 0.5", {{0, 1}, {10, 1.35}, {20, 1.6}}},
  };
  for (const auto& [policy, rates] : cases) {
    const LearningRate learning_rate(
        PrototxtReader().parse_solver("base_lr: 2 max_iter: 100 lr_policy: " + policy));
    for (const auto& [iteration, expected] : rates) {
      EXPECT_NEAR(learning_rate.at(iteration), expected, 1e-6) << policy << " at " << iteration;
    }
  }
}

}  // namespace
}  // namespace lungo::test
