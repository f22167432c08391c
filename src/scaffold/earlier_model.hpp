// What a new run takes over from the model whose weights it starts from.
#pragma once

#include "format/stored_files.hpp"
#include "graph/graph.hpp"

namespace lungo::scaffold {

struct EarlierModel {
  std::string net_name;
  NamedValues variables;
  DataDescription data;
};

/// From the weights' description, or else from the net.prototxt beside them and its data. It is
/// empty for weights of which nothing is known.
EarlierModel earlier_model(const std::string& weights_path);

/// Throws Error for a file of `lungo quantize`.
void refuse_quantized(const std::string& weights_path);

/// Without a detector's background.
struct ClassChange {
  std::vector<std::string> before;
  std::vector<std::string> now;
  Index classes = 0;  ///< That the new net has room for, which may be more.
};

/// Moves each class's rows in the heads to its new label. A new class starts with zeros, and the
/// lowest bias. Heads are known by being wider in `with_one_more` class than in `layers`.
void match_classes(StoredWeights& weights, const ClassChange& change,
                   const std::vector<LayerWeights>& layers,
                   const std::vector<LayerWeights>& with_one_more);

}  // namespace lungo::scaffold
