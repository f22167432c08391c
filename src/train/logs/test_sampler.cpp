#include "train/logs/test_sampler.hpp"

#include <algorithm>

#include "eval/evaluator.hpp"

namespace lungo {
namespace {

constexpr Index kDetectorImages = 6;
constexpr Index kClassifierImages = 24;

}  // namespace

TestSampler::TestSampler(Net& net, const SolverNet& source)
    : net_(net), tap_(net, source.layers()) {
  if (!tap_.data_layer()) return;
  const FeedSpec& spec = tap_.source();
  const Index tested = std::min(spec.dataset->size(), source.test_iterations * spec.batch_size);
  const Index own = std::max<Index>(tested / net.micro_batches().workers, 1);
  const Index wanted = std::min(tap_.detects() ? kDetectorImages : kClassifierImages, own);
  const Index stride = own / wanted;
  tap_.start([=](Index seen) { return seen % stride == 0 && seen / stride < wanted; },
             [this](const TappedImage& image) { note(image); });
}

void TestSampler::note(const TappedImage& image) {
  if (tap_.detects()) {
    detected_.push_back({image.record, image.detections(image.stored_size())});
  } else {
    const auto best = std::ranges::max_element(image.scores) - image.scores.begin();
    classified_.push_back({image.record, image.label, static_cast<int>(best)});
  }
}

std::vector<TestImage> TestSampler::images() const {
  if (!detected_.empty()) return images_of(detected_, *tap_.data_layer(), class_names_in(net_));
  if (!classified_.empty()) return images_of(classified_, *tap_.data_layer());
  return {};
}

}  // namespace lungo
