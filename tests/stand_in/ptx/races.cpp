#include "stand_in/ptx/races.hpp"

#include <algorithm>
#include <bit>

namespace stand_in::ptx {

void Races::begin_block() {
  acquiring_ = 0;
  pass_barrier();
  first_phase_ = phase_;
  // Shared memory is the block's own.
  const std::uint64_t shared = window_of(Space::kShared) / kPageBytes;
  for (std::uint64_t page = shared; page < shared + (48 << 10) / kPageBytes; ++page)
    pages_.erase(page);
  page_number_ = ~std::uint64_t{0};
}

void Races::pass_barrier() {
  if (++phase_ >> (32 - kThreadBits) != 0) throw Fault("the interpreter has run out of phases");
  released_.push_back(0);
  acquired_ = acquiring_;
}

void Races::release(std::uint64_t address) {
  std::fill(released_.begin() + first_phase_, released_.begin() + phase_, address);
}

void Races::turn_to(std::uint64_t number, int bytes) {
  page_number_ = number;
  page_ = &pages_[number];
  if (page_->cells.empty())
    *page_ = {std::countr_zero<unsigned>(bytes), std::vector<Cell>(kPageBytes / bytes)};
}

void Races::refine(int bytes) {
  Page finer{std::countr_zero<unsigned>(bytes), std::vector<Cell>(kPageBytes / bytes)};
  for (std::size_t i = 0; i < finer.cells.size(); ++i)
    finer.cells[i] = page_->cells[i >> (page_->shift - finer.shift)];
  *page_ = std::move(finer);
}

bool Races::precedes(Stamp earlier, Stamp now) const {
  constexpr Stamp kThread = (1 << kThreadBits) - 1;
  const Stamp phase = earlier >> kThreadBits;
  if (earlier == 0 || ((earlier & kThread) == kAtomically && (now & kThread) == kAtomically))
    return true;
  if (phase < first_phase_) return acquired_ != 0 && released_[phase] == acquired_;
  return phase < phase_ || earlier == now;
}

void Races::check(const Cell& cell, Stamp now, Use use) const {
  if (use == Use::kReadOnly)
    throw Fault("a race: a read-only load of what this kernel has written");
  const auto require = [&](Stamp earlier, const char* deed) {
    if (precedes(earlier, now)) return;
    throw Fault(std::string("a race: ") + (use == Use::kRead ? "a read" : "a write") +
                " of what another " + (earlier >> kThreadBits < first_phase_ ? "block" : "thread") +
                " has " + deed);
  };
  require(cell.written, "written");
  if (use != Use::kRead) require(cell.read, "read");
}

}  // namespace stand_in::ptx
