#include "output_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "flags.hpp"
#include "format/npy.hpp"

namespace lungo::tool {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

std::string FileNames::for_name(std::string name) {
  constexpr std::size_t kMostBytes = 240;  // Of the 255 that file systems take.
  std::size_t end = std::min(name.size(), kMostBytes);
  while (end > 0 && end < name.size() && (name[end] & 0xC0) == 0x80) --end;  // Within a character.
  name.resize(end);
  std::replace(name.begin(), name.end(), '/', '_');
  if (name.empty() || name.front() == '.') name.insert(name.begin(), '_');
  std::string unique = name;
  for (int copy = 2; !taken_.insert(unique).second; ++copy)
    unique = fmt::format("{}_{}", name, copy);
  return unique;
}

void require_free_to_write(const std::string& file, const Replaces& replaces) {
  std::error_code ignored;
  if (fs::is_directory(file, ignored) || !fs::path(file).has_filename())
    throw Error(fmt::format("`{}` is a folder", file), "give `--out` the name of a file");
  require_replaceable(file, replaces);
  require_creatable_folder(parent_folder(file), "the output folder");
}

void write_drawing(const std::string& path, const Image& image) {
  // A comment, after the start of the image and its JFIF header.
  constexpr std::string_view kComment(
      "\xFF\xFE\x00\x10"
      "Drawn by Lungo",
      18);
  constexpr std::size_t kHeaderBytes = 20;
  write_file(
      path, encode_jpeg(image).insert(kHeaderBytes, kComment),
      Replaces::output_marked(path.ends_with(kDrawnSuffix) ? "JFIF" : std::string(kComment)));
}

void print_result(const std::string& lines) {
  Progress::clear_line();
  if (!FLAGS_json) fmt::print("{}\n", lines);
}

namespace {

Json show_blobs(const Blobs& blobs) {
  constexpr std::size_t kMostShown = 8;
  Json shown = Json::object();
  for (const auto& [name, blob] : blobs) {
    shown[name] = {{"shape", blob.shape.dims()}};
    if (FLAGS_json) shown[name]["values"] = blob.values;
    const std::span first(blob.values.data(), std::min(blob.values.size(), kMostShown));
    print_result(fmt::format("{}  {}  {:g}{}", visible(name), blob.shape.str(),
                             fmt::join(first, " "),
                             first.size() < blob.values.size() ? " ..." : ""));
  }
  return shown;
}

}  // namespace

Json save_blobs(const Blobs& blobs, const std::string& folder) {
  if (folder.empty()) return show_blobs(blobs);
  require_writable_folder(folder, "the output folder");
  FileNames names;
  Json saved = Json::object();
  for (const auto& [name, blob] : blobs) {
    const std::string file = fs::path(folder) / (names.for_name(name) + ".npy");
    write_npy(file, blob.shape, blob.values);
    saved[name] = {{"file", file}, {"shape", blob.shape.dims()}};
    print_result(fmt::format("{}  {}  {}", visible(name), blob.shape.str(), visible(file)));
  }
  return saved;
}

}  // namespace lungo::tool
