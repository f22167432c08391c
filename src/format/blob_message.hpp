// From the message that files hold to a StoredBlob.
#pragma once

#include "format/stored_files.hpp"

namespace lungo {

namespace pb {
class BlobProto;
}

/// Takes floats, doubles, scaled bytes and NVCaffe's raw data. Throws Error, naming `path`, for a
/// damaged blob.
StoredBlob from_message(const pb::BlobProto& message, const std::string& path);

}  // namespace lungo
