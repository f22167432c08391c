// The stream that a GPU computes on, and the replay of its training steps as CUDA graphs.
//
// The host still goes through every step, and each command is compared with the one at its place in
// earlier steps. Runs of those that never differ become graphs, and the rest go as they come. So a
// graph cannot hold a stale seed, rate or shape, and no layer has to say what it depends on.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "device/cuda/handles.hpp"

namespace lungo::cuda {

/// The bytes of values that have no padding.
template <typename... Values>
std::string key_of(const Values&... values) {
  std::string key;
  (key.append(reinterpret_cast<const char*>(&values), sizeof(Values)), ...);
  return key;
}

class CommandQueue {
 public:
  /// Puts work on the stream. It throws Error, or returns false if a library declines.
  using Issue = std::function<bool(cudaStream_t)>;

  /// Commands of one key do the same. `issue` may be called later, or never, but only if one of its
  /// key has succeeded before; the result is then true.
  bool submit(std::string key, Issue issue);
  /// For any other use of it: all that was submitted is on it.
  cudaStream_t stream();

  void begin_step() { in_step_ = true; }
  /// Also for a step that has failed.
  void end_step();
  /// For when memory or a plan goes that a graph may name. It starts again with the next step.
  void forget();

 private:
  struct Command {
    std::string key;
    Issue issue;
    bool varies = false;
  };
  struct Run {
    GraphExec graph;
    int times = 0;
    bool in_this_step = false;
  };

  void flush();
  GraphExec capture(Index first, Index end);
  void learn_from_step();

  Stream stream_ = make_stream();
  bool in_step_ = false;
  std::vector<Command> usual_;                   // What a step is taken to be.
  std::map<std::pair<Index, Index>, Run> runs_;  // By their first place and their end.
  bool last_step_was_odd_ = false;

  // Of this step.
  std::vector<Command> commands_;
  Index issued_ = 0;
};

}  // namespace lungo::cuda
