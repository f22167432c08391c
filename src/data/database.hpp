// Reading an LMDB.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "lungo/error.hpp"
#include "lungo/shape.hpp"

namespace lungo {

/// It stays valid for as long as its database is open.
struct Record {
  std::string_view key;
  std::string_view value;
};

/// The records of an LMDB, numbered in the order of their keys. Thread-safe. It writes nothing and
/// takes no lock, so read-only folders and any number of readers work.
class Database {
 public:
  /// `path` is the folder or its data.mdb. Throws Error unless it is a whole LMDB with a record.
  /// Takes the same short time whatever the size.
  explicit Database(const std::string& path, const Location& named_at = {});
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  Index size() const;
  /// Throws Error if a page on the way to it is damaged.
  Record record(Index i) const;
  /// "record 17 (key `00000017`) of `train_lmdb`"
  std::string describe(Index i) const;
  /// The most that reading adds to the memory of the process.
  Index resident_bytes() const;

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace lungo
