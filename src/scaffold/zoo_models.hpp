// The models that the zoo holds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/stored_files.hpp"

namespace lungo::scaffold {

struct ZooModel {
  std::string name;
  std::string folder;
  std::string net_name;
  std::string summary;  ///< The first line of its net.
  /// What makes it this one of its folder's family. A net with `scales` is one model for each, and
  /// with `masks: false` another with "-seg" after its name.
  NamedValues variables;
};

/// For a run that names none.
constexpr const char* kDefaultModel = "yolo_mobilenetv3";
/// Lends its solver and its defaults to a checkpoint with a net of its own, which may have masks.
constexpr const char* kModelForImports = "yolo11n-seg";

/// Its folder. Throws Error if it is not installed.
std::string required_zoo();
/// By folder.
std::vector<ZooModel> zoo_models();
/// The one with a net of this name, at the scale and with the masks that `variables` say.
std::optional<ZooModel> zoo_model_of_net(const std::string& net_name, const NamedValues& variables);
bool is_zoo_model(const std::string& name);
/// Throws Error if there is none of that name.
ZooModel zoo_model(const std::string& name);

}  // namespace lungo::scaffold
