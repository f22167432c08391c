// Reading files with errors that say what is wrong, and writing them so that a crash leaves no
// half.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/overwrite.hpp"
#include "lungo/error.hpp"
#include "lungo/shape.hpp"

namespace lungo {

/// Throws unless `path` exists, naming the first part of it that is missing. `what` names its
/// role, as in "LMDB", and `named_at` the place that asked for it.
void require_path(const std::string& path, std::string_view what, const Location& named_at = {});

/// The whole file, which is then an input. One of more than `max_bytes` is refused without being
/// read to its end.
std::string read_file(const std::string& path, std::string_view what, Index max_bytes);

/// Hands the file to `take`, a part at a time, for as long as that returns true.
void read_in_chunks(const std::string& path, std::string_view what,
                    const std::function<bool(std::string_view)>& take);

/// Creates `folder` with its parents, and proves that a file can be written in it.
void require_writable_folder(const std::string& folder, std::string_view what,
                             const Location& named_at = {});

/// The same proof, for a folder that is not to be created yet.
void require_creatable_folder(const std::string& folder, std::string_view what,
                              const Location& named_at = {});

/// On the disk where `folder` lies or would lie, if that says.
std::optional<Index> free_bytes_for(const std::string& folder);

/// Writes beside `path`, and then syncs and renames. Until `commit` succeeds, `path` is as it was.
/// It keeps the rule of overwrite.hpp.
class FileWriter {
 public:
  explicit FileWriter(std::string path, Replaces replaces = {});
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  void write(std::string_view bytes);
  void commit();

 private:
  void require(bool succeeded) const;

  std::string path_;
  Replaces replaces_;
  std::string aside_;
  int descriptor_ = -1;
};

/// Removes what writers that were killed have left of files whose paths start with `prefix`.
void remove_unfinished_files(const std::string& prefix);

/// In one go, with a FileWriter.
void write_file(const std::string& path, std::string_view bytes, const Replaces& replaces = {});

/// Makes the creation or renaming of `path` survive a power cut.
void sync_parent_folder(const std::string& path);

/// With the home folder in place of a leading "~/". A shell leaves that in `--flag=~/x`.
std::string expand_home(const std::string& path);

/// A path that `naming_file` gives: from the working directory if it exists there, or else from
/// that file's folder if it exists there. Warns if those are two different files.
std::string resolve_path(const std::string& written, const std::string& naming_file,
                         const Location& named_at);

/// The folder that holds `path`; "." for a bare name.
std::string parent_folder(const std::string& path);

}  // namespace lungo
