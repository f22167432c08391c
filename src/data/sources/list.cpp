// Caffe's image lists.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "data/sources/formats.hpp"
#include "data/sources/input_file.hpp"

namespace lungo::sources {
namespace {

// Any text will do: the list's reader says best what is wrong with it.
bool recognises_list(const std::string& path) {
  if (is_folder(path) || path.ends_with(".gz")) return false;
  const std::string head = decode_text(first_bytes(path, 512));
  return std::none_of(head.begin(), head.end(), [](char c) { return c >= 0 && c < '\t'; });
}

std::unique_ptr<Source> open_list(const SourceOptions& options) {
  std::vector<LabelledFile> files = read_image_list(options.path, options.root);
  if (std::none_of(files.begin(), files.end(), [](const LabelledFile& file) {
        std::error_code ignored;
        return std::filesystem::exists(file.path, ignored);
      })) {
    throw Error(fmt::format("no picture in `{}` can be found; line {} names `{}`", options.path,
                            files.front().line, visible(files.front().path)),
                "pass `--root` as the folder that the paths start from, and give each line "
                "one path and one label");
  }
  return std::make_unique<PictureFiles>(std::move(files), options.path);
}

}  // namespace

SourceFormat list_format() {
  return {"list", {"root"}, recognises_list, open_list};
}

}  // namespace lungo::sources
