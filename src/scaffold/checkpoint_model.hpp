// A YOLO checkpoint, as a model to train from or as a folder of Lungo's own files.
#pragma once

#include "scaffold/draft.hpp"

namespace lungo::scaffold {

struct CheckpointModel {
  Draft draft;  ///< One of the zoo's if the checkpoint is, and otherwise its own net.
  EarlierModel earlier;
};

/// A `state_dict` is known by the names and shapes of its tensors. Throws Error if it is no YOLO of
/// the zoo, or if a whole model has a block that Lungo does not know.
CheckpointModel checkpoint_model(const std::string& path);

/// Of weights in any format. Of a checkpoint whose net Lungo cannot import, it has only the
/// classes.
EarlierModel model_behind(const std::string& weights);

/// Whether the folder is as `import_checkpoint` left it, with a solver but no data for it.
bool awaits_data(const std::string& folder);

/// `labels` is a list that names the classes, or empty for the checkpoint's own. After a fault,
/// nothing has been written.
void import_checkpoint(const std::string& path, const std::string& labels,
                       const std::string& folder);

}  // namespace lungo::scaffold
