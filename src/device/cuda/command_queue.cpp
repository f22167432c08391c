#include "device/cuda/command_queue.hpp"

#include <utility>

namespace lungo::cuda {
namespace {

// A graph of fewer commands saves nothing, and the GPU would wait while the host collects more.
constexpr Index kShortestRun = 4;
constexpr Index kLongestRun = 128;

}  // namespace

bool CommandQueue::submit(std::string key, Issue issue) {
  if (!in_step_) return issue(stream_.get());
  const std::size_t place = commands_.size();
  const bool is_usual = place < usual_.size() && !usual_[place].varies && usual_[place].key == key;
  if (!is_usual) {
    if (!issue(stream())) return false;
    ++issued_;
  }
  commands_.push_back({std::move(key), std::move(issue), !is_usual});
  if (std::ssize(commands_) - issued_ == kLongestRun) flush();
  return true;
}

cudaStream_t CommandQueue::stream() {
  flush();
  return stream_.get();
}

void CommandQueue::flush() {
  const Index first = std::exchange(issued_, std::ssize(commands_));
  if (issued_ - first >= kShortestRun) {
    Run& run = runs_[{first, issued_}];
    run.in_this_step = true;
    if (run.times < 2 && ++run.times == 2) run.graph = capture(first, issued_);
    if (run.graph)
      return check(cudaGraphLaunch(run.graph.get(), stream_.get()), "replaying a step");
  }
  for (Index place = first; place < issued_; ++place) {
    if (!commands_[place].issue(stream_.get()))
      throw Error("cuDNN declined a convolution that it had run before",
                  "pass `--cuda_graphs=false`");
  }
}

// Null if any of them cannot be captured. A fault that is real comes again without the graph.
GraphExec CommandQueue::capture(Index first, Index end) {
  // Loader threads go on calling CUDA meanwhile.
  check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal),
        "recording a step");
  bool is_whole = true;
  try {
    // The usual step's, since those keep what they name alive for as long as the graph is.
    for (Index place = first; is_whole && place < end; ++place)
      is_whole = usual_[place].issue(stream_.get());
  } catch (const Error&) {
    is_whole = false;
  }
  cudaGraph_t captured = nullptr;
  is_whole &= cudaStreamEndCapture(stream_.get(), &captured) == cudaSuccess;
  const Graph graph(captured);
  cudaGraphExec_t ready = nullptr;
  if (is_whole && cudaGraphInstantiateWithFlags(&ready, captured, 0) == cudaSuccess)
    return GraphExec(ready);
  cudaGetLastError();
  return nullptr;
}

void CommandQueue::end_step() {
  if (!std::exchange(in_step_, false)) return;
  try {
    flush();
  } catch (const Error&) {
    forget();
    throw;
  }
  learn_from_step();
  commands_.clear();
  issued_ = 0;
}

// A step of another length has its commands at other places. It counts only if the next is odd too.
void CommandQueue::learn_from_step() {
  const bool is_odd = commands_.size() != usual_.size();
  if (!is_odd) {
    for (std::size_t place = 0; place < usual_.size(); ++place)
      usual_[place].varies = commands_[place].varies;
    std::erase_if(runs_, [](const auto& run) { return !run.second.in_this_step; });
  } else if (usual_.empty() || last_step_was_odd_) {
    runs_.clear();
    usual_ = std::move(commands_);
    for (Command& command : usual_) command.varies = false;
  }
  last_step_was_odd_ = is_odd;
  for (auto& run : runs_) run.second.in_this_step = false;
}

void CommandQueue::forget() {
  in_step_ = false;
  flush();
  runs_.clear();
  usual_.clear();
  commands_.clear();
  issued_ = 0;
}

}  // namespace lungo::cuda
