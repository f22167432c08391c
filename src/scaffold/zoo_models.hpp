// The models that the zoo holds.
#pragma once

#include <string>
#include <vector>

namespace lungo::scaffold {

struct ZooModel {
  std::string name;
  std::string folder;
  std::string summary;  ///< The first line of its net.
};

/// Its folder. Throws Error if it is not installed.
std::string required_zoo();
/// By name.
std::vector<ZooModel> zoo_models();
bool is_zoo_model(const std::string& name);
/// Throws Error if there is none of that name.
ZooModel zoo_model(const std::string& name);

}  // namespace lungo::scaffold
