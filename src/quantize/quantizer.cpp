#include "quantize/quantizer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "layer/registry.hpp"
#include "quantize/sensitivity.hpp"
#include "quantize/trial.hpp"

namespace lungo::quantize {
namespace {

// The outputs of which more is better, from 0 to 1.
std::set<std::string> scores_of(const deploy::DeployedNet& net) {
  std::set<std::string> names;
  for (const deploy::DeployedLayer& layer : net.layers) {
    for (const ValueId id : layer.node.outputs) {
      const bool is_accuracy =
          role_of(layer.params) == LayerRole::kAccuracy && net.shape(id).count() == 1;
      if (std::ranges::count(net.outputs, id) > 0 && (is_accuracy || is_evaluated(net.graph, id)))
        names.insert(net.name(id));
    }
  }
  return names;
}

class Quantizer {
 public:
  Quantizer(const deploy::Request& request, const Options& options, Backend& cpu)
      : options_(options), cpu_(cpu), twins_(request, cpu), watched_(scores_of(twins_.folded())) {}

  Quantized run() {
    twins_.make(calibrate());
    if (twins_.made().empty()) {
      throw Error(twins_.folded().request.net.where(), "the net has no filters worth quantising",
                  "use it as it is");
    }
    ranked_ = sensitivities(twins_, options_.database, cpu_);
    const std::size_t spared = watched_.empty() ? outliers() : spared_for_score(outliers());
    Quantized result{.model = twins_.with(all_but(spared)),
                     .layers = std::ssize(ranked_) - static_cast<Index>(spared),
                     .is_judged = !watched_.empty()};
    result.layers_in_int8 =
        std::ranges::count(result.model.weights.layers, kQuantizedType, &StoredLayer::type);
    for (const Sensitivity& kept : std::span(ranked_).first(spared))
      result.kept_float.push_back(twins_.folded().layers[kept.layer].node.name);
    return result;
  }

 private:
  Trial trial_of(const LayerSet& quantized) const {
    return {twins_.with(quantized), options_.database, twins_.folded().request.options, cpu_};
  }

  Calibration calibrate() const {
    Trial trial = trial_of({});
    const std::vector<Node>& nodes = trial.net().graph().nodes;
    Calibration inputs = twins_.empty_calibration();
    std::map<ValueId, std::vector<InputStatistics*>> readers;
    for (auto& [layer, input] : inputs) {
      const auto node = std::ranges::find(nodes, twins_.identity_of(layer), &Node::identity);
      LUNGO_CHECK(node != nodes.end());
      readers[node->inputs[0]].push_back(&input);
    }
    trial.watch(options_.samples, [&](const Node& /*node*/, ValueId id, const Tensor& tensor) {
      for (InputStatistics* input : readers[id]) {
        input->values.add(tensor);
        input->windows.add(cpu_, tensor);
      }
    });
    return inputs;
  }

  std::vector<double> scores_with(const LayerSet& quantized) const {
    std::vector<double> values;
    for (const Score& score : trial_of(quantized).score(options_.samples, options_.scoring)) {
      if (watched_.contains(score.name)) values.push_back(score.values.at(0));
    }
    return values;
  }

  LayerSet all_but(std::size_t most_sensitive) const {
    LayerSet chosen;
    for (const Sensitivity& one : std::span(ranked_).subspan(most_sensitive))
      chosen.insert(one.layer);
    return chosen;
  }

  // A few layers often make most of the noise. A score on a few hundred images that the net has
  // learnt is too coarse to show that, so they are spared without asking it.
  std::size_t outliers() const {
    constexpr double kTimesTheMedian = 5;
    constexpr double kHarmless = 1e-4;
    const double limit = std::max(kTimesTheMedian * ranked_[ranked_.size() / 2].noise, kHarmless);
    const auto count =
        std::ranges::count_if(ranked_, [&](const Sensitivity& one) { return one.noise > limit; });
    return std::min<std::size_t>(count, ranked_.size() / 10);
  }

  // Twice as many each time, until the score holds.
  std::size_t spared_for_score(std::size_t spared) const {
    const std::vector<double> before = scores_with({});
    for (; spared < ranked_.size(); spared = std::max<std::size_t>(2 * spared, 1)) {
      const std::vector<double> after = scores_with(all_but(spared));
      double drop = 0;
      for (std::size_t i = 0; i < before.size(); ++i) drop = std::max(drop, before[i] - after[i]);
      log_info(fmt::format("With {} in float32, the score on the calibration data falls by {:.4f}",
                           counted(static_cast<Index>(spared), "sensitive layer"), drop));
      if (drop <= options_.max_drop) return spared;
    }
    throw Error(fmt::format("even its least sensitive layers lower the score by more than {}",
                            options_.max_drop),
                "allow more with `--max_drop`, or judge by more data with `--samples`");
  }

  const Options& options_;
  Backend& cpu_;
  Twins twins_;
  std::set<std::string> watched_;
  std::vector<Sensitivity> ranked_;
};

}  // namespace

Quantized quantized(const deploy::Request& request, const Options& options, Backend& cpu) {
  return Quantizer(request, options, cpu).run();
}

}  // namespace lungo::quantize
