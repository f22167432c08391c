// `--listener`: how a program that has started `lungo train`, as `lungo.train` does, follows it.
#pragma once

#include "train/training.hpp"

namespace lungo::tool {

/// Null without the flag. It sends the socket lines of JSON. After one with `epoch`, it waits for a
/// byte: `y` to go on. Any other, or the socket's end, stops the run, which can be resumed.
std::function<bool(const TrainingStatus&)> listener_in_flag();

}  // namespace lungo::tool
