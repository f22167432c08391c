// Writes and reads files of one protobuf message, without holding all of it in memory.
#pragma once

#include <google/protobuf/message_lite.h>

#include <functional>

#include "format/stored_files.hpp"

namespace lungo {

constexpr Index kMostMessageBytes = std::numeric_limits<int>::max();  // Protobuf's own limit.

/// Fields in the order in which they are added. Runs of numbers stay where they are until `write`.
class LongMessage {
 public:
  /// All those that `fields` has.
  void add(const google::protobuf::MessageLite& fields);
  void add(int field, const LongMessage& nested);
  /// As a packed field, unless there are none.
  void add(int field, Index count, FetchValues fetch);

  /// Replaces the file atomically.
  void write(const std::string& path, const Replaces& replaces) const;

 private:
  struct Part {
    std::string bytes;
    Index floats = 0;  // They follow the bytes.
    FetchValues fetch;
  };

  Index size() const;

  std::vector<Part> parts_;
};

/// The blob must outlive it.
LongMessage message_of(const StoredBlob& blob);

/// Gives each of the `long_fields` to `take` by itself, and parses the others into `rest`. Without
/// `take`, they are not read. False if the file is no such message, or if `take` says so.
/// `missing` is how far a long field runs past the end of the file, if one does.
bool read_long_message(const std::string& path, std::initializer_list<int> long_fields,
                       const std::function<bool(int field, std::string bytes)>& take,
                       google::protobuf::MessageLite& rest, Index* missing = nullptr);

}  // namespace lungo
