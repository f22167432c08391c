// Caffe's binary files: .binaryproto, .caffemodel and .solverstate.
// Readers throw Error for a file that is damaged or of another kind. Writers replace atomically.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/overwrite.hpp"
#include "format/pixel_range.hpp"
#include "lungo/shape.hpp"

namespace lungo {

/// Fills `to` with values that lie elsewhere, such as on a GPU, from the `first` on.
using FetchValues = std::function<void(Index first, std::span<float> to)>;
void fetch_in_chunks(Index count, const FetchValues& fetch,
                     const std::function<void(std::span<const float>)>& take);

bool all_finite(std::span<const float> values);

struct StoredBlob {
  Shape shape;
  std::vector<float> values;
  std::vector<float> diff;  ///< Usually empty.
  bool four_axes = false;   ///< The file gives num, channels, height and width instead of a shape.
  FetchValues fetch;        ///< For writers, in place of `values`.
  /// Likewise: whole numbers, and if they need one, the scale for each place on the first axis.
  std::vector<std::int8_t> bytes;
  std::vector<float> scales;

  /// Old files pad every shape to four axes with ones in front.
  bool fits(const Shape& wanted) const;
};

struct StoredLayer {
  std::string name;
  std::string type;  ///< In today's spelling. Empty if the file does not say.
  std::vector<StoredBlob> blobs;

  // What it takes to fold a BatchNorm into the layer before it, where the file says.
  std::vector<std::string> bottoms;
  std::vector<std::string> tops;
  std::optional<float> epsilon;  ///< Of a BatchNorm.
  bool transposed = false;       ///< Of an InnerProduct.
};

/// The type whose filters are whole numbers, which no other layer can take.
constexpr const char* kQuantizedType = "QuantizedConvolution";

using NamedValues = std::map<std::string, std::string>;

/// What only a net's LMDBs and label map say of it. A detector's lists start with the background.
struct DataDescription {
  std::vector<std::string> class_names;
  std::vector<std::string> stored_class_names;
  std::vector<std::string> category_ids;
  Shape stored_shape;  ///< Channels, and perhaps height and width. A scalar's if it is not known.
  std::optional<PixelRange> pixel_range;  ///< If it was trained on images of more than 8 bits.
};

/// See stored.proto.
struct ModelDescription {
  std::string net;
  NamedValues variables;
  DataDescription data;
  std::optional<StoredBlob> mean;
  std::string ap_version;
  int iteration = 0;

  std::string run;  ///< Empty, except in the best weights.
  std::string score_name;
  double score = 0;
  std::vector<float> thresholds;
};

struct StoredWeights {
  std::string net_name;
  std::vector<StoredLayer> layers;
  bool by_lungo = false;
  std::optional<ModelDescription> description;
  std::string saved_by;  ///< One of those below, or empty.
};

constexpr const char* kSavedByExport = "export";
constexpr const char* kSavedByQuantize = "quantize";
constexpr const char* kSavedByScript = "script";

/// See RunState in stored.proto.
struct StoredRun {
  struct Cursor {
    int net = 0;
    std::string layer;
    Index position = 0;
  };
  struct LayerState {
    int worker = 0;
    int net = 0;
    std::uint64_t layer = 0;
    std::vector<float> values;
  };
  std::uint64_t seed = 0;
  std::vector<Index> passes;
  std::vector<Cursor> cursors;
  std::vector<float> recent_losses;
  std::string solver_type;
  std::string best_output;  ///< Empty if there is no best yet.
  double best_score = 0;
  int best_iteration = 0;
  Index workspace_bytes = 0;
  std::vector<Index> most_rows;
  std::optional<std::uint32_t> weights_checksum;
  std::optional<std::uint32_t> history_checksum;
  std::optional<std::uint32_t> average_checksum;
  std::vector<std::string> layers_with_weights;
  std::vector<std::string> other_layers;
  std::string id;  ///< Empty in the states of 0.1, as all that follows is.
  NamedValues recipe;
  int max_iter = 0;
  std::string settings;
  std::optional<float> first_loss;
  std::optional<float> lowest_loss;
  bool has_diverged = false;
  std::vector<LayerState> layer_states;
};

struct StoredState {
  int iteration = 0;
  std::string weights_path;
  std::vector<StoredBlob> history;
  int current_step = 0;
  std::optional<StoredRun> run;  ///< Caffe writes none.
};

/// Of a model file, it gives the mean image.
StoredBlob read_blob(const std::string& path);
void write_blob(const std::string& path, const StoredBlob& blob, const Replaces& replaces = {});

/// Takes every generation of Caffe's format, HDF5, NVCaffe's and PyTorch's.
StoredWeights read_weights(const std::string& path);
void write_weights(const std::string& path, const StoredWeights& weights,
                   const Replaces& replaces = {});
/// A .caffemodel without its layers, quickly. Nothing for any other file, or a damaged one.
std::optional<StoredWeights> peek_weights(const std::string& path);
/// The same for its description, if it has one.
std::optional<ModelDescription> read_description(const std::string& path);

/// With `take_history`, each blob goes there as it is read, and not into the result.
StoredState read_state(const std::string& path,
                       const std::function<void(StoredBlob)>& take_history = {});
void write_state(const std::string& path, const StoredState& state, const Replaces& replaces = {});
/// What Lungo adds to a state, quickly. Nothing for Caffe's, or a damaged one.
std::optional<StoredRun> peek_run(const std::string& path);

}  // namespace lungo
