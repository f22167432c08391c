// The net in a checkpoint of Ultralytics' detectors, as prototxt over the zoo's blocks.
#pragma once

#include "format/pytorch/checkpoint.hpp"

namespace lungo::pytorch {

/// The net's name.
constexpr const char* kImportedYolo = "Imported YOLO";

struct YoloNet {
  std::string text;
  std::vector<std::string> class_names;  ///< Without a background.
  NamedValues variables;                 ///< What a net of the zoo needs, to be this one.
};

/// Throws Error for a `state_dict`, and by name for a module that it does not know.
YoloNet yolo_net_in(const Checkpoint& checkpoint);

/// A class without a name goes by its number. By default there are as many as it names.
std::vector<std::string> class_names_in(const Module& model, std::optional<Index> classes = {});

/// Logs, once in a process, that the weights keep their licence.
void note_licence(const Checkpoint& checkpoint);

}  // namespace lungo::pytorch
