// The models that the zoo holds.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace lungo::scaffold {

struct ZooModel {
  std::string name;
  std::string folder;
  std::string summary;  ///< The first line of its net.
  /// What makes it this one of its folder's family. A net with `scales` is one model for each, and
  /// with `masks: false` another with "-seg" after its name.
  std::map<std::string, std::string> variables;
};

/// For a run that names none.
constexpr const char* kDefaultModel = "yolo_mobilenetv3";
/// Lends its solver and its defaults to a checkpoint with a net of its own, which may have masks.
constexpr const char* kModelForImports = "yolo11n-seg";

/// Its folder. Throws Error if it is not installed.
std::string required_zoo();
/// By folder.
std::vector<ZooModel> zoo_models();
bool is_zoo_model(const std::string& name);
/// Throws Error if there is none of that name.
ZooModel zoo_model(const std::string& name);

}  // namespace lungo::scaffold
