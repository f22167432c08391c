#include "train/solver.hpp"

#include <algorithm>
#include <random>

namespace lungo {
namespace {

void require_something_to_train(const Graph& graph, const Params& net) {
  if (std::ranges::none_of(graph.values,
                           [](const Value& value) { return value.loss_weight != 0; })) {
    throw Error(
        net.where(), "the training net has no loss",
        "add a loss layer such as SoftmaxWithLoss; a deploy file cannot be trained as it is");
  }
}

}  // namespace

Solver::Solver(const Params& params, PrototxtReader& reader, Backend& device,
               const SolverOptions& options)
    : params_(params),
      model_(device),
      updater_(params, device, model_.weights()),
      guard_(device, model_.weights(), count_in(params, "skip_limit", 1)),
      ema_(params, device, model_.weights()),
      learning_rate_(params),
      batches_(params.get<int>("iter_size")),
      losses_averaged_(count_in(params, "average_loss", 1)) {
  for (const char* field : {"max_iter", "display", "snapshot", "test_interval", "warmup_iter",
                            "keep_last", "early_stop"}) {
    count_in(params, field, 0);
  }
  const bool synchronizes = params.get<bool>("sync_batch_norm");
  if (synchronizes && params.get<bool>("split_batch_norm")) {
    throw Error(params.where("split_batch_norm"),
                "BatchNorm cannot be both synchronised over workers and split into micro-batches",
                "remove `sync_batch_norm` or `split_batch_norm`");
  }
  device.expect_steps();
  nets_ = read_solver_nets(params, reader);
  reader.require_settings_used();
  NetState& training = nets_[0].state;
  training.level = options.level.value_or(training.level);
  training.stages.insert(training.stages.end(), options.stages.begin(), options.stages.end());
  for (const SolverNet& net : nets_) {
    NetOptions how{.state = net.state,
                   .backward = model_.size() == 0,
                   .optimize = options.optimize,
                   .interactive = options.interactive};
    how.one_epoch = !how.backward && params.get<bool>("test_each_record_once");
    if (how.backward) {
      how.normalizing_workers = synchronizes ? process_group().workers() : 1;
      how.keep_all = debug_info_ =
          params.get<bool>("debug_info") || net.params.get<bool>("debug_info");
    }
    const Net& added = model_.add(net.params, how);
    if (how.backward) require_something_to_train(added.graph(), net.params);
  }
}

Overhead Solver::overhead() const {
  const bool keeps_last_weights = params_.get<bool>("snapshot_diff") && !model_.device().is_gpu();
  const Index floats = updater_.floats() + guard_.floats() + ema_.floats() +
                       (keeps_last_weights ? model_.weights().floats() : 0);
  return Overhead::of(model_, floats * kFloatBytes);
}

MemoryUse Solver::fit_memory(std::optional<Index> limit,
                             const std::optional<MemoryChoices>& earlier) {
  return lungo::fit_memory(model_, overhead(), {limit, params_.get<bool>("split_batch_norm")},
                           earlier);
}

void Solver::allocate(std::optional<std::uint64_t> seed) {
  const auto given = params_.get<Index>("random_seed");
  const std::uint64_t own = seed.value_or(given >= 0 ? given : std::random_device()());
  seed_ = std::stoull(process_group().leaders(std::to_string(own)));
  model_.allocate(seed_);
  for (const auto& [layer, feed] : model_.net().feeds())
    feed->expect_batches(params_.get<Index>("max_iter") * batches_);
  updater_.allocate();
  guard_.allocate();
  ema_.allocate();
  pass_.emplace(model_, batches_);
  losses_.emplace(model_.device(), losses_averaged_);
}

void Solver::compute_gradients() {
  guard_.begin_step();
  try {
    float* loss = losses_->begin_iteration();
    model_.device().run_step([&] { pass_->run(loss); });
  } catch (const Error& error) {
    try {
      guard_.cancel_step();  // What is saved now must not hold a part of this step.
    } catch (const DeviceFault&) {
      throw error;  // It may name the layer at fault.
    }
    throw;
  } catch (...) {
    guard_.cancel_step();
    throw;
  }
}

void Solver::update() {
  guard_.judge(iteration_, losses_->latest());
  updater_.apply(iteration_, learning_rate_.at(iteration_), guard_);
  ema_.follow(iteration_);
  ++iteration_;
}

void Solver::rehearse(const Net::Observer& observer) {
  const auto finish = [&] {
    model_.net().observe(nullptr);
    guard_.cancel_step();
  };
  guard_.begin_step();
  model_.net().observe(observer);
  try {
    pass_->run_apart();
  } catch (const Error&) {
    finish();
    throw;
  }
  finish();
}

}  // namespace lungo
