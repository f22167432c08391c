// Where the training net's memory goes.
#include <algorithm>
#include <span>

#include "base/units.hpp"
#include "report/sections.hpp"

namespace lungo::report {
namespace {

constexpr std::size_t kLargestShown = 10;

Html chart_of(const std::vector<LayerMemory>& layers) {
  Series forward{"forward"};
  Series backward{"backward"};
  const auto mebibytes = [](Index bytes) { return static_cast<double>(bytes) / kMebibyte; };
  double number = 0;
  for (const LayerMemory& layer : layers) {
    forward.points.push_back({++number, mebibytes(layer.in_forward)});
    if (layer.in_backward > 0) backward.points.push_back({number, mebibytes(layer.in_backward)});
  }
  const auto most = [](const LayerMemory& one) {
    return std::max(one.in_forward, one.in_backward);
  };
  const LayerMemory& peak = *std::ranges::max_element(layers, {}, most);
  return draw({"Activations alive, in MiB",
               fmt::format("most at {}: {}", peak.name, format_bytes(most(peak))),
               "layer",
               Chart::Range::kFromZero,
               {forward, backward}});
}

double size_of(const LayerMemory& layer) {
  return static_cast<double>(layer.weights) + static_cast<double>(layer.tops);
}

Html table_of(const std::vector<LayerMemory>& layers, std::span<const std::size_t> shown) {
  const double largest = std::max(size_of(std::ranges::max(layers, {}, size_of)), 1.0);
  const auto sized = [&](Index bytes) {
    return bar(static_cast<double>(bytes) / largest, bytes > 0 ? format_bytes(bytes) : "");
  };
  std::vector<std::vector<Html>> rows;
  for (const std::size_t i : shown) {
    rows.push_back({Html("<span class='note'>{}</span> {} <small class='note'>{}</small>", i + 1,
                         layers[i].name, layers[i].type),
                    sized(layers[i].weights), sized(layers[i].tops)});
  }
  return table({"Layer", "Weights", "Tops"}, rows, 1);
}

}  // namespace

Html memory_section(const RunRecord& run) {
  if (!run.details || run.details->layers.empty()) return {};
  const std::vector<LayerMemory>& layers = run.details->layers;
  std::vector<std::size_t> in_order;
  while (in_order.size() < layers.size()) in_order.push_back(in_order.size());
  std::vector<std::size_t> largest = in_order;
  std::ranges::stable_sort(largest, std::greater(),
                           [&](std::size_t i) { return size_of(layers[i]); });
  largest.resize(std::min(largest.size(), kLargestShown));

  Html body(
      "<div class='columns'>{}<figure class='card'><figcaption><b>The largest layers</b>"
      "</figcaption>{}</figure></div>",
      chart_of(layers), table_of(layers, largest));
  if (layers.size() > largest.size()) {
    body += Html("<details class='card'><summary>All {} layers, as they run</summary>{}</details>",
                 layers.size(), table_of(layers, in_order));
  }
  return section("Memory by layer", body);
}

}  // namespace lungo::report
