// Workers that an MPI launcher has started. When a call fails, MPI itself ends the job.
#include <mpi.h>

#include <climits>
#include <numeric>

#include "base/log.hpp"
#include "distributed/link.hpp"
#include "lungo/error.hpp"

namespace lungo {
namespace {

class MpiLink : public Link {
 public:
  MpiLink() {
    int granted = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &granted);
    if (granted != MPI_THREAD_MULTIPLE) {
      throw Error("this MPI takes no calls from several threads at once",
                  "use one that has MPI_THREAD_MULTIPLE, such as Open MPI 4");
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &seat_.worker);
    MPI_Comm_size(MPI_COMM_WORLD, &seat_.workers);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &seat_.on_machine);
    MPI_Comm_size(machine, &seat_.neighbours);
    MPI_Comm_free(&machine);
    MPI_Comm_dup(MPI_COMM_WORLD, &beats_);
    sending_.assign(seat_.workers, MPI_REQUEST_NULL);
    sent_.resize(seat_.workers);
  }

  Seat seat() const override { return seat_; }

  std::vector<std::string> gather(const std::string& own) override {
    LUNGO_CHECK(std::ssize(own) <= INT_MAX / seat_.workers);
    const auto size = static_cast<int>(own.size());
    std::vector<int> sizes(seat_.workers);
    MPI_Allgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD);
    std::vector<int> starts(seat_.workers);
    std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
    std::string all(starts.back() + sizes.back(), '\0');
    MPI_Allgatherv(own.data(), size, MPI_CHAR, all.data(), sizes.data(), starts.data(), MPI_CHAR,
                   MPI_COMM_WORLD);
    std::vector<std::string> messages(seat_.workers);
    for (int worker = 0; worker < seat_.workers; ++worker)
      messages[worker] = all.substr(starts[worker], sizes[worker]);
    return messages;
  }

  void sum(std::span<float> values) override {
    LUNGO_CHECK(values.size() <= INT_MAX);
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
  }

  std::vector<std::optional<Index>> beat(Index progress) override {
    std::vector<std::optional<Index>> heard(seat_.workers);
    for (int other = 0; other < seat_.workers; ++other) {
      int is_free = 0;
      MPI_Test(&sending_[other], &is_free, MPI_STATUS_IGNORE);
      if (is_free != 0) {
        sent_[other] = progress;
        MPI_Isend(&sent_[other], 1, MPI_INT64_T, other, 0, beats_, &sending_[other]);
      }
      while (has_beat_from(other))
        MPI_Recv(&heard[other].emplace(), 1, MPI_INT64_T, other, 0, beats_, MPI_STATUS_IGNORE);
    }
    return heard;
  }

  void finish() override { MPI_Finalize(); }

 private:
  bool has_beat_from(int other) const {
    int waits = 0;
    MPI_Iprobe(other, 0, beats_, &waits, MPI_STATUS_IGNORE);
    return waits != 0;
  }

  Seat seat_;
  MPI_Comm beats_ = MPI_COMM_NULL;
  std::vector<MPI_Request> sending_;
  std::vector<Index> sent_;
};

}  // namespace
}  // namespace lungo

extern "C" lungo::Link* lungo_open_mpi_link() {
  return new lungo::MpiLink;
}
