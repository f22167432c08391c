#include "device_flags.hpp"

#include <fmt/core.h>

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
              "The card to run on, or `none` for the CPU; `train` also takes 0,1,2 or `all`");
DEFINE_string(
    memory_limit, "",
    "The most memory that the process takes, on its card if it has one; by default what is free");
DEFINE_string(precision, "float32",
              "`bf16` keeps activations in it and multiplies in it, where the device can");
DEFINE_bool(tf32, true, "Let a GPU's tensor cores round products to TF32");
DEFINE_bool(deterministic, false, "On a GPU, use only convolutions that repeat bit for bit");
DEFINE_bool(cudnn, true, "False computes a GPU's convolutions with im2col and cuBLAS");
DEFINE_string(cudnn_deny, "",
              "More cuDNN engines to avoid, as ARCHITECTURE:ENGINE, such as 90:7,90:8");
DEFINE_string(workspace_limit, "256MiB", "The most workspace that one convolution takes on a GPU");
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
  const std::size_t colon = entry.find(':');
  const std::optional<int> architecture = whole_number(entry.substr(0, colon));
  const std::optional<int> engine = whole_number(entry.substr(colon + 1));
  if (colon == std::string_view::npos || !architecture || !engine) {
    throw UsageError(fmt::format("`--cudnn_deny` takes ARCHITECTURE:ENGINE, not `{}`", entry),
                     "for engine 7 on an sm_90 card, write `90:7`");
  }
  return {*architecture, *engine};
}

// Most solvers say GPU because their author had one, so the lack of a card is no error.
std::optional<int> card_for_solver(const Params& solver, const Seat& seat) {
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

// A launcher may show each worker a card of its own as card 0.
std::optional<int> card_from_flag(const Seat& seat) {
  const std::vector<int> cards = listed_cards();
  if (cards.empty()) return std::nullopt;
  if (cards.size() == 1) return cards[0];
  if (seat.neighbours > std::ssize(cards)) {
    throw Error(fmt::format("`--gpu` names {} cards for {} workers on one machine", cards.size(),
                            seat.neighbours),
                "start one worker for each card");
  }
  if (seat.workers == 1) log_info(fmt::format("One process uses one card: GPU {}", cards[0]));
  return cards[seat.on_machine];
}

void require_one_kind_of_device(Team& team, bool has_card) {
  const std::vector<std::string> kinds = team.gather(std::string(has_card ? "a GPU" : "the CPU"));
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
                       : device->is_gpu() ? "bf16 needs cuDNN, and a card of sm_80 or later"
                                          : "AVX-512 with bf16 is not available";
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

std::vector<int> listed_cards() {
  if (FLAGS_gpu.empty() || FLAGS_gpu == "none") return {};
  std::vector<int> cards;
  if (FLAGS_gpu == "all") {
    static const int kCount = count_gpus_without_starting_cuda();
    cards.resize(std::max(kCount, 1));  // Opening the first says why there is none.
    std::iota(cards.begin(), cards.end(), 0);
    return cards;
  }
  const std::vector<std::string> entries = split_list(FLAGS_gpu);
  for (const std::string& entry : entries) {
    const std::optional<int> card = whole_number(entry);
    if (card && std::ranges::count(cards, *card) == 0) cards.push_back(*card);
  }
  if (cards.empty() || cards.size() != entries.size()) {
    throw UsageError(
        fmt::format("`--gpu` takes the numbers of different cards, `all` or `none`, not `{}`",
                    FLAGS_gpu),
        "`lungo device_query` lists the cards");
  }
  return cards;
}

std::vector<std::string> with_device_flags(std::vector<std::string> own) {
  own.insert(own.end(), {"threads", "optimize", "gpu", "memory_limit", "precision", "tf32",
                         "deterministic", "cudnn", "cudnn_deny", "workspace_limit", "sync_layers"});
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
                        .workspace_bytes = bytes_in_flag("workspace_limit")};
  for (const std::string& entry : split_list(FLAGS_cudnn_deny)) {
    options.denied_engines.push_back(denied_engine(entry));
  }
  return options;
}

std::unique_ptr<Backend> open_device(const DeviceOptions& options, const Params* solver) {
  const bool solver_decides = FLAGS_gpu.empty() && solver != nullptr;
  const Seat& seat = options.team->seat();
  const std::optional<int> card =
      solver_decides ? card_for_solver(*solver, seat) : card_from_flag(seat);
  require_one_kind_of_device(*options.team, card.has_value());
  if (!card) return warn_if_without_bf16(open_cpu(options));
  try {
    return warn_if_without_bf16(open_gpu(*card, options));
  } catch (const Error& error) {
    if (!solver_decides) throw;
    Diagnostic fault = error.diagnostics().front();
    fault.location = solver->where(solver->has("device_id") ? "device_id" : "solver_mode");
    fault.notes.emplace_back("`--gpu=N` chooses a card, and `--gpu=none` the CPU");
    throw Error({fault});
  }
}

}  // namespace lungo::tool
