#include "data/image_files.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"

namespace lungo {

std::string read_image_file(const std::string& path) {
  constexpr Index kMaxBytes = Index{1} << 30;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored))
    throw Error(is_present(path) ? "it is not a file" : "it does not exist");
  return read_file(path, "image", kMaxBytes);
}

Datum ImageFiles::read(Index i) const {
  return {.bytes = read_image_file(files_[i].path), .label = files_[i].label, .encoded = true};
}

std::string ImageFiles::describe(Index i) const {
  const std::string place = list_.empty() ? "" : fmt::format(" ({}:{})", list_, files_[i].line);
  return fmt::format("`{}`{}", visible(files_[i].path), place);
}

std::vector<std::string> ImageFiles::missing_files() const {
  std::vector<std::string> missing;
  for (Index i = 0; i < size(); ++i) {
    if (!is_present(files_[i].path)) missing.push_back(describe(i) + ": it does not exist");
  }
  return missing;
}

}  // namespace lungo
