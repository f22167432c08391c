#include "predict/classes.hpp"

#include <algorithm>
#include <cmath>

#include "layer/registry.hpp"

namespace lungo {

const Blobs::value_type* find_class_scores(const Blobs& blobs) {
  const auto found = std::find_if(blobs.rbegin(), blobs.rend(), [](const auto& blob) {
    const Shape& shape = blob.second.shape;
    return shape.rank() >= 2 && shape[1] == shape.count() && shape[1] > 1;
  });
  return found == blobs.rend() ? nullptr : &*found;
}

std::string name_of(Index label, const std::vector<std::string>& names) {
  return label < std::ssize(names) ? names[label] : std::to_string(label);
}

bool feeds_softmax_loss(const Params& net, const std::string& blob) {
  return std::ranges::any_of(net.children("layer"), [&](const Params& layer) {
    return role_of(layer) == LayerRole::kSoftmaxLoss && layer.has("bottom") &&
           layer.list<std::string>("bottom")[0] == blob;
  });
}

std::vector<ClassScore> best_classes(const std::vector<float>& scores, Index count, bool softmax) {
  std::vector<ClassScore> classes;
  for (Index label = 0; label < std::ssize(scores); ++label) {
    if (std::isnan(scores[label]))
      throw Error("the net's scores are not numbers", "check its weights, `--scale` and `--mean`");
    classes.push_back({label, scores[label]});
  }
  std::stable_sort(classes.begin(), classes.end(),
                   [](const ClassScore& a, const ClassScore& b) { return a.score > b.score; });
  if (softmax && !classes.empty()) {
    const float largest = classes.front().score;
    float sum = 0;
    for (ClassScore& entry : classes) sum += entry.score = std::exp(entry.score - largest);
    for (ClassScore& entry : classes) entry.score /= sum;
  }
  classes.resize(std::min(count, std::ssize(classes)));
  return classes;
}

}  // namespace lungo
