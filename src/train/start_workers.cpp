#include "train/start_workers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "device/elementwise.hpp"
#include "train/snapshot/snapshot.hpp"

namespace lungo {
namespace {

// What decides when the workers meet, what they exchange, and how they update.
std::vector<std::pair<std::string, std::string>> terms_of(const Solver& solver) {
  const Model& model = solver.model();
  const Params& params = solver.params();
  std::vector<std::pair<std::string, std::string>> terms = {
      {"the first iteration", std::to_string(solver.iteration())},
      {"the number of test nets", std::to_string(model.size())},
      {"`type`", params.get<std::string>("type")},
      {"the layers",
       fmt::format("{} {} {} {}", fmt::join(describe_layers(model, true), ""),
                   fmt::join(describe_layers(model, false), ""), model.weights().trained_floats(),
                   model.net().graph().nodes.size())},
      {"`keep_best`", params.get<std::string>("keep_best")}};
  for (const char* field : {"sync_batch_norm", "test_initialization"})
    terms.emplace_back(fmt::format("`{}`", field), fmt::format("{}", params.get<bool>(field)));
  for (const char* field : {"max_iter", "iter_size", "display", "test_interval", "snapshot",
                            "early_stop", "skip_limit"})
    terms.emplace_back(fmt::format("`{}`", field), std::to_string(params.get<int>(field)));
  for (const char* field : {"base_lr", "momentum", "weight_decay"})
    terms.emplace_back(fmt::format("`{}`", field), fmt::format("{}", params.get<float>(field)));
  for (int net = 0; net < model.size(); ++net) {
    terms.emplace_back("a batch size", std::to_string(model.net(net).batch()));
    terms.emplace_back("`test_iter`", std::to_string(solver.net(net).test_iterations));
    for (const auto& [layer, feed] : model.net(net).feeds()) {
      terms.emplace_back(fmt::format("the number of records of layer `{}`", layer),
                         std::to_string(feed->source().dataset->size()));
    }
  }
  return terms;
}

void require_same_terms(const Solver& solver) {
  for (const auto& [what, own] : terms_of(solver)) {
    const std::vector<std::string> all = solver.process_group().gather(own);
    const auto other = std::ranges::find_if(all, [&](const auto& one) { return one != all[0]; });
    if (other == all.end()) continue;
    throw Error(fmt::format("worker {} differs from worker 0 in {}", other - all.begin(), what),
                "give every worker the same files and the same flags");
  }
}

void require_right_sums(Backend& device) {
  const int workers = device.process_group().workers();
  const Memory probe = device.allocate(1, "a test of the workers' sums");
  fill(device, 1, static_cast<float>(device.process_group().seat().worker + 1), probe.get());
  device.all_reduce(probe.get(), 1);
  const float sum = device.to_host(probe.get(), 1)[0];
  if (2 * sum == static_cast<float>(workers * (workers + 1))) return;
  throw Error(fmt::format("the workers' numbers from 1 to {} add up to {}", workers, sum),
              "the link between them is faulty; between GPUs, try NCCL_P2P_DISABLE=1");
}

// Another kind of CPU may round a filler's draws otherwise.
void spread_weights(Model& model) {
  Backend& device = model.device();
  const Weights& weights = model.weights();
  if (!device.process_group().leads()) device.zero(weights.values(), weights.floats());
  for (Index first = 0; first < weights.floats(); first += kBucketFloats)
    device.all_reduce(weights.values() + first, std::min(kBucketFloats, weights.floats() - first));
}

}  // namespace

void start_workers(Solver& solver) {
  if (solver.process_group().workers() == 1) return;
  require_same_terms(solver);
  require_right_sums(solver.model().device());
  spread_weights(solver.model());
}

}  // namespace lungo
