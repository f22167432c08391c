#include "quantize/trial.hpp"

#include "base/progress.hpp"
#include "format/portable_net.hpp"
#include "runtime/memory_fit.hpp"

namespace lungo::quantize {

Trial::Trial(Candidate candidate, const std::string& database, NetOptions options, Backend& cpu)
    : model_(cpu) {
  options.seals_weights = true;
  model_.add(database.empty() ? candidate.net : with_database(candidate.net, database), options);
  // So that a few samples do not cost a large batch.
  constexpr Index kMostRows = 8;
  if (net().batch() > kMostRows && !obstacle_to_micro_batches(net().whole_graph(), false))
    net().replan(kMostRows);
  fit_memory(model_, Overhead::of(model_), {});
  set_weights(model_, match_weights(model_, std::move(candidate.weights), "the quantised model"));
  model_.allocate(0);
}

Index Trial::batches_for(Index samples) const {
  const Index wanted = divide_up(samples, std::max<Index>(net().batch(), 1));
  return net().feeds().empty() ? wanted : std::min(wanted, batches_in_epoch(net()));
}

void Trial::watch(Index samples,
                  const std::function<void(const Node&, ValueId, const Tensor&)>& see) {
  net().observe([&](const Step& step) {
    for (const auto& [id, tensor] : net().written_by(step))
      see(net().graph().nodes[step.node], id, tensor);
  });
  const Index passes = std::min(batches_for(samples) * std::ssize(net().turns()),
                                divide_up(samples, std::max<Index>(net().turns()[0].count, 1)));
  for (Index pass = 0; pass < passes; ++pass) net().forward();
  net().observe(nullptr);
}

std::vector<Score> Trial::score(Index samples, const ScoringOptions& scoring) {
  const Index batches = batches_for(samples);
  Progress progress("Scoring", "batches", batches);
  return *score_batches(net(), batches, scoring, [&](Index done) {
    progress.update(done);
    return true;
  });
}

}  // namespace lungo::quantize
