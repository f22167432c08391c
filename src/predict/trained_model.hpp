// A trained model, from a model file, a run's folder, or a net and its weights.
#pragma once

#include "runtime/description.hpp"

namespace lungo {

struct TrainedModel {
  Params net;
  std::vector<std::string> weights;
  std::optional<ModelDescription> description;  ///< Of the weights.
  bool has_own_net = false;                     ///< The net is the one in the weights' file.
  std::string run_folder;                       ///< If it was given as one.

  /// What the weights say, and for the rest what the net's own files say.
  DataDescription data(const NetState& state) const;
  /// By label. Empty unless its weights have their own.
  std::vector<float> thresholds() const {
    return description ? description->thresholds : std::vector<float>();
  }
  /// The LMDB that it was tested on, if that is known and still there.
  std::string test_database(const NetState& state) const;
};

/// Of a detector of which only these names are known. They leave out the background.
DataDescription data_of_classes(std::vector<std::string> names);
/// Its classes, if it is a detector that names them, whatever its net.
std::optional<ModelDescription> describe_checkpoint(const std::string& path);

TrainedModel pair_up(Params net, std::vector<std::string> weights);

/// `path` is a model file, a YOLO checkpoint or a run's folder. `settings` is the text of --set,
/// for which it takes the folder's prototxt. `weights` take the place of a folder's own. Throws
/// Error if there are none, or no net for them.
TrainedModel open_model(const std::string& path, const std::string& settings = {},
                        bool ignore_unknown_fields = false, std::vector<std::string> weights = {});

/// Whether it holds a solver, a net or best weights, under the names that Lungo gives them.
bool is_run_folder(const std::string& path);
/// Its best weights, or else its newest. Throws Error if it has none yet.
std::string weights_of_run(const std::string& folder);
/// The prototxt that it tests. Throws Error if it has none.
std::string net_of_run(const std::string& folder);

}  // namespace lungo
