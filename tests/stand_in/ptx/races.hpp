// Finds two threads of a kernel that touch one place, at least one of them to write, with nothing
// between them to say which comes first. What order they happened to run in does not matter.
#pragma once

#include <unordered_map>

#include "stand_in/ptx/kernel.hpp"

namespace stand_in::ptx {

/// What a kernel has moved to and from global memory.
struct Traffic {
  /// Each byte counts once if it is read, and once if it is written: caches serve the rest.
  std::int64_t bytes = 0;
  std::int64_t in_packets = 0;  ///< Those first touched 16 at a time.
};

enum class Use { kRead, kReadOnly, kWrite, kAtomic };

/// Blocks run one after another. Time passes in phases, and a new one starts at each barrier.
class Races {
 public:
  void begin_block();
  void pass_barrier();
  /// For a fence and then an atomic: what the block did before its last barrier is released there.
  void release(std::uint64_t address);
  /// For the other order: from its next barrier on, the block sees what was released there.
  void acquire(std::uint64_t address) { acquiring_ = address; }

  /// The address is a generic one, and a multiple of `bytes`. Throws Fault for a race.
  void note(std::uint64_t address, int bytes, int thread, Use use) {
    if (address / kPageBytes != page_number_) turn_to(address / kPageBytes, bytes);
    if (bytes < 1 << page_->shift) refine(bytes);
    Cell* cell = &page_->cells[address % kPageBytes >> page_->shift];
    const Stamp now = phase_ << kThreadBits | (use == Use::kAtomic ? kAtomically : thread);
    for (const Cell* end = cell + (bytes >> page_->shift); cell != end; ++cell) {
      Stamp& last = use == Use::kRead || use == Use::kReadOnly ? cell->read : cell->written;
      if (cell->written != 0 || (cell->read != 0 && &last != &cell->read)) check(*cell, now, use);
      if (last == 0 && address < window_of(Space::kShared)) {
        traffic_.bytes += 1 << page_->shift;
        traffic_.in_packets += bytes == 16 ? 1 << page_->shift : 0;
      }
      last = last == 0 || use == Use::kWrite ? now : joined(last, now);
    }
  }

  const Traffic& traffic() const { return traffic_; }

 private:
  // A phase and a thread. 0 is never.
  using Stamp = std::uint32_t;
  static constexpr int kThreadBits = 11;
  static constexpr Stamp kSeveral = 1024;
  static constexpr Stamp kAtomically = 1025;
  static constexpr std::uint64_t kPageBytes = 4096;

  struct Cell {
    Stamp written = 0;
    Stamp read = 0;
  };
  // Its cells are as large as the smallest access so far.
  struct Page {
    int shift = 0;
    std::vector<Cell> cells;
  };

  void turn_to(std::uint64_t number, int bytes);
  void refine(int bytes);
  bool precedes(Stamp earlier, Stamp now) const;
  void check(const Cell& cell, Stamp now, Use use) const;
  // The one that more accesses would race with.
  Stamp joined(Stamp earlier, Stamp now) const {
    if (earlier >> kThreadBits < first_phase_) return earlier;
    return earlier >> kThreadBits < phase_ || earlier == now ? now
                                                             : phase_ << kThreadBits | kSeveral;
  }

  std::unordered_map<std::uint64_t, Page> pages_;
  std::uint64_t page_number_ = ~std::uint64_t{0};
  Page* page_ = nullptr;
  Stamp phase_ = 0;
  Stamp first_phase_ = 0;                      // Of this block.
  std::vector<std::uint64_t> released_ = {0};  // Where each phase has been, or 0.
  std::uint64_t acquiring_ = 0;
  std::uint64_t acquired_ = 0;
  Traffic traffic_;
};

}  // namespace stand_in::ptx
