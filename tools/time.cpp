#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/log.hpp"
#include "flags.hpp"
#include "table.hpp"
#include "timing.hpp"

DEFINE_string(trace, "", "A file for the last step as a trace, for Perfetto or chrome://tracing");

namespace lungo::tool {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kDefaultIterations = 20;

bool runs_backward(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return node.runs_backward; });
}

double share_of(double ms, const Timings& timings) {
  double total = timings.update_ms;
  for (const LayerTime& layer : timings.layers) total += layer.total_ms();
  return total > 0 ? ms / total : 0;
}

double gflops_of(const LayerTime& time) {
  return time.total_ms() > 0 ? time.flops / time.total_ms() / 1e6 : 0;
}

void print_as_json(Subject& subject, const Timings& timings) {
  const Graph& graph = subject.net().graph();
  Json layers = Json::array();
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const LayerTime& time = timings.layers[i];
    Json tops = Json::object();
    for (const ValueId top : graph.nodes[i].outputs)
      tops[graph.values[top].name] = subject.net().shape(top).dims();
    layers.push_back({{"name", graph.nodes[i].name},
                      {"type", graph.nodes[i].type},
                      {"tops", tops},
                      {"kernel", time.kernel},
                      {"forward_ms", time.forward_ms},
                      {"backward_ms", time.backward_ms},
                      {"share", share_of(time.total_ms(), timings)},
                      {"gflops", gflops_of(time)}});
  }
  Json result = {{"step_ms", timings.step_ms}, {"update_ms", timings.update_ms}};
  // A net that has diverged, or has nothing left to learn, runs at another speed.
  if (updates(subject))
    result["loss"] = subject.device->to_host(subject.solver->losses().latest(), 1)[0];
  result["backward"] = runs_backward(graph);
  result["precision"] = subject.device->multiplies_in_bf16() ? "bf16" : "float32";
  result["memory_bytes"] = timings.planned_bytes;
  if (subject.device->is_gpu()) result["gpu_free_bytes"] = subject.device->memory_room().free;
  result["layers"] = layers;
  print_json(result);
}

void print_as_text(Subject& subject, const Timings& timings, int iterations) {
  const Graph& graph = subject.net().graph();
  const auto ms = [](double time) { return fmt::format("{:.3f}", time); };
  const auto share = [&](double time) {
    return fmt::format("{:.1f}%", 100 * share_of(time, timings));
  };
  std::vector<std::vector<std::string>> rows = {
      {"Layer", "Runs as", "Kernel", "Forward ms", "Backward ms", "Share", "GFLOP/s"}};
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const LayerTime& time = timings.layers[i];
    rows.push_back({node.name, node.type, time.kernel, ms(time.forward_ms),
                    node.runs_backward ? ms(time.backward_ms) : "", share(time.total_ms()),
                    time.flops > 0 ? fmt::format("{:.1f}", gflops_of(time)) : ""});
  }
  print_table(rows, 3);
  if (updates(subject))
    fmt::print("\nUpdate: {} ms, {}", ms(timings.update_ms), share(timings.update_ms));
  fmt::print("\nWhole step{}: {} ms, the median of {} on {}\n",
             runs_backward(graph) ? "" : ", forward only", ms(timings.step_ms), iterations,
             subject.device->description());
}

const char* pass_of(const Step* step) {
  if (step == nullptr) return "update";
  if (step->recomputes()) return "recompute";
  return step->kind == Step::Kind::kForward ? "forward" : "backward";
}

Replaces earlier_trace() {
  return Replaces::output_marked("{\"traceEvents\":");
}

// In Chrome's Trace Event Format, which counts microseconds.
void write_trace(const Graph& graph, const Timings& timings) {
  Json events = Json::array();
  double start = 0;
  for (const Span& span : timings.last_step) {
    Json event = {{"name", "update"}, {"cat", pass_of(span.step)}, {"ph", "X"},
                  {"ts", start},      {"dur", 1000 * span.ms},     {"pid", 0},
                  {"tid", 0}};
    if (span.step != nullptr) {
      const Node& node = graph.nodes[span.step->node];
      event["name"] = node.name;
      event["args"] = {{"type", node.type}, {"kernel", timings.layers[span.step->node].kernel}};
    }
    events.push_back(std::move(event));
    start += 1000 * span.ms;
  }
  const Json trace = {{"traceEvents", events}};
  write_file(expand_home(FLAGS_trace), trace.dump(-1, ' ', false, Json::error_handler_t::replace),
             earlier_trace());
  log_info(fmt::format("Wrote the last step's trace to {}", FLAGS_trace));
}

void run_time(const Arguments& arguments) {
  const int iterations = flag_was_given("iterations") ? FLAGS_iterations : kDefaultIterations;
  if (iterations < 1) throw UsageError("`--iterations` must be 1 or more");
  Subject subject(arguments, Phase::kTrain);
  if (!FLAGS_trace.empty()) {
    require_replaceable(expand_home(FLAGS_trace), earlier_trace());
    require_writable_folder(parent_folder(expand_home(FLAGS_trace)), "the trace");
  }
  const Timings timings = measure(subject, iterations);
  subject.net().check_labels();
  const Graph& graph = subject.net().graph();
  if (chosen_phase() != Phase::kTest && !subject.is_model_file && !runs_backward(graph)) {
    log_warning({"no backward pass ran, because no loss reaches a weight that is trained",
                 {},
                 {},
                 "add a loss or `force_backward: true`, or pass `--phase=TEST` to time inference"});
  }
  FLAGS_json ? print_as_json(subject, timings) : print_as_text(subject, timings, iterations);
  if (!FLAGS_trace.empty()) write_trace(graph, timings);
}

const RegisterVerb kTime({.name = "time",
                          .summary = "Times each layer, and the whole step.",
                          .synopsis = "RUN | MODEL_FILE | --model=FILE | --solver=FILE "
                                      "[--phase=TEST] [--iterations=N] [--trace=FILE]",
                          .example = "lungo time --solver=solver.prototxt --iterations=50",
                          .flags = with_net_flags({"model", "solver", "weights", "phase",
                                                   "iterations", "trace", "overwrite"}),
                          .max_arguments = 1,
                          .run = run_time});

}  // namespace
}  // namespace lungo::tool
