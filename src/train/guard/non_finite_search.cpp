#include "train/guard/non_finite_search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "format/stored_files.hpp"

namespace lungo {
namespace {

constexpr float kLargestFloat = std::numeric_limits<float>::max();
// The guard adds up the gradients' squares, which overflow soon above this.
constexpr float kLargestGradient = 1e16F;

std::optional<Index> first_beyond(float largest, Backend& device, const Tensor& tensor) {
  if (!tensor || tensor.count() == 0) return std::nullopt;
  const ConstValues values = tensor;
  const Index row = tensor.gap > 0 ? tensor.shape[1] : tensor.count();
  const Index step = row + tensor.gap;
  std::optional<Index> found;
  Index at = 0;
  const auto fetch = [&](Index first, std::span<float> to) {
    device.read(values.words() + first, to);
  };
  const Index floats = floats_for(tensor.count() / row * step - tensor.gap, tensor.type);
  fetch_in_chunks(floats, fetch, [&](std::span<const float> chunk) {
    with_views(tensor.type, [&](auto as) {
      const auto* first = as(ConstValues(chunk.data(), tensor.type)).data;
      for (const float x : std::span(first, chunk.size_bytes() / sizeof *first)) {
        if (!(std::abs(x) <= largest) && !found && at % step < row)
          found = at / step * row + at % step;
        ++at;
      }
    });
  });
  return found;
}

class Search {
 public:
  explicit Search(Model& model) : model_(model), net_(model.net()) {}

  void look_at(const Step& step) {
    if (node_ >= 0 || (step.kind != Step::Kind::kForward && step.kind != Step::Kind::kBackward))
      return;
    ++steps_seen_;
    what_ = fault_in_blobs(step);
    if (what_.empty()) what_ = fault_in_weights(step);
    if (!what_.empty()) node_ = step.node;
    if (node_ >= 0 || step.node + 1 == net_.plan().forward_steps) records_ = records();
  }

  // That of the worker who has found it first.
  Diagnostic finding() const {
    ProcessGroup& process_group = model_.device().process_group();
    const auto all = process_group.gather(
        std::vector<double>{node_ < 0 ? kLargestFloat : steps_seen_, static_cast<double>(node_)});
    const auto worker = std::ranges::min_element(all) - all.begin();
    const std::string what = process_group.gather(what_)[worker];
    const std::string records = process_group.gather(records_)[worker];
    Diagnostic cause{"its loss or a gradient was not finite, though no layer repeats that now"};
    if (all[worker][1] >= 0) {
      const Node& node = net_.graph().nodes[static_cast<int>(all[worker][1])];
      cause = blame_layer(Error(what), node.name, node.where).front();
    }
    if (!records.empty()) cause.notes.push_back(records);
    return cause;
  }

 private:
  std::string fault_in_blobs(const Step& step) {
    for (const auto& [id, tensor] : net_.written_by(step)) {
      const std::optional<Index> at = first_beyond(kLargestFloat, model_.device(), tensor);
      if (!at) continue;
      if (tensor.shape.rank() > 0 && tensor.shape[0] == net_.rows().count)
        sample_ = *at / tensor.shape.count(1);
      return fmt::format(
          "{} `{}` is not finite",
          step.kind == Step::Kind::kForward ? "its top" : "the gradient of its bottom",
          net_.graph().values[id].name);
    }
    return {};
  }

  std::string fault_in_weights(const Step& step) const {
    const Weights& weights = model_.weights();
    for (const WeightId id : net_.graph().nodes[step.node].weights) {
      if (step.kind == Step::Kind::kBackward) {
        if (first_beyond(kLargestGradient, model_.device(), weights.gradient(id)))
          return "the gradient of its weights is not finite, or too large to square";
      } else if (weights[id].declared.is_statistic &&
                 first_beyond(kLargestFloat, model_.device(), weights.value(id))) {
        return "its statistics are not finite";
      }
    }
    return {};
  }

  std::string records() const {
    constexpr Index kMostShown = 8;
    const auto feeds = net_.feeds();
    if (feeds.empty()) return {};
    const Feed& feed = *feeds.front().second;
    if (sample_) return "the first such value comes from " + feed.describe(0, *sample_);
    const Index rows = std::min(net_.rows().count, feed.source().rows());
    std::vector<std::string> names;
    for (Index row = 0; row < std::min(rows, kMostShown); ++row)
      names.push_back(feed.describe(0, row));
    if (rows > kMostShown) names.push_back(fmt::format("and {} more", rows - kMostShown));
    return fmt::format("the pass had {}", fmt::join(names, "; "));
  }

  Model& model_;
  Net& net_;
  double steps_seen_ = 0;
  int node_ = -1;
  std::string what_;
  std::optional<Index> sample_;
  std::string records_;
};

}  // namespace

Diagnostic search_for_non_finite(Solver& solver) {
  Search search(solver.model());
  solver.rehearse([&](const Step& step) { search.look_at(step); });
  return search.finding();
}

}  // namespace lungo
