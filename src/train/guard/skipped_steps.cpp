#include "train/guard/skipped_steps.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/log.hpp"
#include "base/text.hpp"
#include "train/guard/non_finite_search.hpp"

namespace lungo {

void SkippedSteps::add(StepStart step) {
  unreviewed_.push_back(std::move(step));
  if (!solver_.model().device().is_gpu() || unreviewed_.size() == StepGuard::kRemembered) review();
}

void SkippedSteps::review() {
  if (unreviewed_.empty()) return;
  solver_.model().net().check_labels();
  const std::vector<StepStart> steps = std::exchange(unreviewed_, {});
  const std::vector<bool> skipped =
      solver_.guard().skipped_from(steps.front().iteration, static_cast<int>(steps.size()));
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!skipped[i]) {
      has_good_step_ = true;
      in_a_row_ = 0;
      continue;
    }
    ++count_;
    Diagnostic cause = explain(steps[i]);
    if (++in_a_row_ == 1) {
      first_in_row_ = steps[i];
      first_cause_ = cause;
    }
    cause.message = fmt::format("iteration {} is skipped: {}", steps[i].iteration, cause.message);
    log_warning(cause);
    if (in_a_row_ == solver_.guard().skip_limit()) give_up();
  }
}

// One skipped step at the end may be a bad record. More are what diverging looks like.
void SkippedSteps::finish() {
  review();
  if (in_a_row_ > (has_good_step_ ? 1 : 0)) give_up();
}

Diagnostic SkippedSteps::explain(const StepStart& step) {
  Net& net = solver_.model().net();
  const DataPosition now = data_position_of(net);
  return_to(step.places[0], net);
  Diagnostic cause = search_for_non_finite(solver_);
  return_to(now, net);
  return cause;
}

void SkippedSteps::give_up() const {
  Diagnostic fault = first_cause_;
  fault.message =
      fmt::format("training has stopped after {} in a row, from iteration {}: {}",
                  counted(in_a_row_, "skipped step"), first_in_row_.iteration, fault.message);
  fault.help =
      first_in_row_.iteration > 0
          ? "if the loss was rising, lower `base_lr`, or add `warmup_iter` or "
            "`clip_gradients`, and go back to an earlier snapshot; otherwise look at those records"
          : "look at those records, the data's `scale`, the fillers and the first weights";
  throw TooManySkips(Error({fault}), first_in_row_);
}

}  // namespace lungo
