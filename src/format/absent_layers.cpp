#include "format/absent_layers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

namespace lungo {
namespace {

struct Family {
  std::vector<std::string_view> types;
  const char* verdict;  // Completes "`Type` is".
  const char* help;
};

std::vector<Family> families() {
  constexpr const char* kAsPlugin = "add it as a plugin: see docs/plugins.md";
  return {
      {{"Yolov3", "RegionLoss"},
       "a loss of the MobileNet-YOLO fork, which Lungo does not support",
       "train this net with that fork, or add the layer as a plugin: see docs/plugins.md"},
      {{"ROIAlignment"},
       "a layer of the AffordanceNet fork, which Lungo does not support",
       kAsPlugin},
      {{"VideoData"}, "the SSD fork's reader of videos and cameras, which Lungo lacks", kAsPlugin},
      {{"Python"},
       "for the `lungo` command of the Python package, and this program runs no Python",
       "install that package, as docs/python.md says, or port the layer to a plugin"},
  };
}

}  // namespace

std::optional<Diagnostic> absence_of(std::string_view type, const Location& where) {
  for (const Family& family : families()) {
    if (std::find(family.types.begin(), family.types.end(), type) == family.types.end()) continue;
    return Diagnostic{
        fmt::format("layer type `{}` is {}", type, family.verdict), where, {}, family.help};
  }
  return std::nullopt;
}

}  // namespace lungo
