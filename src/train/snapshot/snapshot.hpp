// Saves a solver as a .caffemodel and a .solverstate.
#pragma once

#include "format/run_names.hpp"
#include "format/stored_files.hpp"
#include "train/solver.hpp"

namespace lungo {

/// In the order of a state's blobs. One of a weight that is not trained is false.
std::vector<Tensor> history_of(const Solver& solver);

/// What a state records of the training net's layers that have weights, or of the others.
std::vector<std::string> describe_layers(const Model& model, bool with_weights);

/// What each of its weights files will say. It reads the data's files, so ask before they change.
ModelDescription describe_model(const Solver& solver);

/// `weights` are the solver's own. It creates the folder.
void save_weights(const Solver& solver, StoredWeights weights, ModelDescription description,
                  const std::string& path, const Replaces& replaces);

struct SnapshotParts {
  StoredRun run;  ///< With all that the solver itself does not know.
  const ModelDescription& description;
  std::optional<StoredWeights> before;  ///< The weights before the latest update, to store changes.
};

/// The state is renamed into place last, so a state that exists has its weights.
void write_snapshot(Solver& solver, const SnapshotFiles& files, SnapshotParts parts,
                    const Replaces& replaces);

}  // namespace lungo
