#include "data/source.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace lungo {

void require_files(const Source& source, const Location& named_at) {
  constexpr std::size_t kMostShown = 5;
  std::vector<std::string> missing = source.missing_files();
  if (missing.empty()) return;
  const std::string message =
      fmt::format("{} of its {} cannot be found", missing.size(), counted(source.size(), "image"));
  missing.resize(std::min(missing.size(), kMostShown));
  throw Error({Diagnostic{message, named_at, missing, "correct the paths, or set `root_folder`"}});
}

}  // namespace lungo
