// Scores as `--json` and the log of a run give them.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "eval/score.hpp"

namespace lungo {

/// {name: value}, with a list for an output of several values.
nlohmann::ordered_json scores_as_json(const std::vector<Score>& scores);
/// `result`, with `evaluations` {name: table and figures} if any score has a breakdown.
nlohmann::ordered_json with_breakdowns(nlohmann::ordered_json result,
                                       const std::vector<Score>& scores);

/// The reverse of both, from an object with `outputs`. A null reads as NaN, and a figure's title is
/// its key. Throws nlohmann's exceptions for anything of another form.
std::vector<Score> scores_in_json(const nlohmann::json& result);

/// NaN for a null, which is how JSON holds what is not finite.
double number_in_json(const nlohmann::json& value);

}  // namespace lungo
