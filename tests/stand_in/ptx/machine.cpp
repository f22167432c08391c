// A warp runs until its threads reach a barrier or end. Those at the earliest instruction go first,
// together, so that lanes that a branch has parted meet again.
#include "stand_in/ptx/machine.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "stand_in/ptx/lanes.hpp"

namespace stand_in::ptx {
namespace {

// Lanes that are at one instruction.
struct Group {
  int place = 0;
  Mask lanes = 0;
};

struct Warp {
  int first_thread = 0;
  Mask live = 0;
  std::vector<Register> registers;  // Empty until it starts.
  std::vector<Group> ready;
  std::vector<Group> gathering;  // At a collective.
  std::vector<Group> at_barrier;
  Mask fenced = 0;  // Since the last barrier.
  std::array<std::uint64_t, kLanes> last_atomic{};
};

// Takes out all that are at this place.
Mask take(std::vector<Group>& groups, int place) {
  Mask lanes = 0;
  for (const Group& group : groups) lanes |= group.place == place ? group.lanes : 0;
  std::erase_if(groups, [&](const Group& group) { return group.place == place; });
  return lanes;
}

template <typename T>
void move_values(const Instruction& in, Register* registers, int lane, char* memory) {
  for (int i = 0; i < in.count; ++i, memory += sizeof(T)) {
    std::uint64_t& held = registers[in.operands[i]][lane];
    auto value = static_cast<T>(held);
    if (in.kind == Kind::kStore) {
      std::memcpy(memory, &value, sizeof value);
    } else {
      std::memcpy(&value, memory, sizeof value);
      held = in.is_signed ? bits_of(static_cast<std::make_signed_t<T>>(value)) : value;
    }
  }
}

class Machine {
 public:
  Machine(const Kernel& kernel, const Launch& launch, const Memory& memory)
      : kernel_(kernel),
        launch_(launch),
        memory_(memory),
        random_(launch.seed),
        warps_((launch.threads + kLanes - 1) / kLanes) {}

  Traffic run() {
    std::vector<unsigned> blocks(launch_.blocks);
    std::iota(blocks.begin(), blocks.end(), 0);
    std::ranges::shuffle(blocks, random_);
    try {
      for (const unsigned block : blocks) run_block(block);
    } catch (const Fault& fault) {
      throw Fault(std::string(fault.what()) + ", in block " + std::to_string(block_) + " at `" +
                  kernel_.code[place_].text + "`");
    }
    return races_.traffic();
  }

 private:
  void run_block(unsigned block) {
    block_ = block;
    races_.begin_block();
    // Both start as NaN.
    shared_.assign(kernel_.shared_bytes, '\xFF');
    local_.assign(kernel_.local_bytes * launch_.threads, '\xFF');
    std::vector<Warp*> order;
    for (Warp& warp : warps_) {
      warp.first_thread = static_cast<int>(order.size()) * kLanes;
      warp.live = kAllLanes >> std::max<int>(warp.first_thread + kLanes - launch_.threads, 0);
      warp.ready = {{0, warp.live}};
      warp.last_atomic = {};
      order.push_back(&warp);
    }
    while (!order.empty()) {
      std::ranges::shuffle(order, random_);
      for (Warp* warp : order) run_warp(*warp);
      std::erase_if(order, [](const Warp* warp) { return warp->live == 0; });
      const int barrier = order.empty() ? 0 : order[0]->at_barrier[0].place;
      for (Warp* warp : order) {
        warp->ready = {{barrier + 1, take(warp->at_barrier, barrier)}};
        if (!warp->at_barrier.empty()) throw Fault("threads wait at different barriers");
      }
      if (!order.empty()) races_.pass_barrier();
    }
  }

  // Warps that have ended hand their registers on, which keeps those in the cache.
  void start(Warp& warp) {
    if (spare_.empty()) {
      std::vector<Register>& fresh = spare_.emplace_back(kernel_.registers);
      for (const auto& [number, value] : kernel_.constants) fresh[number].fill(value);
      fresh[kThreads].fill(launch_.threads);
      fresh[kBlocks].fill(launch_.blocks);
      std::iota(fresh[kLane].begin(), fresh[kLane].end(), 0);
    }
    warp.registers = std::move(spare_.back());
    spare_.pop_back();
    warp.registers[kBlock].fill(block_);
    std::iota(warp.registers[kThread].begin(), warp.registers[kThread].end(), warp.first_thread);
  }

  void run_warp(Warp& warp) {
    if (warp.registers.empty()) start(warp);
    warp.fenced = 0;
    lane_order_ = static_cast<int>(random_() % kLanes);
    while (!warp.ready.empty()) {
      const int place = std::ranges::min(warp.ready, {}, &Group::place).place;
      run_group(warp, {place, take(warp.ready, place)});
    }
    if (!warp.gathering.empty()) throw Fault("a shuffle waits for lanes that never come");
    if (warp.live == 0) spare_.push_back(std::exchange(warp.registers, {}));
  }

  // Until it parts, waits or ends, or has caught up with another.
  void run_group(Warp& warp, Group group) {
    Register* registers = warp.registers.data();
    const auto end = static_cast<int>(kernel_.code.size());
    const int next =
        warp.ready.empty() ? end : std::ranges::min(warp.ready, {}, &Group::place).place;
    for (; group.place < next; ++group.place) {
      const Instruction& in = kernel_.code[place_ = group.place];
      const Mask lanes = group.lanes & (in.guard == kDiscarded ? kAllLanes : holds(in, registers));
      if (lanes == 0) continue;
      switch (in.kind) {
        case Kind::kCompute:
          in.compute(in, registers, lanes);
          break;
        case Kind::kLoad:
        case Kind::kStore:
        case Kind::kAtomic:
          access(in, warp, lanes);
          break;
        case Kind::kFence:
          warp.fenced |= lanes;
          for_lanes(lanes, [&](int lane) { races_.acquire(warp.last_atomic[lane]); });
          break;
        case Kind::kTrap:
          throw Fault("a trap");
        case Kind::kBranch:
          if (lanes != group.lanes) return set_aside(warp, group, warp.ready, {in.target, lanes});
          group.place = in.target - 1;
          break;
        case Kind::kBarrier:
          return set_aside(warp, group, warp.at_barrier, {group.place, lanes});
        case Kind::kExit:
          warp.live &= ~lanes;
          return set_aside(warp, group, warp.ready, {});
        case Kind::kCollective: {
          const Mask here = lanes | take(warp.gathering, group.place);
          const auto named =
              static_cast<Mask>(registers[in.operands[in.count - 1]][std::countr_zero(here)]);
          if ((named & ~here) != 0)
            return set_aside(warp, group, warp.gathering, {group.place, here});
          in.compute(in, registers, here);
          group.lanes |= here;
        }
      }
    }
    warp.ready.push_back(group);
  }

  // The rest of the group goes on.
  static void set_aside(Warp& warp, Group group, std::vector<Group>& where, Group some) {
    if (some.lanes != 0) where.push_back(some);
    if (const Mask rest = group.lanes & warp.live & ~some.lanes)
      warp.ready.push_back({group.place + 1, rest});
  }

  static Mask holds(const Instruction& in, const Register* registers) {
    Mask lanes = 0;
    for (int lane = 0; lane < kLanes; ++lane)
      lanes |= static_cast<Mask>(registers[in.guard][lane] & 1) << lane;
    return in.negated ? ~lanes : lanes;
  }

  void access(const Instruction& in, Warp& warp, Mask lanes) {
    Register* registers = warp.registers.data();
    const int bytes = in.bytes * (in.kind == Kind::kAtomic ? 1 : in.count);
    // Addresses within shared memory have 32 bits.
    const std::uint64_t bits = in.space == Space::kShared ? 0xFFFFFFFF : ~std::uint64_t{0};
    const std::uint64_t window = in.space == Space::kGeneric ? 0 : window_of(in.space);
    const Register& bases = registers[in.base];
    const auto move = in.bytes == 4   ? move_values<std::uint32_t>
                      : in.bytes == 8 ? move_values<std::uint64_t>
                      : in.bytes == 2 ? move_values<std::uint16_t>
                                      : move_values<std::uint8_t>;
    // Most loads are of an argument, which is the same in every lane.
    if (in.space == Space::kParameter && lanes == kAllLanes &&
        std::ranges::count(bases, bases[0]) == kLanes) {
      move(in, registers, 0, reach((bases[0] + in.offset) ^ window, bytes, 0, Use::kRead));
      for (int i = 0; i < in.count; ++i)
        registers[in.operands[i]].fill(registers[in.operands[i]][0]);
      return;
    }
    const Use read = in.is_read_only ? Use::kReadOnly : Use::kRead;
    const Use use =
        in.kind == Kind::kLoad ? read : (in.kind == Kind::kStore ? Use::kWrite : Use::kAtomic);
    for (int turn = 0; turn < kLanes; ++turn) {
      const int lane = turn ^ lane_order_;
      if ((lanes >> lane & 1) == 0) continue;
      const std::uint64_t address = ((bases[lane] + in.offset) & bits) ^ window;
      char* memory = reach(address, bytes, warp.first_thread + lane, use);
      if (use != Use::kAtomic) {
        move(in, registers, lane, memory);
        continue;
      }
      std::uint64_t old = 0;
      std::memcpy(&old, memory, bytes);
      const std::uint64_t updated = in.update(old, registers[in.operands[1]][lane]);
      std::memcpy(memory, &updated, bytes);
      registers[in.operands[0]][lane] = old;
      warp.last_atomic[lane] = address;
      if ((warp.fenced >> lane & 1) != 0) races_.release(address);
    }
  }

  char* reach(std::uint64_t address, int bytes, int thread, Use use) {
    if ((address & (bytes - 1)) != 0)
      throw Fault("a misaligned access of " + std::to_string(bytes) + " bytes");
    const auto space = static_cast<Space>(address >> kSpaceShift);
    const std::uint64_t offset = address ^ window_of(space);
    if (space == Space::kGlobal) {
      auto* place = reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
      if (place < block_of_memory_.data() ||
          place + bytes > block_of_memory_.data() + block_of_memory_.size())
        find_block(place, bytes);
      races_.note(address, bytes, thread, use);
      return place;
    }
    const auto within = [&](const char* first, std::size_t size, bool may_change) {
      if (offset + bytes > size || (!may_change && use != Use::kRead && use != Use::kReadOnly))
        throw Fault("a stray access, beside the kernel's own memory");
      return const_cast<char*>(first) + offset;
    };
    switch (space) {
      case Space::kShared:
        within(shared_.data(), shared_.size(), true);
        races_.note(address, bytes, thread, use);
        return shared_.data() + offset;
      case Space::kLocal:
        return within(local_.data() + thread * kernel_.local_bytes, kernel_.local_bytes, true);
      case Space::kParameter:
        return within(launch_.parameters.data(), launch_.parameters.size(), false);
      default:
        return within(kernel_.constant_memory.data(),
                      space == Space::kConstant ? kernel_.constant_memory.size() : 0, false);
    }
  }

  void find_block(const char* place, int bytes) {
    block_of_memory_ = memory_.block_around(place, bytes);
    if (!block_of_memory_.empty()) return;
    throw Fault(memory_.is_the_hosts(place) ? "an access through a host pointer"
                                            : "a stray access, outside the GPU's memory");
  }

  const Kernel& kernel_;
  const Launch& launch_;
  const Memory& memory_;
  std::minstd_rand random_;
  Races races_;

  std::vector<Warp> warps_;
  std::vector<std::vector<Register>> spare_;
  std::vector<char> shared_;
  std::vector<char> local_;
  std::span<const char> block_of_memory_;  // That of the latest access.
  unsigned block_ = 0;
  int place_ = 0;
  int lane_order_ = 0;
};

}  // namespace

Traffic run(const Kernel& kernel, const Launch& launch, const Memory& memory) {
  return Machine(kernel, launch, memory).run();
}

}  // namespace stand_in::ptx
