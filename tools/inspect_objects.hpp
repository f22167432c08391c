// `lungo inspect` for an LMDB of images with objects.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "data/annotated_record.hpp"
#include "data/database.hpp"

namespace lungo::tool {

/// Prints the counts and the sizes of the boxes, or with `--json` returns them. `drawn` names the
/// files that were drawn.
nlohmann::ordered_json count_objects(const Database& database,
                                     const std::vector<std::string>& class_names,
                                     const std::vector<std::string>& drawn);

/// Draws `count` records, spread over the database, and returns the files.
std::vector<std::string> draw_records(const Database& database,
                                      const std::vector<std::string>& class_names, Index count,
                                      const std::string& folder);

/// Calls `use`, and says in an Error from it which record is at fault.
void use_record(const Database& database, Index i,
                const std::function<void(std::string_view)>& use);

}  // namespace lungo::tool
