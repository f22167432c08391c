// MatMul, LayerNorm, GroupNorm and MultiHeadAttention, held to their formulas in double precision.
#include <cmath>

#include "support/nets.hpp"

namespace lungo::test {
namespace {

using namespace verify;

using Doubles = std::vector<double>;

Array rounded(const Shape& shape, const Doubles& values) {
  return {shape, {values.begin(), values.end()}};
}

// On both paths, so in both layouts. `offset` is added to the first bottom.
void expect_formula(const LayerCase& layer, const std::function<Arrays(const Arrays&)>& formula,
                    float offset = 0) {
  SCOPED_TRACE(layer.options + " on " + layer.inputs[0].shape.str());
  for (const bool optimize : {false, true}) {
    const auto device = open_test_device(optimize);
    // A convolution, which makes NHWC, might round large values.
    Trial trial(specimen_of(layer, optimize && offset == 0), *device, optimize, 1);
    Arrays given = trial.given();
    for (float& value : given.at("x0").values) value += offset;
    trial.set("x0", given.at("x0").values);
    const Arrays expected = formula(given);
    Arrays actual = trial.run();
    std::erase_if(actual, [&](const auto& entry) { return !expected.contains(entry.first); });
    EXPECT_TRUE(within(compare(expected, actual), 3e-5)) << "optimize " << optimize;
  }
}

TEST(MatMul, BroadcastsTransposesAndScales) {
  const LayerCase layer{"MatMul",
                        "matmul_param { transpose_a: true scale: -2 }",
                        {normal({2, 1, 4, 6}), normal({3, 4, 5})}};
  expect_formula(layer, [](const Arrays& given) {
    Doubles y(2UL * 3 * 6 * 5);
    for (Index i = 0; i < std::ssize(y); ++i) {
      for (Index k = 0; k < 4; ++k) {
        y[i] -= 2.0 * given.at("x0").values[(i / 90 * 4 + k) * 6 + i / 5 % 6] *
                given.at("x1").values[(i / 30 % 3 * 4 + k) * 5 + i % 5];
      }
    }
    return Arrays{{"y0", rounded({2, 3, 6, 5}, y)}};
  });
}

TEST(MatMul, MultipliesEveryRowByASharedMatrix) {
  const LayerCase layer{
      "MatMul", "matmul_param { transpose_b: true }", {normal({2, 3, 4}), normal({5, 4})}};
  expect_formula(layer, [](const Arrays& given) {
    Doubles y(2UL * 3 * 5);
    for (Index i = 0; i < std::ssize(y); ++i) {
      for (Index k = 0; k < 4; ++k)
        y[i] += 1.0 * given.at("x0").values[i / 5 * 4 + k] * given.at("x1").values[i % 5 * 4 + k];
    }
    return Arrays{{"y0", rounded({2, 3, 5}, y)}};
  });
}

TEST(MatMul, KeepsSamplesApartOnlyAlongALeadingAxisOfBothBottoms) {
  const auto apart = [](const Shape& a, const Shape& b) {
    const TestNet net(specimen_of({"MatMul", "", {normal(a), normal(b)}}).prototxt());
    return net->graph().nodes.back().declaration.samples_apart;
  };
  EXPECT_TRUE(apart({4, 2, 3}, {4, 3, 2}));
  EXPECT_TRUE(apart({4, 2, 3}, {1, 3, 2}));
  EXPECT_FALSE(apart({4, 4}, {4, 4}));
  EXPECT_FALSE(apart({4, 4, 2, 3}, {4, 3, 2}));
}

// The two functions give the group and the weight of the value at an index.
void expect_norm(const LayerCase& layer, const std::function<Index(Index)>& group_of,
                 const std::function<Index(Index)>& weight_of) {
  const auto formula = [&](const Arrays& given) {
    const auto& [shape, x] = given.at("x0");
    const std::vector<float>& dy = given.at("gradient of y0").values;
    const std::vector<float>& scale = given.at("layer[0]").values;
    std::map<Index, std::vector<Index>> groups;
    for (Index i = 0; i < shape.count(); ++i) groups[group_of(i)].push_back(i);
    Doubles y(x.size());
    Doubles dx(x.size());
    for (const auto& group : groups) {
      const auto mean_of = [&](const auto& term) {
        double sum = 0;
        for (const Index i : group.second) sum += term(i);
        return sum / static_cast<double>(group.second.size());
      };
      const std::vector<float>& values = given.at("x0").values;
      const double mean = mean_of([&](Index i) { return values[i]; });
      const double deviation =
          std::sqrt(mean_of([&](Index i) { return std::pow(values[i] - mean, 2); }) + 1e-5);
      const auto z = [&](Index i) { return (values[i] - mean) / deviation; };
      const auto dz = [&](Index i) { return 1.0 * dy[i] * scale[weight_of(i)]; };
      const double mean_dz = mean_of(dz);
      const double mean_product = mean_of([&](Index i) { return dz(i) * z(i); });
      for (const Index i : group.second) {
        y[i] = z(i) * scale[weight_of(i)] + given.at("layer[1]").values[weight_of(i)];
        dx[i] = (dz(i) - mean_dz - z(i) * mean_product) / deviation;
      }
    }
    return Arrays{{"y0", rounded(shape, y)}, {"gradient of x0", rounded(shape, dx)}};
  };
  for (const float offset : {0.0F, 1e5F}) expect_formula(layer, formula, offset);
}

TEST(LayerNorm, FollowsItsFormulaEvenWhenTheMeanDwarfsTheSpread) {
  expect_norm(
      {"LayerNorm", "", {normal({2, 3, 1100})}}, [](Index i) { return i / 1100; },
      [](Index i) { return i % 1100; });
  expect_norm(
      {"LayerNorm", "layer_norm_param { axis: 2 }", {normal({2, 3, 4, 5})}},
      [](Index i) { return i / 20; }, [](Index i) { return i % 20; });
  expect_norm(
      {"LayerNorm", "layer_norm_param { axis: 1 num_axes: 1 }", {normal({2, 9, 20, 30})}},
      [](Index i) { return i / 5400 * 600 + i % 600; }, [](Index i) { return i / 600 % 9; });
}

TEST(GroupNorm, FollowsItsFormulaEvenWhenTheMeanDwarfsTheSpread) {
  expect_norm(
      {"GroupNorm", "group_norm_param { group: 2 }", {normal({3, 6, 25, 44})}},
      [](Index i) { return i / 3300; }, [](Index i) { return i / 1100 % 6; });
}

TEST(TransformerLayers, TakeImagesWithChannelsLast) {
  const auto device = open_test_device();
  const Draw image = normal({2, 96, 3, 3});
  for (const LayerCase& layer :
       std::vector<LayerCase>{{"GroupNorm", "", {image}},
                              {"LayerNorm", "layer_norm_param { axis: 1 num_axes: 1 }", {image}},
                              {"MultiHeadAttention", "", {image}}}) {
    const Trial trial(specimen_of(layer, true), *device, true, 1);
    EXPECT_EQ(trial.net().graph().nodes.back().layout, Layout::kChannelsLast) << layer.name;
  }
}

struct AttentionFormula {
  // A bottom's value and its gradient, or the top's gradient and its value.
  using Cell = std::pair<double, double*>;
  // A run of each head's features in a blob, and the same in its gradient.
  struct Operand {
    std::string blob;
    Index width;
    Index first = 0;
  };

  Arrays operator()(const Arrays& given) const {
    const Shape& top = given.at("gradient of y0").shape;
    const Shape& key_shape = given.at(key.blob).shape;
    const auto tokens_of = [](const Shape& s) { return s.rank() == 3 ? s[1] : s.count(2); };
    const Index keys = tokens_of(key_shape);
    std::map<std::string, Doubles> found;

    for (Index head = 0; head < top[0] * heads; ++head) {
      // Each feature of each token, with the place for its result.
      const auto cells = [&](const Operand& in, const std::string& result) {
        const auto& [shape, values] = given.at(in.blob);
        Doubles& results = found[result];
        results.resize(values.size());
        const Index tokens = tokens_of(shape);
        const Index features = shape.count(1) / tokens;
        std::vector<Cell> all;
        for (Index i = 0; i < tokens * in.width; ++i) {
          const Index token = i / in.width;
          const Index feature = head % heads * (features / heads) + in.first + i % in.width;
          const Index at =
              head / heads * shape.count(1) +
              (shape.rank() == 3 ? token * features + feature : feature * tokens + token);
          all.emplace_back(values[at], &results[at]);
        }
        return all;
      };
      const auto q = cells(query, gradient_name(query.blob));
      const auto k = cells(key, gradient_name(key.blob));
      const auto v = cells(value, gradient_name(value.blob));
      const auto y = cells({"gradient of y0", value.width}, "y0");
      for (Index i = 0; i < tokens_of(top); ++i) {
        attend(&q[i * key.width], k.data(), v.data(), &y[i * value.width],
               causal ? std::min(i + 1, keys) : keys);
      }
      if (!given.contains("gradient of y1")) continue;
      const auto copy = cells({"gradient of y1", value.width}, "y1");
      for (std::size_t i = 0; i < v.size(); ++i) {
        *copy[i].second = v[i].first;
        *v[i].second += copy[i].first;
      }
    }
    Arrays arrays;
    for (const auto& [name, values] : found) {
      const std::string like = name[0] == 'y' ? gradient_name(name) : name.substr(name.find('x'));
      arrays[name] = rounded(given.at(like).shape, values);
    }
    return arrays;
  }

  void attend(const Cell* q, const Cell* k, const Cell* v, const Cell* y, Index keys) const {
    Doubles p(keys);
    Doubles dp(keys);
    double sum = 0;
    double mean_dp = 0;
    for (Index j = 0; j < keys; ++j) {
      double score = 0;
      for (Index f = 0; f < key.width; ++f) score += q[f].first * k[j * key.width + f].first;
      for (Index f = 0; f < value.width; ++f) dp[j] += y[f].first * v[j * value.width + f].first;
      sum += p[j] = std::exp(scale * score);
      mean_dp += p[j] * dp[j];
    }
    for (Index j = 0; j < keys; ++j) {
      const double share = p[j] / sum;
      const double dscore = scale * share * (dp[j] - mean_dp / sum);
      for (Index f = 0; f < value.width; ++f) {
        *y[f].second += share * v[j * value.width + f].first;
        *v[j * value.width + f].second += share * y[f].first;
      }
      for (Index f = 0; f < key.width; ++f) {
        *q[f].second += dscore * k[j * key.width + f].first;
        *k[j * key.width + f].second += dscore * q[f].first;
      }
    }
  }

  Index heads;
  Operand query;
  Operand key;
  Operand value;
  double scale;
  bool causal = false;
};

LayerCase attention(const std::string& options, const std::vector<Draw>& inputs, int tops = 1) {
  return {"MultiHeadAttention", "attention_param { " + options + " }", inputs, tops};
}

TEST(MultiHeadAttention, AttendsFromTokensToAnImage) {
  expect_formula(attention("num_heads: 2 scale: 0.3",
                           {normal({2, 5, 6}), normal({2, 6, 4, 7}), normal({2, 10, 4, 7})}),
                 AttentionFormula{2, {"x0", 3}, {"x1", 3}, {"x2", 5}, 0.3});
}

TEST(MultiHeadAttention, DividesOneBottomAsYolo11Does) {
  expect_formula(attention("num_heads: 2 key_dim: 4", {normal({2, 32, 3, 5})}, 2),
                 AttentionFormula{2, {"x0", 4}, {"x0", 4, 4}, {"x0", 8, 8}, 0.5});
}

// The sizes make a CPU take several heads at a time with some left over, or part of a head.
TEST(MultiHeadAttention, IsTheSameInBlocks) {
  for (const bool causal : {false, true}) {
    for (const auto& [batch, queries, keys] : {std::array<Index, 3>{7, 260, 300}, {2, 901, 640}}) {
      expect_formula(attention(causal ? "causal: true" : "",
                               {normal({batch, queries, 2}), normal({batch, keys, 2}),
                                normal({batch, keys, 1})}),
                     AttentionFormula{1, {"x0", 2}, {"x1", 2}, {"x2", 1}, std::sqrt(0.5), causal});
    }
  }
}

TEST(MultiHeadAttention, TakesScoresWhoseExponentialsOverflow) {
  const auto device = open_test_device();
  const Draw x = normal({1, 2, 1});
  Trial trial(specimen_of(attention("", {x, x, x})), *device, true, 1);
  trial.set("x0", std::vector<float>{100, -100});
  trial.set("x1", std::vector<float>{20, 30});
  trial.set("x2", std::vector<float>{1, 2});
  EXPECT_EQ(trial.forward().at("y0").values, (std::vector<float>{2, 1}));
}

TEST(MultiHeadAttention, PlansMemoryThatIsLinearInTheTokens) {
  const auto floats = [](Index tokens) {
    const TestNet net(specimen_of(attention("num_heads: 4", {normal({2, tokens, 48})})).prototxt());
    return net->plan().arena_floats;
  };
  constexpr Index kTokens = 16384;
  EXPECT_LT(floats(2 * kTokens), floats(kTokens) * 21 / 10);
  EXPECT_LT(floats(kTokens), kTokens * kTokens / 8) << "one head's scores would be 8 times that";
}

TEST(TransformerLayers, TakeAnEmptyBatch) {
  const auto device = open_test_device();
  const Draw empty = normal({0, 96, 2, 3});
  for (const LayerCase& layer :
       std::vector<LayerCase>{{"MatMul", "", {normal({1, 1, 4, 2}), empty}},
                              {"MatMul", "", {empty, normal({3, 4})}},
                              {"LayerNorm", "", {empty}},
                              {"GroupNorm", "", {empty}},
                              {"MultiHeadAttention", "", {empty}}}) {
    const Arrays results = Trial(specimen_of(layer), *device, true, 1).run();
    EXPECT_EQ(results.at("y0").shape[0], 0) << layer.name;
    for (const auto& [name, array] : results)
      EXPECT_EQ(array.values, std::vector<float>(array.values.size())) << layer.name << name;
  }
}

TEST(TransformerLayers, RefuseWhatCannotWorkWithThePlaceAndARemedy) {
  const Draw x = normal({2, 5, 8});
  const auto layer_norm = [&](const std::string& options) {
    return LayerCase{"LayerNorm", "layer_norm_param { " + options + " }", {x}};
  };
  const std::vector<std::pair<LayerCase, std::string>> refusals = {
      {{"MatMul", "", {x, normal({8})}}, "2 or more axes"},
      {{"MatMul", "", {x, x}}, "a 5x8 matrix by a 5x8 one"},
      {{"MatMul", "", {x, normal({3, 8, 2})}}, "2x5x8 and 3x8x2 do not broadcast"},
      {{"MatMul", "", {normal({1, 2, 1, 3, 3}), normal({2, 2, 2, 3, 3})}}, "not neighbours"},
      {layer_norm("axis: 3"), "no axis 3"},
      {layer_norm("num_axes: 2"), "2 axes of shape 2x5x8 from axis 2"},
      {layer_norm("num_axes: 0"), "from 1 to 1"},
      {layer_norm("eps: -1"), "below 0"},
      {layer_norm("affine: false bias_term: true"), "is not `affine`"},
      {layer_norm("bias_term: false bias_filler {}"), "`bias_filler` has no weight"},
      {{"GroupNorm", "", {x}}, "5 channels into 32 groups"},
      {{"GroupNorm", "group_norm_param { group: 0 }", {x}}, "into 0 groups"},
      {{"GroupNorm", "", {normal({32})}}, "2 or more axes"},
      {attention("num_heads: 0", {x}), "`num_heads` of 1 or more"},
      {attention("num_heads: 3", {x, x, x}), "8 features of shape 2x5x8 among 3 heads"},
      {attention("", {x, x}), "2 bottoms"},
      {attention("", {normal({2, 6})}), "3 or 4 axes"},
      {attention("", {x}), "a head's 8 features"},
      {attention("key_dim: 4", {x}), "less than half"},
      {attention("key_dim: 2", {x, x, x}), "a single bottom"},
      {attention("", {x, x, x}, 2), "second top"},
      {attention("", {x, x, normal({3, 5, 8})}), "one batch size"},
      {attention("", {x, normal({2, 5, 4}), x}), "as many features"},
      {attention("", {x, x, normal({2, 4, 8})}), "as many tokens"},
  };
  for (const auto& refusal : refusals) {
    EXPECT_TRUE(mentions(error_of([&] { TestNet net(specimen_of(refusal.first).prototxt()); }),
                         {"layer `layer`: ", refusal.second, "--> net.prototxt:", "help: "}));
  }
}

}  // namespace
}  // namespace lungo::test
