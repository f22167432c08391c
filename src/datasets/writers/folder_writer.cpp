#include "datasets/writers/folder_writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <fstream>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"
#include "data/file_tree.hpp"
#include "datasets/formats/layouts/pairing.hpp"
#include "datasets/splits/split_names.hpp"

namespace lungo::datasets {
namespace {

namespace fs = std::filesystem;

void require_free(const fs::path& folder) {
  std::error_code ignored;
  if (!is_present(folder) || (is_folder(folder) && fs::is_empty(folder, ignored))) return;
  throw Error(fmt::format("`{}` exists, and is not an empty folder", visible(folder.string())),
              "choose another name; even `--overwrite` replaces no images or labels");
}

Error cannot_write(const fs::path& folder, int code) {
  return Error(fmt::format("cannot write in `{}`: {}", visible(folder.string()),
                           std::generic_category().message(code)),
               "free some space, or choose another folder");
}

// Other programs go by the ending, so it must be true.
std::string ending_for(const fs::path& name, std::string_view bytes) {
  const std::vector<std::vector<std::string>> endings = {{".bin"},  {".jpg", ".jpeg"}, {".png"},
                                                         {".webp"}, {".tif", ".tiff"}, {".bmp"}};
  const std::vector<std::string>& right = endings[static_cast<int>(image_format(bytes))];
  return std::ranges::count(right, extension_of(name)) > 0 ? name.extension().string() : right[0];
}

}  // namespace

FolderWriter::FolderWriter(const std::string& folder)
    : folder_(fs::weakly_canonical(full_path(folder))),
      aside_(folder_.parent_path() /
             fmt::format(".{}.{}.partial", folder_.filename().string(), getpid())) {
  require_free(folder);
  require_creatable_folder(aside_, "the output folder");
}

FolderWriter::~FolderWriter() {
  std::error_code ignored;
  fs::remove_all(aside_, ignored);
}

std::string FolderWriter::start(const Split& split, const std::vector<Split>& splits) {
  splits_.push_back(written_name(split, splits));
  stems_.clear();
  return folder_ / "images" / splits_.back();
}

// It keeps the folders that tell images apart, and none that names a split or leads outside.
fs::path FolderWriter::free_name(const Sample& sample, Index position) {
  const fs::path given = with_slashes(sample.name);
  fs::path folders;
  for (const fs::path& part : given.parent_path().relative_path()) {
    if (!part.string().starts_with('.') && !is_sort_folder(part) && split_word_in(part).empty())
      folders /= part;
  }
  std::string stem = (has_image_extension(given) ? given.stem() : given.filename()).string();
  if (stem.empty() || stem.starts_with('.')) stem = fmt::format("{:08}{}", position, stem);
  fs::path name = folders / stem;
  for (int copy = 2; !stems_.insert(case_folded(name.string())).second; ++copy)
    name = folders / fmt::format("{}_{}", stem, copy == 2 ? position : position + copy);
  return name += ending_for(given, sample.record.datum.bytes);
}

void FolderWriter::put(Index position, Sample sample) {
  if (!stop_) stop_.emplace();
  if (StopDeferred::is_asked()) throw Error("stopped by a signal");
  const fs::path name = free_name(sample, position);
  write(fs::path("images") / splits_.back() / name, sample.record.datum.bytes);
  annotate(name, sample);
}

void FolderWriter::write(const fs::path& relative, std::string_view bytes, bool appends) const {
  std::error_code ignored;
  fs::create_directories((aside_ / relative).parent_path(), ignored);
  std::ofstream file(aside_ / relative, appends ? std::ios::app : std::ios::out);
  if (!file.write(bytes.data(), std::ssize(bytes)).flush()) throw cannot_write(folder_, errno);
}

void FolderWriter::commit(const std::vector<DatabaseNotes>& notes) {
  finish(notes.front().class_names);
  const int descriptor = open(aside_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const int failure = syncfs(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  if (failure != 0) throw cannot_write(folder_, failure);
  require_free(folder_);
  if (rename(aside_.c_str(), folder_.c_str()) != 0) throw cannot_write(folder_, errno);
  sync_parent_folder(folder_);
}

}  // namespace lungo::datasets
