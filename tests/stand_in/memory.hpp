// The stand-in GPU's memory. The host cannot touch it, and it starts as NaN.
#pragma once

#include <cstddef>
#include <map>
#include <span>

namespace stand_in {

class Memory {
 public:
  /// The block ends at a guard page, as nearly as 256-byte alignment allows, and another lies
  /// before it.
  void* allocate(std::size_t bytes, bool poisoned);
  /// False if that is no block.
  bool release(void* block);

  /// For a block that only a library may touch. Opening and closing a large one is slow.
  void seal(const void* block);

  std::size_t used() const { return used_; }
  /// Whether all of the range lies in one block.
  bool holds(const void* first, std::size_t bytes) const {
    return !block_around(first, bytes).empty();
  }
  /// That block, or nothing.
  std::span<const char> block_around(const void* first, std::size_t bytes) const;
  /// Whether the process has memory there that is no block's, and no guard.
  bool is_the_hosts(const void* place) const;

  /// Only queued work may touch the blocks, between these two.
  void open();
  void close();

 private:
  struct Block {
    char* mapping;
    std::size_t pages;  // Between the guards.
    std::size_t bytes;
    bool needs_poison;
    bool sealed = false;
  };

  static void protect(const Block& block, bool open);

  std::map<const char*, Block> blocks_;
  std::size_t used_ = 0;
};

/// Every float of the range becomes NaN.
void poison(void* first, std::size_t bytes);

}  // namespace stand_in
