#include "runtime/memory_fit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/machine_memory.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "device/alignment.hpp"
#include "plan/recomputation.hpp"

namespace lungo {
namespace {

constexpr Index kLeastWorkspaceBytes = 16 * kMebibyte;

// The largest number from 1 to `most` that holds, or 0.
template <typename Holds>
Index largest(Index most, const Holds& holds) {
  Index good = 0;
  for (Index bad = most + 1; good + 1 < bad;) {
    const Index middle = good + (bad - good) / 2;
    (holds(middle) ? good : bad) = middle;
  }
  return good;
}

Index recomputed_layers(const Plan& plan) {
  return std::ranges::count_if(plan.steps, &Step::recomputes);
}

double work_for_batch(const Net& net) {
  const Work work = work_of(net.graph(), net.plan());
  const Index parts = net.micro_batches().per_batch(net.batch());
  const Index rows = net.micro_batches().rows(net.batch());
  const double fill = parts == 1 ? 1 : static_cast<double>(net.batch()) / static_cast<double>(rows);
  return fill * work.total() + static_cast<double>(std::ssize(net.turns()) - parts) * work.forward;
}

class Fitter {
 public:
  Fitter(Model& model, const Overhead& overhead, const MemoryRules& rules)
      : model_(model),
        device_(model.device()),
        overhead_(overhead),
        rules_(rules),
        room_(overhead.room.held + overhead.room.free),
        limit_(std::min(rules.limit.value_or(room_), room_)),
        usual_{use().total(), device_.workspace_limit(), work_for_batch(model.net()),
               recomputed_layers(model.net().plan())} {}

  MemoryUse fit(const std::optional<MemoryChoices>& earlier) {
    const bool is_usual = !earlier || (earlier->workspace_bytes == usual_.workspace_bytes &&
                                       std::ranges::count(earlier->most_rows, 0) == model_.size());
    if (is_usual && fits()) return use();
    if (device_.is_gpu() && !fits()) first().spare_memory();
    if (!earlier || !follow(*earlier)) {
      if (earlier && !is_usual) start_over();
      if (!plan_anew()) refuse();
      if (earlier && !is_same(*earlier)) {
        log_info("The snapshot's memory plan does not suit this run, so sums may round otherwise");
      }
    }
    // The device forgets what was only tried, and a GPU plans the rest before its first step.
    device_.limit_workspace(device_.workspace_limit());
    for (int index = 0; device_.is_gpu() && index < model_.size(); ++index)
      reserve_all(model_.net(index).graph(), device_);
    trim_heap();
    log_what_was_done();
    return use();
  }

 private:
  MemoryUse use() const { return {model_, overhead_}; }
  bool fits() const { return use().total() <= limit_; }
  Net& first() const { return model_.net(); }

  bool is_same(const MemoryChoices& earlier) const {
    const MemoryChoices now = MemoryChoices::of(model_);
    return now.workspace_bytes == earlier.workspace_bytes && now.most_rows == earlier.most_rows;
  }

  // A layer may show only in a micro-batch that it mixes samples, as a Reshape with a fixed batch
  // does.
  std::optional<Diagnostic> obstacle_to_splitting(const Net& net, bool split_batch_norm) const {
    if (auto obstacle = obstacle_to_micro_batches(net.whole_graph(), split_batch_norm))
      return obstacle;
    MicroBatches micro_batches = net.micro_batches();
    micro_batches.most_rows = 1;
    try {
      const Graph micro_batch = divided(net.whole_graph(), micro_batches);
      if (coupling_layer(micro_batch, true) != nullptr)
        return obstacle_to_micro_batches(micro_batch, true);
    } catch (const Error& error) {
      return error.diagnostics().front();
    }
    return std::nullopt;
  }

  bool can_split(const Net& net) const {
    return net.batch() > 1 && !obstacle_to_splitting(net, rules_.split_batch_norm);
  }

  bool try_plan(Net& net, Index most_rows, bool recompute) {
    net.replan(most_rows);
    if (!fits() && recompute && net.micro_batches().trains)
      net.replan(most_rows, (limit_ - use().beside_arena()) / kFloatBytes);
    return fits();
  }

  // Micro-batches are made as equal as they can be. If none fits, it leaves the smallest.
  bool split(Net& net, bool recompute) {
    const Index rows = largest(net.batch(), [&](Index n) { return try_plan(net, n, recompute); });
    const Index parts = divide_up(net.batch(), std::max<Index>(rows, 1));
    return try_plan(net, divide_up(net.batch(), parts), recompute) ||
           (rows > 0 && try_plan(net, rows, recompute));
  }

  void limit_workspace(Index bytes) {
    device_.limit_workspace(bytes);
    for (int index = 0; index < model_.size(); ++index) model_.net(index).replan(0);
  }

  void start_over() { limit_workspace(usual_.workspace_bytes); }

  bool follow(const MemoryChoices& choices) {
    if (std::ssize(choices.most_rows) != model_.size()) return false;
    limit_workspace(std::clamp<Index>(choices.workspace_bytes, 0, usual_.workspace_bytes));
    for (int index = 0; index < model_.size(); ++index) {
      if (choices.most_rows[index] <= 0) continue;
      if (!can_split(model_.net(index))) return false;
      model_.net(index).replan(choices.most_rows[index]);
    }
    return try_plan(first(), first().micro_batches().most_rows, true);
  }

  // Splitting a test costs next to nothing, so the tests make way, and then take what is left.
  bool plan_anew() {
    while (!fits() && device_.is_gpu() && device_.workspace_limit() > kLeastWorkspaceBytes)
      limit_workspace(std::max(device_.workspace_limit() / 4, kLeastWorkspaceBytes));
    if (fits()) return true;
    std::vector<Net*> tests;
    for (int index = 0; index < model_.size(); ++index) {
      Net& net = model_.net(index);
      if (!net.micro_batches().trains && can_split(net)) tests.emplace_back(&net)->replan(1);
    }
    if (!fits() && !(first().micro_batches().trains && fit_training())) return false;
    for (Net* test : tests) split(*test, false);
    return true;
  }

  // More micro-batches cost no more than a few, unless each is normalised by itself.
  bool fit_training() {
    if (try_plan(first(), 0, true)) return true;
    if (!can_split(first())) return false;
    return (coupling_layer(first().whole_graph()) == nullptr && split(first(), false)) ||
           split(first(), true);
  }

  Index largest_batch_that_fits() {
    Net& net = model_.largest_net();
    const Index rows = net.micro_batches().most_rows;
    const Index batch = largest(net.micro_batches().rows(net.batch()) - 1, [&](Index n) {
      try {
        return try_plan(net, n, true);
      } catch (const Error&) {
        return false;
      }
    });
    try_plan(net, rows, true);
    return batch;
  }

  [[noreturn]] void refuse() {
    // With a little to spare, since no two runs start with quite the same heap.
    const Index least = divide_up(use().total(), kMebibyte) + 4;
    const Net& net = model_.largest_net();
    Diagnostic fault{fmt::format("not enough memory: the net needs {} on {}, and {}",
                                 format_bytes(use().total()), device_.description(),
                                 limit_ < room_ ? "`--memory_limit` is " + format_bytes(limit_)
                                                : "there is room for " + format_bytes(room_))};
    const Index batch = largest_batch_that_fits();
    fault.notes = {
        fmt::format("the smallest limit that would work is {}MiB", least),
        batch == 0
            ? "no smaller batch would fit either"
            : fmt::format("the largest {}batch that would fit is {}",
                          net.micro_batches().trains || model_.size() == 1 ? "" : "test ", batch)};
    fault.help = batch == 0 ? "allow more memory, or use a smaller net or input"
                            : "lower `batch_size` or the size of the input, or allow more memory";
    if (const auto obstacle = obstacle_to_splitting(net, rules_.split_batch_norm);
        obstacle && batch > 0) {
      fault.notes.push_back("the batch cannot be split, because of " + obstacle->message);
      if (!obstacle_to_splitting(net, true))
        fault.help +=
            "; `split_batch_norm: true` in the solver normalises each micro-batch by itself";
    }
    for (const std::string& line : memory_table(model_, use())) fault.notes.push_back(line);
    throw DoesNotFit({fault});
  }

  void log_what_was_done() const {
    std::vector<std::string> deeds;
    if (const Index bytes = device_.workspace_limit(); bytes != usual_.workspace_bytes)
      deeds.push_back("limiting workspaces to " + format_bytes(bytes));
    if (const Index more = recomputed_layers(first().plan()) - usual_.recomputed_layers; more > 0)
      deeds.push_back("recomputing " + counted(more, "layer"));
    for (int index = 0; index < model_.size(); ++index) {
      const Net& net = model_.net(index);
      if (net.micro_batches().most_rows == 0) continue;
      deeds.push_back(fmt::format("running {}batches of {} in micro-batches of {}",
                                  index > 0 ? "test " : "", net.batch(),
                                  net.micro_batches().most_rows));
    }
    if (deeds.empty()) return;
    const double percent = 100 * (work_for_batch(first()) / usual_.work - 1);
    log_info(
        fmt::format("Fitted {} into {} by {}; a step should take {}", format_bytes(usual_.bytes),
                    format_bytes(use().total()), fmt::join(deeds, ", "),
                    percent < 1 ? "about as long" : fmt::format("about {:.0f}% longer", percent)));
  }

  Model& model_;
  Backend& device_;
  Overhead overhead_;
  MemoryRules rules_;
  Index room_;
  Index limit_;
  struct {
    Index bytes;
    Index workspace_bytes;
    double work;
    Index recomputed_layers;
  } usual_;  // Of the plans without a limit.
};

}  // namespace

MemoryChoices MemoryChoices::of(const Model& model) {
  MemoryChoices choices{model.device().workspace_limit()};
  for (int index = 0; index < model.size(); ++index)
    choices.most_rows.push_back(model.net(index).micro_batches().most_rows);
  return choices;
}

MemoryUse fit_memory(Model& model, const Overhead& overhead, const MemoryRules& rules,
                     const std::optional<MemoryChoices>& earlier) {
  return Fitter(model, overhead, rules).fit(earlier);
}

}  // namespace lungo
