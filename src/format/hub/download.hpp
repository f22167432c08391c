// What liblungo_hub.so offers. It is a module, so that only a download needs libcurl.
#pragma once

#include <stdexcept>

#include "format/hub_cache.hpp"

namespace lungo {

/// The hub gave no answer that says anything of the repository, so a cached copy will do.
struct HubUnavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Leaves the repository's latest weights in the cache, or throws HubUnavailable or Error.
extern "C" void lungo_update_from_hub(const HubCache& cache);

}  // namespace lungo
