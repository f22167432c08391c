#include "train/logs/step_log.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "data/feeds/annotated_feed.hpp"
#include "eval/scoring.hpp"
#include "train/logs/debug_info.hpp"

namespace lungo {
namespace {

constexpr double kPercentWorthShowing = 5;

Index boxes_dropped(const Solver& solver) {
  double own = 0;
  for (const auto& [layer, feed] : solver.model().net().feeds()) {
    if (const auto* annotated = dynamic_cast<const AnnotatedFeed*>(feed))
      own += static_cast<double>(annotated->objects_dropped());
  }
  Index total = 0;
  for (const auto& one : solver.process_group().gather(std::vector{own}))
    total += static_cast<Index>(one[0]);
  return total;
}

}  // namespace

StepLog::StepLog(Solver& solver, RunLog& run_log)
    : solver_(solver), run_log_(run_log), start_(now()), shown_(start_) {}

StepLog::Mark StepLog::now() const {
  Mark mark{solver_.iteration(), Clock::now(), 0};
  for (int net = 0; net < solver_.model().size(); ++net) {
    for (const auto& [layer, feed] : solver_.model().net(net).feeds())
      mark.seconds_waited += feed->seconds_waited();
  }
  return mark;
}

// The worker who waits longest holds up the rest.
double StepLog::waiting_percent(const Mark& from, const Mark& to) const {
  const double seconds = std::chrono::duration<double>(to.time - from.time).count();
  const double own = 100 * (to.seconds_waited - from.seconds_waited) / seconds;
  return std::ranges::max(solver_.process_group().gather(std::vector{own}))[0];
}

void StepLog::show_step() {
  Net& net = solver_.model().net();
  if (solver_.shows_debug_info()) log_debug_info(solver_.model());
  net.check_labels();
  const float loss = solver_.losses().mean();
  const Mark mark = now();
  const int steps = mark.iteration - shown_.iteration;
  const double seconds = std::chrono::duration<double>(mark.time - shown_.time).count();
  log_info(fmt::format("Iteration {} ({:g} iter/s, {:g}s/{} iters), loss = {:g}", mark.iteration,
                       steps / seconds, seconds, solver_.params().get<int>("display"), loss));
  const std::vector<Score> scores = read_scores(net);
  log_scores("Train", scores);
  run_log_.add_step(loss, scores);
  log_info(fmt::format("Iteration {}, lr = {:g}", mark.iteration,
                       solver_.learning_rate().at(mark.iteration)));
  if (const double percent = waiting_percent(shown_, mark);
      steps > 0 && percent >= kPercentWorthShowing)
    log_info(fmt::format("    {:.0f}% of that time went in waiting for data", percent));
  shown_ = mark;
}

float StepLog::recent_loss() {
  constexpr Index kSteps = 10;
  if (!solver_.model().device().is_gpu() || Clock::now() - asked_ > std::chrono::seconds(1)) {
    recent_loss_ = solver_.losses().mean_of_last(kSteps);
    asked_ = Clock::now();
  }
  return recent_loss_;
}

void StepLog::show_summary(Index skipped_steps) const {
  const Mark mark = now();
  if (mark.iteration == start_.iteration) return;
  log_info(fmt::format("Ran {} and skipped {}; {:.0f}% of the time went in waiting for data",
                       counted(mark.iteration - start_.iteration, "step"),
                       skipped_steps == 0 ? "none" : std::to_string(skipped_steps),
                       waiting_percent(start_, mark)));
  if (const Index dropped = boxes_dropped(solver_); dropped > 0) {
    log_info(fmt::format("Augmentation dropped {} that it had cropped away or left without an area",
                         counted(dropped, "object")));
  }
}

}  // namespace lungo
