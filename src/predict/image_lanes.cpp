#include "predict/image_lanes.hpp"

#include <algorithm>
#include <filesystem>

#include "base/machine_memory.hpp"
#include "base/signals.hpp"

namespace lungo {
namespace {

// With fewer, compiling the net in each would cost more than it saves.
constexpr Index kFewestImagesInLane = 8;
constexpr int kMostDecoders = 8;

// The first image has shown only that the net is small at about its own size.
bool is_like_first(const PreparedImage& image, const std::map<std::string, Shape>& first) {
  return std::ranges::all_of(image.inputs, [&](const auto& input) {
    return input.second.shape.count() <= 4 * first.at(input.first).count();
  });
}

}  // namespace

ImageLanes::ImageLanes(const ImageInput& input, std::span<const std::string> files,
                       NetRunner& runner)
    : input_(input), files_(files) {
  const int threads = runner.device().threads();
  const bool run_net = threads > 1 && std::ssize(files) >= threads * kFewestImagesInLane &&
                       runner.can_run_copies(threads);
  const int lanes = run_net                    ? threads
                    : runner.device().is_gpu() ? std::min(threads, kMostDecoders)
                                               : 0;
  most_ahead_ = 2 * static_cast<std::size_t>(lanes);
  bytes_for_image_ = available_bytes() / (4 * lanes + 2);
  const SignalsBlocked blocked;
  try {
    for (int lane = 0; lane < lanes; ++lane)
      lanes_.emplace_back(&ImageLanes::work, this,
                          run_net ? std::optional(runner.lend()) : std::nullopt);
  } catch (const std::system_error&) {
    // Those that could start do it all.
  }
}

ImageLanes::~ImageLanes() {
  const std::scoped_lock lock(mutex_);
  begun_ = files_.size();
  changed_.notify_all();
}

std::optional<std::size_t> ImageLanes::take_file() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return begun_ == files_.size() || begun_ < given_ + most_ahead_; });
  return begun_ < files_.size() ? std::optional(begun_++) : std::nullopt;
}

void ImageLanes::work(std::optional<NetRunner::Loan> loan) {
  std::unique_ptr<Backend> device;
  std::optional<NetRunner> runner;
  const auto first = loan ? loan->options.input_shapes : std::map<std::string, Shape>();
  const auto result_for = [&](const std::string& file) -> std::optional<Result> {
    if (!std::filesystem::is_regular_file(file)) return {};  // A pipe cannot be read again.
    Result result{input_.read(file, resident_bytes() + bytes_for_image_)};
    result.prepared = input_.prepare(result.image);
    if (loan && !runner) {
      device = open_cpu(loan->device);
      runner.emplace(std::move(*loan), *device);
    }
    if (runner && is_like_first(result.prepared, first))
      result.blobs = runner->run(result.prepared.inputs);
    return result;
  };
  while (const std::optional<std::size_t> index = take_file()) {
    std::optional<Result> result;
    try {
      result = result_for(files_[*index]);
    } catch (const std::exception&) {
      // The caller meets it again, in its turn.
    }
    const std::scoped_lock lock(mutex_);
    finished_[*index] = std::move(result);
    changed_.notify_all();
  }
}

std::optional<ImageLanes::Result> ImageLanes::next() {
  if (lanes_.empty()) return {};
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return finished_.contains(given_); });
  changed_.notify_all();
  return std::move(finished_.extract(given_++).mapped());
}

}  // namespace lungo
