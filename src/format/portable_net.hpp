// The net inside a model file: plain prototxt that names no file and no code.
#pragma once

#include <string>
#include <vector>

#include "lungo/params.hpp"

namespace lungo {

/// These layers as a net, without their `include` rules and their paths. Those of `for_training`
/// come last, and belong to the TRAIN phase.
std::string portable_net(const std::string& name, const std::vector<Params>& layers,
                         const std::vector<Params>& for_training = {});

/// Reads such a text, which may be a stranger's, from the model file `path`. Its `mean_file` is
/// that file. Throws Error if the text would have a file opened, or Python or a plugin run.
Params parse_portable_net(const std::string& text, const std::string& path);

/// `net`, with these layers in place of its own.
Params with_layers(const Params& net, const std::vector<Params>& layers);

/// `layer`, with a value for the field at `path`, as {"pooling_param", "stride"}.
Params with_value(const Params& layer, const std::vector<std::string>& path,
                  const std::string& value);

/// `net`, with an LMDB for each of its Data and AnnotatedData layers.
Params with_database(const Params& net, const std::string& database);

}  // namespace lungo
