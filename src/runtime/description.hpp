// Gathers what makes a net's weights a whole model: see ModelDescription in stored.proto.
#pragma once

#include "format/stored_files.hpp"
#include "graph/net_state.hpp"

namespace lungo {

using Layers = std::vector<Params>;

/// Those that the state includes.
Layers layers_in(const Params& net, const NetState& state);

bool reads_database(const Layers& layers);
/// The LMDB of the first Data or AnnotatedData layer. Empty if there is none, or it is gone.
std::string database_of(const Layers& layers);
/// From the label map that one of the layers names, if that is there.
std::vector<std::string> mapped_class_names(const Layers& layers);

/// How that LMDB's images of more than 8 bits become 8, if it has any.
std::optional<PixelRange> stored_pixel_range(const Layers& layers);

/// From the files that are there now. The classes are those of training.
DataDescription describe_data(const Layers& training, const Layers& testing);

/// The net in this state, as a model file holds it. It leaves out what only scores or saves, if
/// that needs a plugin, Python or a file.
std::string net_for_prediction(const Params& net, const NetState& state);
/// In its own TEST phase.
std::string net_for_prediction(const Params& net);
std::optional<StoredBlob> mean_image_of(const Layers& layers);

/// Throws Error if the LMDB of `testing` numbers the classes otherwise. It may lack the last ones.
/// `origin` names where `trained` is from.
void require_same_classes(const DataDescription& trained, const std::string& origin,
                          const Layers& testing);
/// The same, against the LMDB of `training`.
void require_same_classes(const Layers& training, const Layers& testing);

/// Throws Error if the LMDB of `testing` has another. Images of 8 bits have none, and go with
/// any.
void require_same_pixel_range(const std::optional<PixelRange>& trained, const std::string& origin,
                              const Layers& testing);

}  // namespace lungo
