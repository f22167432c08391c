// A kernel as the interpreter runs it, from the PTX that nvcc made.
#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace stand_in::ptx {

/// What a kernel may not do, or the interpreter cannot.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

constexpr int kLanes = 32;  // Of a warp.
using Mask = std::uint32_t;
constexpr Mask kAllLanes = ~Mask{0};
/// One register of a warp. The bits above those of its type are undefined.
using Register = std::array<std::uint64_t, kLanes>;

/// A generic address has its space in its top byte, and below that an offset or a host's address.
enum class Space : std::uint64_t { kGlobal, kShared, kLocal, kParameter, kConstant, kGeneric };
constexpr int kSpaceShift = 56;
constexpr std::uint64_t window_of(Space space) {
  return static_cast<std::uint64_t>(space) << kSpaceShift;
}

enum class Kind {
  kCompute,
  kLoad,
  kStore,
  kAtomic,
  kFence,
  kBranch,
  kExit,
  kTrap,
  kBarrier,
  kCollective,  ///< Lanes exchange values, once all that its last operand names have come.
};

/// The first registers of every kernel.
enum Special { kDiscarded, kThread, kThreads, kBlock, kBlocks, kLane, kSpecials };

struct Instruction {
  Kind kind = Kind::kCompute;
  void (*compute)(const Instruction&, Register* registers, Mask lanes) = nullptr;
  /// Registers in the order of the text, less any address. Constants have registers too.
  std::array<int, 6> operands{};
  int count = 0;
  int guard = 0;  ///< A predicate, unless it is kDiscarded.
  bool negated = false;
  int target = 0;  ///< Of a branch.

  // Of an access.
  Space space = Space::kGeneric;
  int base = 0;
  std::int64_t offset = 0;
  int bytes = 0;  ///< Of each value.
  bool is_signed = false;
  bool is_read_only = false;  ///< Through a cache that does not see what the kernel writes.
  std::uint64_t (*update)(std::uint64_t old, std::uint64_t operand) = nullptr;

  std::string text;
};

struct Kernel {
  struct Parameter {
    std::size_t offset;
    std::size_t bytes;
  };

  std::vector<Instruction> code;
  int registers = kSpecials;
  std::vector<std::pair<int, std::uint64_t>> constants;
  std::vector<Parameter> parameters;
  std::size_t parameter_bytes = 0;
  std::size_t shared_bytes = 0;
  std::size_t local_bytes = 0;
  std::vector<char> constant_memory;  ///< The module's tables.
  unsigned most_threads = 1024;
};

/// Throws Fault for anything that it does not know.
Kernel parse_kernel(std::string_view module, const std::string& name);

/// Fills in what an opcode such as "ld.global.v4.f32" says. Throws Fault for one that it lacks.
void decode(const std::string& opcode, Instruction& instruction);

}  // namespace stand_in::ptx
