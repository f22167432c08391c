// Keeps other processes from a set of files, until this one lets go or dies.
#pragma once

#include <memory>
#include <string>

namespace lungo {

class FileLock {
 public:
  /// Locks the name `path`, by a hidden file beside it. Null if another process has it. Within one
  /// process it is shared, as a notebook's solvers come and go. Throws Error if it cannot be made.
  static std::shared_ptr<FileLock> try_lock(const std::string& path);
  /// "process 17 on node3", for a name that another has locked.
  static std::string holder_of(const std::string& path);

  FileLock(std::string file, int descriptor) : file_(std::move(file)), descriptor_(descriptor) {}
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  std::string file_;
  int descriptor_;
};

}  // namespace lungo
