#include "eval/scoring.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "device/alignment.hpp"
#include "eval/test_passes.hpp"

namespace lungo {
namespace {

// Weighted means, value by value, since an output's size may differ between batches.
class Means {
 public:
  // `weight_of(score, value)` takes their positions.
  template <typename WeightOf>
  void add(const std::vector<Score>& scores, const WeightOf& weight_of) {
    sums_.resize(scores.size());
    weights_.resize(scores.size());
    for (std::size_t i = 0; i < scores.size(); ++i) {
      const std::size_t size = std::max(scores[i].values.size(), weights_[i].size());
      sums_[i].name = scores[i].name;
      sums_[i].loss_weight = scores[i].loss_weight;
      sums_[i].values.resize(size);
      weights_[i].resize(size);
      for (std::size_t at = 0; at < scores[i].values.size(); ++at) {
        sums_[i].values[at] += weight_of(i, at) * scores[i].values[at];
        weights_[i][at] += weight_of(i, at);
      }
    }
  }

  std::vector<Score> result() const {
    std::vector<Score> means = sums_;
    for (std::size_t i = 0; i < means.size(); ++i) {
      for (std::size_t at = 0; at < means[i].values.size(); ++at) {
        if (weights_[i][at] > 0) means[i].values[at] /= weights_[i][at];
      }
    }
    return means;
  }

 private:
  std::vector<Score> sums_;
  std::vector<std::vector<double>> weights_;
};

double share_of_full_batch(const Net& net, Index batch) {
  const auto feeds = net.feeds();
  if (feeds.empty()) return 1;
  const FeedSpec& source = feeds.front().second->source();
  const Index rows =
      std::min(source.batch_size, source.dataset->size() - batch * source.batch_size);
  return static_cast<double>(rows) / static_cast<double>(source.batch_size);
}

void require_to_follow(const Node& node, const Graph& graph, std::vector<Shape>& shapes) {
  std::vector<Shape> inputs;
  for (const ValueId input : node.inputs) inputs.push_back(shapes[input]);
  if (inputs == node.declaration.inputs) return;
  const Declaration now = declaration_for(node, std::move(inputs));
  for (std::size_t i = 0; i < now.weights.size(); ++i) {
    if (now.weights[i].shape != node.declaration.weights[i].shape) {
      throw Error("the shape of its weights depends on the batch size");
    }
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    shapes[node.outputs[i]] = now.outputs[i].shape;
    if (now.outputs[i].shape.count() > graph.values[node.outputs[i]].shape.count()) {
      throw Error("its top would grow");
    }
  }
}

}  // namespace

// Asks each layer now what it would say after all the other batches had been scored.
void require_last_batch_to_fit(const Graph& graph) {
  std::vector<Shape> shapes;
  for (const Value& value : graph.values) shapes.push_back(value.shape);
  std::string last_batch;
  for (const Node& node : graph.nodes) {
    if (const SourceLayer* layer = node.declaration.source) {
      const FeedSpec& source = layer->source();
      const Index rows = source.dataset->size() % source.batch_size;
      if (rows == 0) continue;
      for (const ValueId top : node.outputs) shapes[top] = shapes[top].with(0, rows);
      last_batch = fmt::format("the last batch of the {} has {} of them, not {}",
                               counted(source.dataset->size(), "record"), rows, source.batch_size);
    }
    try {
      require_to_follow(node, graph, shapes);
    } catch (const Error& error) {
      Diagnostic fault = blame_layer(error, node.name, node.where).front();
      fault.notes.push_back(last_batch);
      fault.help =
          "score whole batches with `--iterations`, or use a batch size that divides the records";
      throw Error({fault});
    }
  }
}

std::vector<Score> read_scores(Net& net) {
  std::vector<Score> scores;
  for (const ValueId id : net.graph().outputs) {
    const Value& value = net.graph().values[id];
    const std::vector<float> values = net.read(id).values;
    scores.push_back({value.name, {values.begin(), values.end()}, value.loss_weight});
  }
  net.check_labels();
  return scores;
}

std::optional<std::vector<Score>> score_batches(Net& net, Index batches,
                                                const ScoringOptions& options,
                                                const std::function<bool(Index)>& after_batch) {
  Means means;
  TestPasses passes(net, batches, options);
  while (!passes.is_done()) {
    for (const BatchScores& batch : passes.next_round())
      means.add(batch.scores, [](std::size_t, std::size_t) { return 1.0; });
    if (!after_batch(passes.batches_done())) return std::nullopt;
  }
  return passes.with_evaluations(means.result());
}

Index batches_in_epoch(const Net& net) {
  std::optional<Index> batches;
  for (const auto& [layer, feed] : net.feeds()) {
    const Index own = divide_up(feed->source().dataset->size(), feed->source().batch_size);
    if (batches.value_or(own) != own) {
      throw Error(fmt::format("layer `{}` has {} batches of data, and an earlier layer has {}",
                              layer, own, *batches),
                  "say how many to score with `--iterations`");
    }
    batches = own;
  }
  return batches.value_or(1);
}

std::optional<std::vector<Score>> score_epoch(Net& net, Index most_batches,
                                              const ScoringOptions& options,
                                              const std::function<bool(Index)>& after_batch) {
  Means by_count;
  Means by_rows;
  const std::vector<ValueId>& outputs = net.graph().outputs;
  std::vector<bool> is_counted(outputs.size());
  TestPasses passes(net, std::min(most_batches, batches_in_epoch(net)), options);
  while (!passes.is_done()) {
    for (const BatchScores& batch : passes.next_round()) {
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (std::ranges::any_of(batch.counts[i], [](double count) { return count > 0; }))
          is_counted[i] = true;
      }
      const double share = share_of_full_batch(net, batch.index);
      by_count.add(batch.scores, [&](std::size_t i, std::size_t at) {
        return at < batch.counts[i].size() ? batch.counts[i][at] : 0;
      });
      by_rows.add(batch.scores, [&](std::size_t, std::size_t) { return share; });
    }
    if (!after_batch(passes.batches_done())) return std::nullopt;
  }
  // An output's own count also knows of the labels that it ignores.
  std::vector<Score> scores = by_rows.result();
  const std::vector<Score> counted_scores = by_count.result();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (is_counted[i]) scores[i] = counted_scores[i];
  }
  return passes.with_evaluations(std::move(scores));
}

void log_class_results(const std::vector<Score>& scores) {
  for (const Score& score : scores) {
    if (!score.breakdown) continue;
    for (const ClassResult& one : score.breakdown->classes) {
      log_info(fmt::format("class{}: {:g}", one.label, one.average_precision));
    }
  }
}

void log_scores(const char* role, const std::vector<Score>& scores) {
  std::size_t first = 0;
  for (const Score& score : scores) {
    const std::size_t shown = std::min(score.values.size(), Score::kMostShown);
    for (std::size_t at = 0; at < shown; ++at) {
      const double value = score.values[at];
      const std::string weighted =
          score.loss_weight == 0
              ? ""
              : fmt::format(" (* {:g} = {:g} loss)", score.loss_weight, score.loss_weight * value);
      log_info(fmt::format("    {} net output #{}: {} = {:g}{}", role, first + at,
                           visible(score.name), value, weighted));
    }
    if (shown < score.values.size()) {
      log_info(
          fmt::format("    `{}` has {} values. It is an output because no layer reads that top; "
                      "a Silence layer hides it",
                      visible(score.name), score.values.size()));
    }
    if (score.breakdown) {
      for (const std::string& line : score.breakdown->lines())
        log_info(fmt::format("      {}", line));
    }
    first += score.values.size();
  }
}

ScoringOptions scoring_options_in(const Params& solver) {
  const auto type = solver.get<std::string>("eval_type");
  if (type != "classification" && type != "detection") {
    throw Error(solver.where("eval_type"), fmt::format("there is no `eval_type` `{}`", type),
                "choose `classification` or `detection`, or remove it: the net's layers decide");
  }
  const auto name = solver.get<std::string>("ap_version");
  if (const auto version = ap_version_named(name)) return {*version};
  throw Error(solver.where("ap_version"), fmt::format("there is no `ap_version` `{}`", name),
              "choose `11point`, `MaxIntegral` or `Integral`");
}

}  // namespace lungo
