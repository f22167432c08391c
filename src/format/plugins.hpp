// Loads plugins: shared libraries whose layers register themselves as they are loaded.
#pragma once

#include <string>
#include <vector>

#include "lungo/error.hpp"

namespace lungo {

/// For what the user names. `name` is a path with a `/`, or a bare name that is looked for only in
/// LUNGO_PLUGIN_PATH, as NAME, NAME.so and libNAME.so. Loading one twice does nothing. Throws Error
/// if it is missing or refused.
void load_plugin(const std::string& name);

/// For what a file names, which is never loaded on that account. Throws Error unless the user has
/// loaded the library at `path`, or one that a bare `name` stands for.
void require_allowed_plugin(const std::string& name, const std::string& path,
                            const Location& named_at);

/// Every library in the folders of LUNGO_PLUGIN_PATH, and any that it names itself.
void load_plugins_from_environment();

const std::vector<std::string>& loaded_plugins();

/// The plugin that is being loaded, or empty.
const std::string& loading_plugin();

/// For a layer's registration, which runs inside the loader and so cannot throw. Outside the
/// loader, it prints the fault and ends the program.
void refuse_plugin(const Diagnostic& fault);

}  // namespace lungo
