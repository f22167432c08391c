// LMDB's file format, read with every offset checked. liblmdb trusts its pages, so one damaged byte
// can crash it, even as it opens the file.
#pragma once

#include <cstdint>
#include <exception>
#include <string_view>
#include <vector>

#include "data/database.hpp"

namespace lungo::lmdb {

/// Why a file cannot be read. The caller knows its name, and makes the Error.
struct Fault : std::exception {
  enum class Kind { kNotLmdb, kTruncated, kDamaged, kNamedTables, kDuplicateKeys };
  explicit Fault(Kind why) : kind(why) {}
  Kind kind;
};

/// A B+tree, as a meta page describes it.
struct Tree {
  std::uint32_t page_bytes;  ///< Only in the tree of free pages.
  std::uint16_t flags;
  std::uint16_t depth;
  std::uint64_t branch_pages;
  std::uint64_t leaf_pages;
  std::uint64_t overflow_pages;
  std::uint64_t entries;
  std::uint64_t root;
};

/// The newest transaction of a file.
struct Meta {
  Tree free_pages;
  Tree records;
  std::uint64_t last_page;
  std::uint64_t transaction;

  std::uint64_t page_bytes() const { return free_pages.page_bytes; }
  /// The file may be longer, or lack free pages at its end.
  std::uint64_t used_bytes() const { return (last_page + 1) * page_bytes(); }
};

/// The start of a file that `read_meta` needs.
constexpr std::size_t kMostMetaBytes = std::size_t{128} << 10;

/// Throws Fault, as all below do.
Meta read_meta(std::string_view file_start);

/// That `file` has every page in use, and room for the records that it claims. Reads no record.
void require_whole(std::string_view file, const Meta& meta);

/// Walks a tree in the order of its keys, and checks each page as it enters it.
class Cursor {
 public:
  Cursor(std::string_view file, const Meta& meta, const Tree& tree);

  /// For each of the tree's entries. It leaves the pages of a large value untouched.
  Record next();
  /// Checks those, for a value that `next` gave.
  void check_value(std::string_view value) const;

 private:
  struct Level {
    std::string_view page;
    std::size_t nodes;
    std::size_t next = 0;
  };

  std::string_view from_page(std::uint64_t number) const;
  void enter(std::uint64_t number);
  std::string_view take_node();

  std::string_view file_;
  std::uint64_t page_bytes_;
  Tree tree_;
  std::vector<Level> path_;
  std::vector<std::uint16_t> offsets_;
  std::uint64_t passed_ = 0;
  std::string_view last_key_;
};

}  // namespace lungo::lmdb
