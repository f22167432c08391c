// Finding a dataset's files in its folders.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace lungo {

/// Of the copies that `lungo predict` draws on, which are no data.
constexpr const char* kDrawnSuffix = ".drawn.jpg";

bool is_folder(const std::string& path);
bool is_present(const std::string& path);

struct FolderEntry {
  std::string name;
  bool is_folder = false;
};

/// Sorted by name, without hidden files, drawn copies and what file managers leave behind.
std::vector<FolderEntry> entries_in(const std::string& folder);
std::vector<std::string> names_in(const std::string& folder);

/// With the dot, in lower case.
std::string extension_of(const std::string& path);

/// True also for formats that cannot be decoded, so that they are reported and not passed over.
bool has_image_extension(const std::string& path);

bool is_database(const std::string& folder);
/// The file `name` of the LMDB that is named by its folder or by its `data.mdb`; or empty.
std::string file_of_database(const std::string& database, const char* name);

/// The names of the folders in a path, and then the file's.
std::vector<std::string> parts_of_path(const std::string& path);

/// With `/` for `\`, as a path that was written on Windows needs.
std::string with_slashes(std::string path);

/// `path` in full, without `..` or a last slash. Links are not followed.
std::string full_path(const std::string& path);

/// Whether `path` is `folder` or below it. Links are not followed.
bool lies_in(const std::string& path, const std::string& folder);

/// Relative to `folder` and sorted, at most `depth` folders down. It follows links but not loops,
/// and passes over LMDBs, which people keep among their images.
std::vector<std::string> files_below(const std::string& folder, int depth = 100);

/// Whether `test` holds for the file `path`, or for one of a sample of the files below the folder
/// `path`. It is quick whatever the size of the tree.
bool has_file(const std::string& path, const std::string& extension,
              const std::function<bool(const std::string& file)>& test);

constexpr int kHeadBytes = 16384;
/// That much of a text file, decoded.
std::string head_of(const std::string& file);

}  // namespace lungo
