// One normalisation can be stored as BatchNorm and Scale, as NVCaffe's five-blob BatchNorm, or
// folded into the layer before it. This rewrites a weights file in the form that a net has.
#pragma once

#include "format/stored_files.hpp"

namespace lungo {

/// A layer of the net that is to be loaded.
struct WantedLayer {
  std::string name;
  std::string type;
  std::size_t blobs = 0;
  float epsilon = 1e-5F;  ///< Of a BatchNorm.
};

/// Names of the net's layers.
struct BatchNormChanges {
  std::vector<std::string> folded;     ///< They took in the BatchNorm or Scale after them.
  std::vector<std::string> converted;  ///< Between three blobs and five.
};

/// `net` is in the order in which it runs. What cannot be converted is left as it is, and a layer
/// that was merged into another is left without blobs.
BatchNormChanges adapt_batch_norms(StoredWeights& file, const std::vector<WantedLayer>& net);

/// Makes a layer with filters give `scale * y + shift` for each channel of its `y`, adding a bias
/// if it has none. `inputs_first` is for a Deconvolution, and an InnerProduct with `transpose`.
void fold_into(StoredLayer& layer, bool inputs_first, std::span<const float> scale,
               std::span<const float> shift);

}  // namespace lungo
