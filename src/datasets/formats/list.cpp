// Caffe's image lists.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/image_files.hpp"
#include "data/input_file.hpp"
#include "datasets/formats/formats.hpp"

namespace lungo::datasets {
namespace {

// Any text will do: the list's reader says best what is wrong with it.
bool recognises_list(const std::string& path) {
  if (is_folder(path) || path.ends_with(".gz")) return false;
  const std::string head = decode_text(first_bytes(path, 512));
  return std::none_of(head.begin(), head.end(), [](char c) { return c >= 0 && c < '\t'; });
}

std::vector<Part> open_list(const std::string& path, const ReadOptions& options) {
  std::vector<LabelledFile> files = read_image_list(path, options.root);
  if (std::ranges::none_of(files, is_present, &LabelledFile::path)) {
    throw Error(fmt::format("no image in `{}` can be found; line {} names `{}`", path,
                            files.front().line, visible(files.front().path)),
                "pass `--root` as the folder that the paths start from, and give each line "
                "one path and one label");
  }
  return {{std::make_shared<ImageFiles>(std::move(files), path)}};
}

}  // namespace

Format list_format() {
  return {"list", {"root"}, recognises_list, open_list};
}

}  // namespace lungo::datasets
