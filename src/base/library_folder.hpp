// Where Lungo's libraries are, since the zoo and the modules are found from there.
#pragma once

#include <string>

namespace lungo {

/// An absolute path, or "." if the loader cannot tell.
std::string library_folder();

/// A function of a module in that folder. If it is null, `dlerror` says why.
void* module_function(const std::string& file, const char* name);

}  // namespace lungo
