// The run's folder or model file that a verb takes as its first argument.
#pragma once

#include "predict/trained_model.hpp"
#include "verb.hpp"

namespace lungo::tool {

/// Throws UsageError, with the flag that it belongs to, for a word that is no model or run.
void refuse_stray(const std::string& word, bool takes_solver);

/// From `--model` and `--weights`, or else from the first argument, which it then removes.
TrainedModel take_model(Arguments& arguments);
/// For a verb that takes no other argument.
TrainedModel only_model(Arguments arguments);

}  // namespace lungo::tool
