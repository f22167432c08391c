// What Lungo adds to Caffe's weights files and solver states, to and from stored.proto.
#pragma once

#include "format/stored_files.hpp"
#include "proto/stored.pb.h"

namespace lungo {

StoredRun from_message(const pb::RunState& message);
void to_message(const StoredRun& run, pb::RunState& message);

/// Throws Error, in the name of `path`, for one that makes no sense.
ModelDescription from_message(const pb::ModelDescription& message, const std::string& path);
void to_message(const ModelDescription& model, pb::ModelDescription& message);

}  // namespace lungo
