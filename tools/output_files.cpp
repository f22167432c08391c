#include "output_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "flags.hpp"
#include "format/npy.hpp"

namespace lungo::tool {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

std::string FileNames::for_name(std::string name) {
  std::replace(name.begin(), name.end(), '/', '_');
  if (name.empty() || name.front() == '.') name.insert(name.begin(), '_');
  std::string unique = name;
  for (int copy = 2; !taken_.insert(unique).second; ++copy)
    unique = fmt::format("{}_{}", name, copy);
  return unique;
}

void require_not_an_input(const std::string& file, const std::string& what,
                          const Arguments& inputs) {
  std::error_code ignored;
  if (!fs::exists(file, ignored)) return;
  for (const std::string& input : inputs) {
    if (!fs::equivalent(input, file, ignored)) continue;
    throw Error(fmt::format("{} would replace the input `{}`", what, file),
                "choose another `--out`");
  }
}

void print_result(const std::string& lines) {
  Progress::clear_line();
  if (!FLAGS_json) fmt::print("{}\n", lines);
}

Json save_blobs(const Blobs& blobs, const std::string& folder, const Arguments& inputs) {
  require_writable_folder(folder, "the output folder");
  FileNames names;
  Json saved = Json::object();
  for (const auto& [name, blob] : blobs) {
    const std::string file = fs::path(folder) / (names.for_name(name) + ".npy");
    require_not_an_input(file, fmt::format("blob `{}`", name), inputs);
    write_npy(file, blob.shape, blob.values);
    saved[name] = {{"file", file}, {"shape", blob.shape.dims()}};
    print_result(fmt::format("{}  {}  {}", visible(name), blob.shape.str(), visible(file)));
  }
  return saved;
}

}  // namespace lungo::tool
