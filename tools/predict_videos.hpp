// The part of `lungo predict` that takes videos and cameras.
#pragma once

#include "predict/net_runner.hpp"
#include "predict/trained_model.hpp"
#include "verb.hpp"

namespace lungo::tool {

/// Results are written frame by frame. A source that is damaged or cannot be opened does not stop
/// the others, and is thrown at the end.
void predict_videos(const TrainedModel& model, const NetState& state, NetRunner& runner,
                    const Arguments& sources);

}  // namespace lungo::tool
