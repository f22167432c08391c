// The first steps that the command, a script and a program all take.
#pragma once

#include "device/backend.hpp"
#include "graph/net_state.hpp"

namespace lungo {

/// Every one of the settings must be of use to this file.
Params read_lone_net(const std::string& path, const std::string& settings,
                     bool ignore_unknown_fields = false);

/// The net's own `state`, with these laid over it.
NetState state_of(const Params& net, Phase phase, std::optional<int> level = {},
                  const std::vector<std::string>& stages = {});

/// For a script or a program. It also starts the log, and loads the environment's plugins.
std::unique_ptr<Backend> open_embedded_device(std::optional<int> gpu, int threads = 0);

}  // namespace lungo
