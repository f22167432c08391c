// The calls of NCCL that Lungo makes. The workers' GPUs meet in shared memory, and a sum fails
// unless every one of them has asked for the same. No call is done until it has been asked about.
#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "stand_in/gpu.hpp"

using stand_in::LockedGpu;

namespace {

using Index = std::int64_t;

constexpr int kMostRanks = 8;
constexpr Index kChunkFloats = 1 << 16;

struct Seat {
  std::atomic<Index> meetings;
  std::atomic<bool> has_left;
  int gpu;
  Index count;
  std::array<float, kChunkFloats> values;
};

struct Communicator {
  std::span<Seat> seats;
  int rank;
  Index sums = 0;
  std::function<ncclResult_t()> unfinished;
  bool was_asked = false;
  ncclResult_t state = ncclSuccess;

  Seat& own() const { return seats[rank]; }

  // False if another has left without coming.
  bool meet() const {
    const Index meeting = ++own().meetings;
    return std::ranges::all_of(seats, [&](const Seat& seat) {
      while (seat.meetings < meeting && !seat.has_left)
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      return seat.meetings >= meeting;
    });
  }

  bool agree_on(Index count) const {
    own().count = count;
    if (!meet()) return false;
    const bool same = std::ranges::count(seats, count, &Seat::count) == std::ssize(seats);
    return meet() && same;
  }

  void add_up(std::span<float> values) const {
    for (Index first = 0; first < std::ssize(values); first += kChunkFloats) {
      const auto chunk = values.subspan(first, std::min(kChunkFloats, std::ssize(values) - first));
      std::ranges::copy(chunk, own().values.begin());
      meet();
      std::ranges::fill(chunk, 0.0F);
      for (const Seat& seat : seats)
        std::ranges::transform(chunk, seat.values, chunk.begin(), std::plus());
      meet();
    }
  }
};

Communicator& communicator_of(ncclComm_t communicator) {
  return *reinterpret_cast<Communicator*>(communicator);
}

}  // namespace

// The names and the signatures are NVIDIA's.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

const char* ncclGetErrorString(ncclResult_t result) {
  if (result == ncclRemoteError) return "remote process exited or there was a network error";
  return result == ncclInvalidUsage ? "invalid usage" : "invalid argument";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  std::snprintf(id->internal, sizeof id->internal, "/stand-in-nccl-%d", getpid());
  shm_unlink(id->internal);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* communicator, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  const LockedGpu gpu;
  if (!gpu->expect(config->blocking == 0, "NCCL must not block")) return ncclInvalidUsage;
  const int file = shm_open(id.internal, O_RDWR | O_CREAT, 0600);
  const auto bytes = static_cast<off_t>(ranks * sizeof(Seat));
  if (ranks > kMostRanks || file < 0 || ftruncate(file, bytes) != 0) return ncclInvalidArgument;
  auto* seats =
      static_cast<Seat*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  close(file);
  auto state = std::make_unique<Communicator>(Communicator{{seats, seats + ranks}, rank});
  state->own().gpu = gpu->index;
  state->meet();
  shm_unlink(id.internal);
  if (!gpu->expect(std::ranges::count(state->seats, gpu->index, &Seat::gpu) == 1,
                   "each rank needs a GPU of its own")) {
    return ncclInvalidUsage;
  }
  state->unfinished = [] { return ncclSuccess; };
  *communicator = reinterpret_cast<ncclComm_t>(state.release());
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* result) {
  const LockedGpu gpu;
  Communicator& state = communicator_of(communicator);
  *result = state.unfinished ? ncclInProgress : state.state;
  if (state.unfinished && std::exchange(state.was_asked, !state.was_asked))
    *result = std::exchange(state.unfinished, nullptr)();
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  LockedGpu()->is_stalled = false;
  communicator_of(communicator).own().has_left = true;
  delete &communicator_of(communicator);
  return ncclSuccess;
}

// It reads as early and writes as late as the streams allow, so that a missing wait shows.
ncclResult_t ncclAllReduce(const void* from, void* to, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t handle) {
  const LockedGpu gpu;
  Communicator& state = communicator_of(communicator);
  const std::size_t bytes = count * sizeof(float);
  const auto stream = gpu->stream(handle);
  if (!stream || !gpu->expect(type == ncclFloat && operation == ncclSum &&
                                  gpu->memory.holds(from, bytes) && gpu->memory.holds(to, bytes),
                              "a sum takes floats that lie in one block")) {
    return ncclInvalidArgument;
  }
  if (!gpu->expect(!state.unfinished, "NCCL may not be called while a call is in progress"))
    return ncclInvalidUsage;
  const stand_in::Settings& settings = gpu->controls.settings;
  const Index own_sum = gpu->index == 1 ? ++state.sums : -1;
  state.unfinished = [=, &state, &own = *gpu] {
    if (own.is_stalled || own_sum == settings.failing_sum || own_sum == settings.stalled_sum) {
      own.is_stalled = true;
      if (own_sum == settings.failing_sum) state.state = ncclRemoteError;
      return ncclSuccess;
    }
    if (!state.meet()) return state.state = ncclRemoteError;
    if (!own.expect(state.agree_on(static_cast<Index>(count) -
                                   (own_sum == settings.miscounted_sum ? 1 : 0)),
                    "every rank must make the same collective calls in the same order")) {
      return ncclInvalidUsage;
    }
    const auto values = std::make_shared<std::vector<float>>(count);
    own.queue(handle,
              [=] { std::copy_n(static_cast<const float*>(from), count, values->begin()); });
    own.reach({stream, stream->queued()});
    state.add_up(*values);
    own.queue(handle, [=] { std::ranges::copy(*values, static_cast<float*>(to)); });
    return ncclSuccess;
  };
  return ncclInProgress;
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
