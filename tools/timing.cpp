#include "timing.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/progress.hpp"

namespace lungo::tool {
namespace {

// Milliseconds between one reading and the next, once the device has caught up.
class Stopwatch {
 public:
  explicit Stopwatch(Backend& device) : device_(device) { lap(); }

  double lap() {
    device_.wait();
    const Clock::time_point previous = std::exchange(last_, Clock::now());
    return std::chrono::duration<double, std::milli>(last_ - previous).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Backend& device_;
  Clock::time_point last_;
};

// Allocates the subject, and gives what runs one step of it.
std::function<void()> prepare_step(Subject& subject) {
  if (!subject.weights.empty()) log_report(load_weights(subject.model(), subject.weights));
  subject.solver ? subject.solver->allocate(0) : subject.model().allocate(0);
  if (updates(subject)) {
    return [&solver = *subject.solver] {
      solver.compute_gradients();
      solver.update();
    };
  }
  if (subject.net().micro_batches().trains)
    return [pass = std::make_shared<GradientPass>(subject.model(), 1)] { pass->run_apart(); };
  return [&net = subject.net()] {
    for (std::size_t turn = 0; turn < net.turns().size(); ++turn) net.forward();
  };
}

// Each gradient of a product costs as much as the product.
int products_in(const Step& step, const Node& node) {
  if (step.kind == Step::Kind::kForward || step.kind == Step::Kind::kForwardAgain) return 1;
  if (step.kind != Step::Kind::kBackward || node.weights.empty()) return 0;
  return (node.wants_input_gradient.at(0) ? 1 : 0) + (node.wants_weight_gradient[0] ? 1 : 0);
}

void count_work(const Net& net, const Step& step, int iterations, LayerTime& time) {
  const Node& node = net.graph().nodes[step.node];
  if (node.declaration.flops == 0) return;
  std::vector<Shape> inputs;
  for (const ValueId input : node.inputs) inputs.push_back(net.shape(input));
  const Declaration ran = declaration_for(node, std::move(inputs), &net.device());
  time.flops += products_in(step, node) * ran.flops / iterations;
  if (ran.kernel != nullptr) time.kernel = ran.kernel;
}

}  // namespace

bool updates(const Subject& subject) {
  return subject.solver && subject.net_index == 0;
}

// Whole steps are timed apart from layers, because waiting after each layer slows a GPU.
Timings measure(Subject& subject, int iterations) {
  const Index planned_bytes = subject.fit_memory().total();
  const std::function<void()> step = prepare_step(subject);
  Progress progress("Timing", "steps", 2 * Index{iterations});
  step();  // Kernels are compiled, and memory touched, on first use.
  Stopwatch watch(*subject.device);
  std::vector<double> steps;
  for (int i = 0; i < iterations; ++i) {
    step();
    steps.push_back(watch.lap());
    progress.update(i + 1);
  }
  std::sort(steps.begin(), steps.end());
  Timings timings{(steps[iterations / 2] + steps[(iterations - 1) / 2]) / 2, 0,
                  std::vector<LayerTime>(subject.net().graph().nodes.size())};
  timings.planned_bytes = planned_bytes;

  subject.net().observe([&](const Step& done) {
    const double ms = timings.last_step.emplace_back(Span{&done, watch.lap()}).ms;
    LayerTime& time = timings.layers[done.node];
    (done.kind == Step::Kind::kForward ? time.forward_ms : time.backward_ms) += ms / iterations;
    count_work(subject.net(), done, iterations, time);
    watch.lap();
  });
  for (int i = 0; i < iterations; ++i) {
    timings.last_step.clear();
    step();
    const double ms = watch.lap();
    timings.update_ms += ms / iterations;
    if (updates(subject)) timings.last_step.push_back({nullptr, ms});
    progress.update(iterations + i + 1);
  }
  subject.net().observe(nullptr);
  return timings;
}

}  // namespace lungo::tool
