#include "stand_in/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <utility>

namespace stand_in {
namespace {

const std::size_t kPage = getpagesize();

}  // namespace

void poison(void* first, std::size_t bytes) {
  if (bytes > 0) std::memset(first, 0xFF, bytes);
}

void* Memory::allocate(std::size_t bytes, bool poisoned) {
  const std::size_t padded = (bytes + 255) / 256 * 256;
  const std::size_t pages = (padded + kPage - 1) / kPage;
  void* mapping = mmap(nullptr, (pages + 2) * kPage, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  // Opening and closing take a step for each page.
  madvise(mapping, (pages + 2) * kPage, MADV_HUGEPAGE);

  const Block block{static_cast<char*>(mapping), pages, bytes, poisoned};
  char* first = block.mapping + (pages + 1) * kPage - padded;
  blocks_.emplace(first, block);
  used_ += bytes;
  return first;
}

bool Memory::release(void* block) {
  const auto found = blocks_.find(static_cast<char*>(block));
  if (found == blocks_.end()) return false;
  munmap(found->second.mapping, (found->second.pages + 2) * kPage);
  used_ -= found->second.bytes;
  blocks_.erase(found);
  return true;
}

std::span<const char> Memory::block_around(const void* first, std::size_t bytes) const {
  const auto* start = static_cast<const char*>(first);
  auto block = blocks_.upper_bound(start);
  if (block == blocks_.begin()) return {};
  --block;
  if (start + bytes > block->first + block->second.bytes) return {};
  return {block->first, block->second.bytes};
}

bool Memory::is_the_hosts(const void* place) const {
  const auto* at = static_cast<const char*>(place);
  for (const auto& [first, block] : blocks_) {
    if (at >= block.mapping && at < block.mapping + (block.pages + 2) * kPage) return false;
  }
  unsigned char resident = 0;
  return mincore(const_cast<char*>(at) - reinterpret_cast<std::uintptr_t>(at) % kPage, 1,
                 &resident) == 0;
}

void Memory::protect(const Block& block, bool open) {
  mprotect(block.mapping + kPage, block.pages * kPage, open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void Memory::seal(const void* block) {
  blocks_.at(static_cast<const char*>(block)).sealed = true;
}

void Memory::open() {
  for (auto& [first, block] : blocks_) {
    if (block.sealed) continue;
    protect(block, true);
    if (std::exchange(block.needs_poison, false))
      poison(block.mapping + kPage, block.pages * kPage);
  }
}

void Memory::close() {
  for (const auto& entry : blocks_) protect(entry.second, false);
}

}  // namespace stand_in
