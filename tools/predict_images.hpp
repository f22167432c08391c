// The part of `lungo predict` that takes images.
#pragma once

#include "predict/net_runner.hpp"
#include "predict/trained_model.hpp"
#include "verb.hpp"

namespace lungo::tool {

/// `arguments` are images and folders. One that cannot be read does not stop the others, and is
/// thrown once their results are written.
void predict_images(const TrainedModel& model, const NetState& state, NetRunner& runner,
                    const Arguments& arguments);

}  // namespace lungo::tool
