// What `debug_info: true` shows: how large each blob, weight and gradient is.
#pragma once

#include "runtime/model.hpp"

namespace lungo {

/// Logs mean absolute values. Net 0 keeps all of its blobs, and has just run backward.
void log_debug_info(Model& model);

}  // namespace lungo
