#include "train/logs/loss_window.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lungo {
namespace {

std::vector<float> finite_losses(std::vector<float> losses) {
  std::erase_if(losses, [](float loss) { return !std::isfinite(loss); });
  return losses;
}

}  // namespace

LossWindow::LossWindow(Backend& device, Index averaged)
    : device_(device),
      averaged_(averaged),
      length_(std::max(averaged, kRemembered)),
      ring_(device.allocate(length_, "`average_loss`")) {}

float* LossWindow::begin_iteration() {
  float* place = ring_.get() + seen_++ % length_;
  device_.zero(place, 1);
  return place;
}

std::vector<float> LossWindow::last(Index count) const {
  std::vector<float> values = device_.to_host(ring_.get(), std::min(seen_, length_));
  if (seen_ > length_) std::rotate(values.begin(), values.begin() + seen_ % length_, values.end());
  values.erase(values.begin(), values.end() - std::min(count, std::ssize(values)));
  return values;
}

std::vector<float> LossWindow::losses() const {
  return finite_losses(last(averaged_));
}

float LossWindow::mean_of_last(Index count) const {
  const std::vector<float> values = finite_losses(last(count));
  if (values.empty()) return seen_ == 0 ? 0 : device_.to_host(latest(), 1)[0];
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  return static_cast<float>(sum / static_cast<double>(values.size()));
}

void LossWindow::restore(const std::vector<float>& losses) {
  seen_ = std::min(std::ssize(losses), length_);
  device_.write(std::span(losses).last(seen_), ring_.get());
}

}  // namespace lungo
