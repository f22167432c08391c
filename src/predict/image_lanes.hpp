// Threads that each take whole images of a long list, so that one's decoding overlaps another's
// net.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "predict/image_input.hpp"

namespace lungo {

class ImageLanes {
 public:
  struct Result {
    Image image;
    PreparedImage prepared;
    std::optional<Blobs> blobs;  ///< Unless the net is left to the caller.
  };

  /// For the files after one that `runner` has run. A small net on a CPU runs in every lane, where
  /// no thread waits for another. For a GPU they only decode. Otherwise there are none: a large net
  /// keeps all cores busy, and dwarfs the decoding. `input` and `files` must outlive it.
  ImageLanes(const ImageInput& input, std::span<const std::string> files, NetRunner& runner);
  ImageLanes(const ImageLanes&) = delete;
  ImageLanes& operator=(const ImageLanes&) = delete;
  ~ImageLanes();

  /// For each file in turn. Nothing stands for one that the caller must do itself, with all the
  /// memory, to get its result or to hear what is wrong with it.
  std::optional<Result> next();

 private:
  void work(std::optional<NetRunner::Loan> loan);
  std::optional<std::size_t> take_file();

  const ImageInput& input_;
  std::span<const std::string> files_;
  std::size_t most_ahead_ = 0;
  Index bytes_for_image_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t begun_ = 0;
  std::size_t given_ = 0;
  std::map<std::size_t, std::optional<Result>> finished_;
  std::vector<std::jthread> lanes_;  // Last, so that they end first.
};

}  // namespace lungo
