// Scores an output over a whole set, where a mean over the batches would mean nothing.
#pragma once

#include "boxes/average_precision.hpp"
#include "eval/score.hpp"
#include "runtime/net.hpp"

namespace lungo {

struct ScoringOptions {
  ApVersion ap_version = ApVersion::kIntegral;
};

/// One serves one test.
class Evaluator {
 public:
  virtual ~Evaluator() = default;
  /// Appends what the latest forward pass has found, as numbers that can go to other workers.
  virtual void note_pass(std::vector<double>& findings) const = 0;
  /// Counts the findings of any passes, of any worker.
  virtual void add(std::span<const double> findings) = 0;
  /// With one value, of which more is better.
  virtual Score result() const = 0;
};

/// Whether the layer that makes this output has an evaluator.
bool is_evaluated(const Graph& graph, ValueId output);
/// Null if it has none. The net must outlive it.
std::unique_ptr<Evaluator> evaluator_for(Net& net, ValueId output, const ScoringOptions& options);

/// For a breakdown: the name that the net's data gives the class, or else "class 7".
std::string class_name(const std::vector<std::string>& names, int label);
std::vector<std::string> class_names_in(const Net& net);

// Each kind has a file, and a row in evaluator.cpp. `node` makes the output.
std::unique_ptr<Evaluator> make_voc_evaluator(Net& net, int node, const ScoringOptions& options);
std::unique_ptr<Evaluator> make_coco_evaluator(Net& net, int node, const ScoringOptions& options);

}  // namespace lungo
