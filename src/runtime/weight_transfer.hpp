// Between a model's weights and weights files. Layers are matched by name.
#pragma once

#include "format/stored_files.hpp"
#include "runtime/model.hpp"

namespace lungo {

/// Names of layers that have weights.
struct LoadReport {
  std::vector<std::string> loaded;
  std::vector<std::string> fresh;   ///< In the model, and not loaded.
  std::vector<std::string> unused;  ///< In a file and not in the model.

  std::vector<std::string> mismatched;  ///< Those left fresh because their shapes differ.
  std::vector<std::string> folded;      ///< Those loaded together with the BatchNorm after them.
  std::vector<std::string> converted;   ///< BatchNorms, between three blobs and five.
};

/// What becomes of a layer whose shapes are not the file's.
enum class OnMismatch { kRefuse, kLeaveFresh };

struct MatchedWeights {
  LoadReport report;
  std::map<WeightId, std::vector<float>> values;
};

/// Later files win. Throws one Error with every layer that does not match or is not finite, and
/// with every file that matches no layer. The model need not be allocated.
MatchedWeights match_weights(const Model& model, const std::vector<std::string>& paths,
                             OnMismatch on_mismatch = OnMismatch::kRefuse);
/// The same for weights in memory, which messages call `name`.
MatchedWeights match_weights(const Model& model, StoredWeights weights, const std::string& name);
/// Before the model is allocated, this takes no more memory than the weights themselves.
void set_weights(Model& model, MatchedWeights matched);
/// Matches, and then sets.
LoadReport load_weights(Model& model, const std::vector<std::string>& paths);

void log_report(const LoadReport& report);
/// Throws if the report has fresh layers, whose results would mean nothing.
void require_all_loaded(const LoadReport& report, const std::vector<std::string>& paths);

/// The weights of the model's first net.
StoredWeights collect_weights(const Model& model);
/// The same for a writer, which fetches them from the device as it goes.
StoredWeights refer_to_weights(const Model& model, int net = 0);
/// What it takes to fold a BatchNorm when the file is loaded. `layers` are those of that net.
void add_wiring(StoredWeights& weights, const std::vector<Params>& layers);
/// A false tensor stands for zeros.
StoredBlob refer_to(Device& device, const Tensor& tensor);

}  // namespace lungo
