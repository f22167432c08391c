#include "datasets/copies/fingerprint.hpp"

#include <xxhash.h>

#include <algorithm>

#include "data/opencv.hpp"

namespace lungo::datasets {
namespace {

// The means of a grid of cells, as floats. A large image is first shrunk as bytes.
cv::Mat cell_means(const cv::Mat& pixels, cv::Size grid) {
  constexpr int kFine = 8;
  cv::Mat cells;
  if (pixels.cols > kFine * grid.width && pixels.rows > kFine * grid.height) {
    cv::resize(pixels, cells, grid * kFine, 0, 0, cv::INTER_AREA);
    cells.convertTo(cells, CV_32F);
  } else {
    pixels.convertTo(cells, CV_32F);
  }
  cv::resize(cells, cells, grid, 0, 0, cv::INTER_AREA);
  return cells;
}

// Resampling moves an edge by part of a cell, so more may differ where both have one.
bool agree_everywhere(const cv::Mat& a, const cv::Mat& b, double flat, double per_edge) {
  cv::Mat edges_a;
  cv::Mat edges_b;
  cv::morphologyEx(a, edges_a, cv::MORPH_GRADIENT, cv::Mat());
  cv::morphologyEx(b, edges_b, cv::MORPH_GRADIENT, cv::Mat());
  const cv::Mat edges = cv::min(edges_a, edges_b);
  return cv::countNonZero(cv::abs(a - b) > flat + per_edge * edges) == 0;
}

// Faint images agree within any fixed tolerance, so this one is relative to their contrast.
bool correlate(const cv::Mat& a, const cv::Mat& b) {
  constexpr double kLeast = 0.9;
  const cv::Mat centred_a = a - cv::mean(a);
  const cv::Mat centred_b = b - cv::mean(b);
  return centred_a.dot(centred_b) > kLeast * cv::norm(centred_a) * cv::norm(centred_b);
}

std::array<cv::Mat, 3> luma_and_chroma(const Image& image) {
  cv::Mat converted;
  cv::cvtColor(matrix_of(image), converted, cv::COLOR_BGR2YCrCb);
  std::array<cv::Mat, 3> planes;
  cv::split(converted, planes.data());
  return planes;
}

bool has_colour(const std::array<cv::Mat, 3>& planes) {
  return cv::countNonZero(planes[1] != 128) + cv::countNonZero(planes[2] != 128) > 0;
}

}  // namespace

std::uint64_t content_hash(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

Fingerprint fingerprint_of(const Image& image) {
  const std::vector<std::uint8_t>& pixels = image.pixels;
  Fingerprint print{
      .hash =
          content_hash({reinterpret_cast<const char*>(pixels.data()), pixels.size()}, image.width),
      .width = image.width,
      .height = image.height,
      .is_blank = std::equal(pixels.begin() + image.channels, pixels.end(), pixels.begin())};
  cv::Mat grey;
  cv::cvtColor(matrix_of(image), grey, cv::COLOR_BGR2GRAY);
  const cv::Mat cells = cell_means(grey, {Fingerprint::kSide, Fingerprint::kSide});
  cv::Scalar mean;
  cv::Scalar deviation;
  cv::meanStdDev(cells, mean, deviation);
  print.mean = static_cast<float>(mean[0]);
  print.deviation = static_cast<float>(deviation[0]);
  const double scale = Fingerprint::kUnit / std::max(deviation[0], 1e-3);
  cells.convertTo(cv::Mat(cells.size(), CV_8S, print.thumbnail.data()), CV_8S, scale,
                  -mean[0] * scale);
  return print;
}

bool show_the_same(const Image& a, const Image& b) {
  constexpr int kMostCells = 160;
  const int width = std::min(a.width, b.width);
  const int height = std::min(a.height, b.height);
  const int cell = std::min(width, height) < 64 ? 2 : 4;
  const cv::Size grid(std::clamp(width / cell, 2, kMostCells),
                      std::clamp(height / cell, 2, kMostCells));
  const bool is_resized = a.width != b.width || a.height != b.height;

  const std::array<cv::Mat, 3> of_a = luma_and_chroma(a);
  const std::array<cv::Mat, 3> of_b = luma_and_chroma(b);
  const cv::Mat luma_a = cell_means(of_a[0], grid);
  const cv::Mat luma_b = cell_means(of_b[0], grid);
  // Each way of resizing treats the finest detail differently.
  for (const cv::Mat& luma : {luma_a, luma_b}) {
    if (is_resized) cv::GaussianBlur(luma, luma, {3, 3}, 0);
  }
  if (!correlate(luma_a, luma_b) ||
      !agree_everywhere(luma_a, luma_b, is_resized ? 14 : 20, is_resized ? 0.3 : 0.15))
    return false;
  if (!has_colour(of_a) || !has_colour(of_b)) return true;
  // JPEG keeps colour at half the resolution, and coarsely.
  return std::ranges::all_of(std::array{1, 2}, [&](int plane) {
    return agree_everywhere(cell_means(of_a[plane], grid / 2), cell_means(of_b[plane], grid / 2),
                            20, 0.5);
  });
}

}  // namespace lungo::datasets
