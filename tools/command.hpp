// The `lungo` command: picks the verb, and turns errors into messages and exit statuses.
#pragma once

#include <string>
#include <vector>

namespace lungo::tool {

/// `words` follow the program's name. Flags are global, so a process calls it once.
int run_command(const std::vector<std::string>& words);

}  // namespace lungo::tool
