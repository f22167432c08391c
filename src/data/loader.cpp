#include "data/loader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "base/log.hpp"
#include "base/signals.hpp"

namespace lungo {
namespace {

using Clock = std::chrono::steady_clock;
using Lock = std::unique_lock<std::mutex>;

constexpr Index kAlignment = 64;
// A worker takes this much work at once. Less is not worth waking a second thread for.
constexpr std::chrono::nanoseconds kChunkTime = std::chrono::milliseconds(1);

struct Failure {
  std::exception_ptr error;
  Index sample = 0;
};

struct Slot {
  Index finished = 0;  // Samples loaded or given up on.
  Failure failure;
};

// Samples of one batch.
struct Chunk {
  Index batch = 0;
  Index first = 0;
  Index count = 0;
};

}  // namespace

// Here a batch is whatever fills one slot. They count from 0, and batch b goes in slot b % slots.
class Loader::Ring {
 public:
  Ring(std::shared_ptr<const Dataset> dataset, const LoaderOptions& options,
       std::vector<float*> slots, std::function<void(int)> wait_until_reusable)
      : dataset_(std::move(dataset)),
        options_(options),
        wait_until_reusable_(std::move(wait_until_reusable)),
        buffers_(std::move(slots)),
        slot_count_(static_cast<Index>(buffers_.size())),
        being_read_(std::max(options.threads, 1)),
        slots_(slot_count_),
        opened_(slot_count_) {
    LUNGO_CHECK(slot_count_ >= 2 && options.batch_size > 0 && options.start >= 0);
    for (const Shape& shape : dataset_->sample_shapes()) {
      const auto top = static_cast<int>(sample_floats_.size());
      top_offsets_.push_back(top_offset(*dataset_, options.batch_size, top));
      sample_floats_.push_back(dataset_->floats_of(top, shape));
    }
  }

  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() {
    {
      const Lock lock(mutex_);
      stopping_ = true;
    }
    work_waits_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  // Apart from the constructor, so that the destructor runs if a thread cannot be started.
  void start() {
    const SignalsBlocked inherited;
    for (std::atomic<Index>& record : being_read_) {
      record = -1;
      workers_.emplace_back(&Ring::work, this, std::ref(record));
    }
  }

  int next() {
    Lock lock(mutex_);
    if (released_ < handed_out_) {
      slots_[slot_of(released_++)].finished = 0;
      lock.unlock();  // Or the worker would wake only to wait for the lock.
      work_waits_.notify_one();
      lock.lock();
    }
    const Slot& slot = slots_[slot_of(handed_out_)];
    const auto is_whole = [&] { return slot.finished == options_.batch_size; };
    const Clock::time_point began = Clock::now();
    for (auto waited = options_.patience;
         !batch_is_whole_.wait_until(lock, began + waited, is_whole); waited *= 2) {
      lock.unlock();
      warn_of_stall(waited.count());
      lock.lock();
    }
    if (slot.failure.error) std::rethrow_exception(slot.failure.error);
    return slot_of(handed_out_++);
  }

 private:
  int slot_of(Index batch) const { return static_cast<int>(batch % slot_count_); }

  void warn_of_stall(double seconds) const {
    Diagnostic stall{
        .message = fmt::format("no data has arrived for {:g} s", seconds),
        .help = "check the disk or the network that it lies on; the run goes on waiting"};
    for (const std::atomic<Index>& record : being_read_) {
      if (const Index stuck = record; stuck >= 0)
        stall.notes.push_back("still reading " + dataset_->describe(stuck));
    }
    log_own_warning(stall);
  }

  bool has_chunk() const { return claimed_ < opened_ * options_.batch_size; }
  bool has_slot_to_open() const { return !opening_ && opened_ < released_ + slot_count_; }

  void work(std::atomic<Index>& being_read) {
    Lock lock(mutex_);
    while (true) {
      work_waits_.wait(lock, [&] { return stopping_ || has_chunk() || has_slot_to_open(); });
      if (stopping_) return;
      has_chunk() ? fill_chunk(lock, being_read) : open_slot(lock);
    }
  }

  void open_slot(Lock& lock) {
    const int slot = slot_of(opened_);
    opening_ = true;
    lock.unlock();
    Failure failure;
    try {
      if (wait_until_reusable_) wait_until_reusable_(slot);
    } catch (...) {
      failure.error = std::current_exception();
    }
    lock.lock();
    opening_ = false;
    slots_[slot].failure = failure;
    ++opened_;
  }

  void fill_chunk(Lock& lock, std::atomic<Index>& being_read) {
    const Index first = claimed_ % options_.batch_size;
    const Chunk chunk{claimed_ / options_.batch_size, first,
                      std::min(chunk_size_, options_.batch_size - first)};
    claimed_ += chunk.count;
    Slot& slot = slots_[slot_of(chunk.batch)];
    // Chunks are claimed in order, so a failure that is already known is an earlier one.
    if (!slot.failure.error) {
      if (has_chunk() || has_slot_to_open()) work_waits_.notify_one();
      lock.unlock();
      const Clock::time_point began = Clock::now();
      const Failure failure = load(chunk, buffers_[slot_of(chunk.batch)], being_read);
      being_read = -1;
      const auto took = std::max(Clock::now() - began, Clock::duration(1));
      lock.lock();
      chunk_size_ = std::clamp<Index>(chunk.count * kChunkTime / took, 1, options_.batch_size);
      if (failure.error && (!slot.failure.error || failure.sample < slot.failure.sample)) {
        slot.failure = failure;
      }
    }
    slot.finished += chunk.count;
    if (slot.finished == options_.batch_size) batch_is_whole_.notify_one();
  }

  Failure load(const Chunk& chunk, float* slot, std::atomic<Index>& being_read) const {
    Index sample = chunk.first;
    try {
      std::vector<float*> tops(sample_floats_.size());
      const Rows part = options_.parts[chunk.batch % std::ssize(options_.parts)];
      const Index first =
          options_.start + chunk.batch / std::ssize(options_.parts) * options_.stride;
      std::vector<Index> records(options_.whole);
      for (Index row = 0; row < options_.whole; ++row)
        records[row] = options_.record_at(*dataset_, first + row);
      const double progress = static_cast<double>(first) / static_cast<double>(options_.end);
      const auto record_before = [&](Index samples) {
        return options_.record_at(*dataset_, std::abs(first + part.first + sample - samples));
      };
      BatchDraw batch{records, options_.random.fork(~first), std::min(progress, 1.0)};
      if (options_.shuffle) batch.record_before = record_before;
      for (; sample < std::min(chunk.first + chunk.count, part.count) && !stopping_; ++sample) {
        for (std::size_t top = 0; top < tops.size(); ++top) {
          tops[top] = slot + top_offsets_[top] + sample * sample_floats_[top];
        }
        const Index row = part.first + sample;
        being_read.store(records[row], std::memory_order_relaxed);
        dataset_->load_in(batch, records[row], options_.random.fork(first + row), tops);
      }
    } catch (...) {
      return {std::current_exception(), sample};
    }
    return {};
  }

  const std::shared_ptr<const Dataset> dataset_;
  const LoaderOptions options_;
  const std::function<void(int)> wait_until_reusable_;
  const std::vector<float*> buffers_;
  const Index slot_count_;
  std::vector<Index> top_offsets_;
  std::vector<Index> sample_floats_;
  std::vector<std::thread> workers_;
  std::vector<std::atomic<Index>> being_read_;  // The record of each worker, or -1.

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable work_waits_;
  std::condition_variable batch_is_whole_;
  std::vector<Slot> slots_;
  Index opened_;          // Batches whose slots may be written.
  Index claimed_ = 0;     // Samples that workers have taken.
  Index handed_out_ = 0;  // Batches.
  Index released_ = 0;    // Batches that the caller has finished with.
  Index chunk_size_ = 1;
  bool opening_ = false;
  std::atomic<bool> stopping_ = false;
};

Loader::Loader(std::shared_ptr<const Dataset> dataset, const LoaderOptions& options,
               std::vector<float*> slots, std::function<void(int)> wait_until_reusable)
    : ring_(std::make_unique<Ring>(std::move(dataset), options, std::move(slots),
                                   std::move(wait_until_reusable))) {
  ring_->start();
}

Loader::~Loader() = default;

int Loader::next() {
  return ring_->next();
}

Index Loader::slot_floats(const Dataset& dataset, Index batch_size) {
  return top_offset(dataset, batch_size, static_cast<int>(dataset.sample_shapes().size()));
}

Index Loader::top_offset(const Dataset& dataset, Index batch_size, int top) {
  const std::vector<Shape> shapes = dataset.sample_shapes();
  Index offset = 0;
  for (int earlier = 0; earlier < top; ++earlier) {
    const Index floats = Shape{batch_size, dataset.floats_of(earlier, shapes[earlier])}.count();
    offset += (floats + kAlignment - 1) / kAlignment * kAlignment;
  }
  return offset;
}

}  // namespace lungo
