#include "device_flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <numeric>
#include <optional>

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "device/gpu.hpp"
#include "flags.hpp"
#include "verb.hpp"

DEFINE_bool(optimize, true, "False runs the plain path: unfused, NCHW, im2col, no reuse of memory");
DEFINE_string(gpu, "",
              "The GPU to run on, or `none` for the CPU; `train` also takes 0,1,2 or `all`");
DEFINE_string(
    memory_limit, "",
    "The most memory that the process takes, on its GPU if it has one; by default what is free");
DEFINE_string(precision, "float32",
              "`bf16` keeps activations in it and multiplies in it, where the device can");
DEFINE_bool(tf32, true, "Let a GPU's tensor cores round products to TF32");
DEFINE_bool(deterministic, false, "On a GPU, use only convolutions that repeat bit for bit");
DEFINE_bool(cudnn, true, "False computes a GPU's convolutions with im2col and cuBLAS");
DEFINE_string(
    cudnn_deny, "",
    "More cuDNN engines to avoid, as ARCHITECTURE:KIND:ENGINE, such as 90:forward:7,90:8");
DEFINE_bool(cuda_graphs, true, "Replay what training steps have in common as CUDA graphs");
DEFINE_string(
    workspace_limit, "",
    "The most workspace that one convolution takes on a GPU; by default it follows what is free");
DEFINE_bool(sync_layers, false,
            "Wait for the GPU after each layer, so that a fault names its layer");

namespace lungo::tool {
namespace {

std::optional<int> whole_number(std::string_view text) {
  int number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure != std::errc() || end != text.data() + text.size() || number < 0) return std::nullopt;
  return number;
}

Index bytes_in_flag(const char* name) {
  const std::string text = gflags::GetCommandLineFlagInfoOrDie(name).current_value;
  if (const std::optional<Index> bytes = parse_bytes(text)) return *bytes;
  throw UsageError(fmt::format("`--{}` takes a size such as 256MiB, not `{}`", name, text));
}

DeniedEngine denied_engine(std::string_view entry) {
  const std::size_t first = entry.find(':');
  const std::size_t last = entry.rfind(':');
  const std::optional<int> architecture = whole_number(entry.substr(0, first));
  const std::optional<int> engine = whole_number(entry.substr(last + 1));
  const auto* kind = std::ranges::find(kGraphKindNames, entry.substr(first + 1, last - first - 1));
  if (first == std::string_view::npos || !architecture || !engine ||
      (first != last && kind == kGraphKindNames.end())) {
    throw UsageError(
        fmt::format("`--cudnn_deny` takes ARCHITECTURE:KIND:ENGINE, not `{}`", entry),
        fmt::format("write `90:forward:7` for that engine on an sm_90 GPU, or `90:7` for engine 7 "
                    "of all the kinds, which are {}",
                    fmt::join(kGraphKindNames, ", ")));
  }
  if (first == last) return {*architecture, *engine};
  return {*architecture, *engine, static_cast<GraphKind>(kind - kGraphKindNames.begin())};
}

// Most solvers say GPU because their author had one, so the lack of a GPU is no error.
std::optional<int> gpu_for_solver(const Params& solver, const Seat& seat) {
  if (solver.get<std::string>("solver_mode") == "CPU") return std::nullopt;
  const std::optional<Diagnostic> obstacle = obstacle_to_gpu();
  if (!obstacle) return solver.get<int>("device_id") + seat.on_machine;
  if (solver.has("solver_mode")) {
    log_warning({"using the CPU instead of a GPU, because " + obstacle->message,
                 solver.where("solver_mode"),
                 {},
                 "set `solver_mode: CPU`, or pass `--gpu=none`, to choose the CPU"});
  } else {
    log_info("Using the CPU, because " + obstacle->message);
  }
  return std::nullopt;
}

// A launcher may show each worker a GPU of its own as GPU 0.
std::optional<int> gpu_from_flag(const Seat& seat) {
  const std::vector<int> gpus = listed_gpus();
  if (gpus.empty()) return std::nullopt;
  if (gpus.size() == 1) return gpus[0];
  if (seat.neighbours > std::ssize(gpus)) {
    throw Error(fmt::format("`--gpu` names {} GPUs for {} workers on one machine", gpus.size(),
                            seat.neighbours),
                "start one worker for each GPU");
  }
  if (seat.workers == 1) log_info(fmt::format("One process uses one GPU, number {}", gpus[0]));
  return gpus[seat.on_machine];
}

void require_one_kind_of_device(ProcessGroup& process_group, bool has_gpu) {
  const std::vector<std::string> kinds =
      process_group.gather(std::string(has_gpu ? "a GPU" : "the CPU"));
  for (std::size_t worker = 1; worker < kinds.size(); ++worker) {
    if (kinds[worker] == kinds[0]) continue;
    throw Error(fmt::format("worker 0 would run on {}, and worker {} on {}", kinds[0], worker,
                            kinds[worker]),
                "choose for all of them, with `--gpu=all` or `--gpu=none`");
  }
}

std::unique_ptr<Backend> warn_if_without_bf16(std::unique_ptr<Backend> device) {
  if (FLAGS_precision != "bf16" || !device->options().bf16 || device->multiplies_in_bf16())
    return device;
  const char* reason = !device->options().optimize ? "the plain path has no bf16"
                       : device->is_gpu()
                           ? "bf16 needs cuDNN, and a GPU of sm_80 or later"
                           : "bf16 needs a CPU with AMX, or one of AMD's from Zen 4 on";
  log_warning(
      {fmt::format("using float32, because {}", reason), {}, {}, "leave out `--precision`"});
  return device;
}

}  // namespace

std::optional<Index> memory_in_flag(const char* name) {
  if (gflags::GetCommandLineFlagInfoOrDie(name).current_value.empty()) return std::nullopt;
  const Index bytes = bytes_in_flag(name);
  if (bytes >= Index{1} << 20) return bytes;
  throw UsageError(fmt::format("`--{}` is only {}", name, format_bytes(bytes)),
                   "give it a unit, as in 2GiB, or leave it out");
}

std::optional<Index> memory_limit() {
  return memory_in_flag("memory_limit");
}

std::vector<int> listed_gpus() {
  if (FLAGS_gpu.empty() || FLAGS_gpu == "none") return {};
  std::vector<int> gpus;
  if (FLAGS_gpu == "all") {
    static const int kCount = count_gpus_without_starting_cuda();
    gpus.resize(std::max(kCount, 1));  // Opening the first says why there is none.
    std::iota(gpus.begin(), gpus.end(), 0);
    return gpus;
  }
  const std::vector<std::string> entries = split_list(FLAGS_gpu);
  for (const std::string& entry : entries) {
    const std::optional<int> gpu = whole_number(entry);
    if (gpu && std::ranges::count(gpus, *gpu) == 0) gpus.push_back(*gpu);
  }
  if (gpus.empty() || gpus.size() != entries.size()) {
    throw UsageError(
        fmt::format("`--gpu` takes the numbers of different GPUs, `all` or `none`, not `{}`",
                    FLAGS_gpu),
        "`lungo device_query` lists the GPUs");
  }
  return gpus;
}

std::vector<std::string> with_device_flags(std::vector<std::string> own) {
  own.insert(own.end(),
             {"threads", "optimize", "gpu", "memory_limit", "precision", "tf32", "deterministic",
              "cudnn", "cudnn_deny", "cuda_graphs", "workspace_limit", "sync_layers"});
  return own;
}

DeviceOptions device_options() {
  if (FLAGS_threads < 0 || FLAGS_threads > kMostThreads) {
    throw UsageError(fmt::format("`--threads` takes a number from 0 to {}", kMostThreads));
  }
  if (FLAGS_precision != "float32" && FLAGS_precision != "bf16") {
    throw UsageError(
        fmt::format("`--precision` takes `float32` or `bf16`, not `{}`", FLAGS_precision));
  }
  DeviceOptions options{.optimize = FLAGS_optimize,
                        .threads = FLAGS_threads,
                        .bf16 = FLAGS_precision == "bf16",
                        .emulate_bf16 = std::getenv("LUNGO_EMULATE_BF16") != nullptr,
                        .tf32 = FLAGS_tf32,
                        .deterministic = FLAGS_deterministic,
                        .cudnn = FLAGS_cudnn,
                        .wait_after_each_layer = FLAGS_sync_layers,
                        .cuda_graphs = FLAGS_cuda_graphs};
  if (!FLAGS_workspace_limit.empty()) options.workspace_bytes = bytes_in_flag("workspace_limit");
  for (const std::string& entry : split_list(FLAGS_cudnn_deny)) {
    options.denied_engines.push_back(denied_engine(entry));
  }
  return options;
}

std::unique_ptr<Backend> open_device(const DeviceOptions& options, const Params* solver) {
  const bool solver_decides = FLAGS_gpu.empty() && solver != nullptr;
  const Seat& seat = options.process_group->seat();
  const std::optional<int> gpu =
      solver_decides ? gpu_for_solver(*solver, seat) : gpu_from_flag(seat);
  require_one_kind_of_device(*options.process_group, gpu.has_value());
  if (!gpu) return warn_if_without_bf16(open_cpu(options));
  try {
    return warn_if_without_bf16(open_gpu(*gpu, options));
  } catch (const Error& error) {
    if (!solver_decides) throw;
    Diagnostic fault = error.diagnostics().front();
    fault.location = solver->where(solver->has("device_id") ? "device_id" : "solver_mode");
    fault.notes.emplace_back("`--gpu=N` chooses a GPU, and `--gpu=none` the CPU");
    throw Error({fault});
  }
}

}  // namespace lungo::tool
