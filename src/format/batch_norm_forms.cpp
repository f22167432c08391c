#include "format/batch_norm_forms.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace lungo {
namespace {

// The blobs of a BatchNorm. Its mean and variance are sums, to be divided by the weight.
enum Blob : std::size_t { kMean, kVariance, kWeight, kGamma, kBeta };
constexpr std::size_t kCaffeBlobs = 3;
constexpr std::size_t kNvcaffeBlobs = 5;

StoredBlob filled(std::size_t channels, float value) {
  return {{static_cast<Index>(channels)}, std::vector<float>(channels, value)};
}

// The checks of sizes keep a damaged file from being indexed out of range.
bool is_batch_norm(const StoredLayer& layer, std::size_t channels) {
  if (layer.blobs.size() != kCaffeBlobs && layer.blobs.size() != kNvcaffeBlobs) return false;
  for (std::size_t i = 0; i < layer.blobs.size(); ++i) {
    if (layer.blobs[i].values.size() != (i == kWeight ? 1 : channels)) return false;
  }
  return true;
}

bool is_scale(const StoredLayer& layer, std::size_t channels) {
  return layer.type == "Scale" && layer.bottoms.size() <= 1 && !layer.blobs.empty() &&
         layer.blobs.size() <= 2 &&
         std::all_of(layer.blobs.begin(), layer.blobs.end(),
                     [&](const StoredBlob& blob) { return blob.values.size() == channels; });
}

// NVCaffe keeps plain averages and gives the weight no meaning. Before 0.16, it put gamma and beta
// first, and gave every blob four axes.
void adopt_nvcaffe_blobs(std::vector<StoredBlob>& blobs) {
  if (blobs[kBeta].values.size() == 1 && blobs[kWeight].values.size() > 1) {
    std::rotate(blobs.begin(), blobs.begin() + 2, blobs.end());
  }
  blobs[kWeight] = filled(1, 1);
  for (StoredBlob& blob : blobs) blob = {{blob.shape.count()}, std::move(blob.values)};
}

void make_plain_averages(std::vector<StoredBlob>& blobs) {
  float& weight = blobs[kWeight].values[0];
  if (weight == 0) return;
  for (const Blob sum : {kMean, kVariance}) {
    for (float& value : blobs[sum].values) value /= weight;
  }
  weight = 1;
}

// y = scale * x + shift, for each channel.
struct Affine {
  explicit Affine(std::size_t channels) : scale(channels, 1), shift(channels, 0) {}

  void then(std::size_t channel, double factor, double offset) {
    scale[channel] *= factor;
    shift[channel] = factor * shift[channel] + offset;
  }

  void then(const StoredLayer& layer) {
    const auto at = [&](std::size_t blob, std::size_t channel, double otherwise = 0) {
      return blob < layer.blobs.size() ? layer.blobs[blob].values[channel] : otherwise;
    };
    for (std::size_t c = 0; c < scale.size(); ++c) {
      if (layer.type == "Scale") {
        then(c, at(0, c), at(1, c));
        continue;
      }
      const double share = at(kWeight, 0) == 0 ? 0 : 1 / at(kWeight, 0);
      const double factor = 1 / std::sqrt(share * at(kVariance, c) + layer.epsilon.value_or(1e-5F));
      then(c, factor, -factor * share * at(kMean, c));
      then(c, at(kGamma, c, 1), at(kBeta, c));
    }
  }

  std::vector<double> scale;
  std::vector<double> shift;
};

// A convolution's or an InnerProduct's weights, as runs of values that serve one output channel.
void apply(const Affine& affine, StoredLayer& layer, bool inputs_first) {
  const auto channels = static_cast<Index>(affine.scale.size());
  StoredBlob& filters = layer.blobs[0];
  const Index run = filters.shape.count(inputs_first ? 2 : 1);
  const Index in_group = inputs_first ? filters.shape[1] : 1;
  const Index group_values = filters.shape.count() / (channels / in_group);
  for (Index i = 0; i < filters.shape.count(); ++i) {
    const Index channel = i / group_values * in_group + i / run % in_group;
    filters.values[i] = static_cast<float>(filters.values[i] * affine.scale[channel]);
  }
  layer.blobs.resize(2, filled(channels, 0));
  for (Index c = 0; c < channels; ++c) {
    float& bias = layer.blobs[1].values[c];
    bias = static_cast<float>(affine.scale[c] * bias + affine.shift[c]);
  }
}

bool has_outputs(const StoredLayer& layer, Index channels, bool inputs_first) {
  const Shape& shape = layer.blobs[0].shape;
  if (shape.rank() < 2 || shape.count() == 0 || channels == 0 || layer.blobs.size() > 2)
    return false;
  if (layer.blobs.size() == 2 && layer.blobs[1].shape.count() != channels) return false;
  if (!inputs_first) return shape[0] == channels;
  return channels % shape[1] == 0 && shape[0] % (channels / shape[1]) == 0;
}

class Adapter {
 public:
  Adapter(StoredWeights& file, const std::vector<WantedLayer>& net) : file_(file), net_(net) {
    for (const WantedLayer& layer : net) {
      if (layer.blobs > 0) in_net_.insert(layer.name);
    }
    for (std::size_t i = 0; i < file.layers.size(); ++i) {
      const StoredLayer& layer = file.layers[i];
      if (!layer.blobs.empty()) in_file_.emplace(layer.name, i);
      for (const std::string& bottom : layer.bottoms) readers_[bottom].push_back(i);
    }
  }

  BatchNormChanges run() {
    static const std::set<std::string> kLinear = {"Convolution", "ConvolutionDepthwise",
                                                  "Deconvolution", "DepthwiseConvolution",
                                                  "InnerProduct"};
    for (StoredLayer& layer : file_.layers) {
      if (layer.type == "BatchNorm" && layer.blobs.size() == kNvcaffeBlobs && !file_.by_lungo) {
        adopt_nvcaffe_blobs(layer.blobs);
      }
    }
    for (std::size_t i = 0; i < net_.size(); ++i) {
      const auto stored = in_file_.find(net_[i].name);
      if (stored == in_file_.end() || file_.layers[stored->second].blobs.empty()) continue;
      if (net_[i].type == "BatchNorm") make_up_for_epsilon(stored->second, net_[i].epsilon);
      if (net_[i].type == "BatchNorm" && convert(i, stored->second)) {
        changes_.converted.push_back(net_[i].name);
      } else if (kLinear.contains(net_[i].type) && fold(i, stored->second)) {
        changes_.folded.push_back(net_[i].name);
      }
    }
    return changes_;
  }

 private:
  // The layer that alone reads this one's top, if it has weights and the net lacks it. A file that
  // gives no bottoms has only its order to go by.
  std::optional<std::size_t> spare_reader(std::size_t index) {
    const std::vector<std::string>& tops = file_.layers[index].tops;
    std::size_t next = index + 1;
    if (!tops.empty()) {
      const std::vector<std::size_t>& readers = readers_[tops[0]];
      const auto first = std::upper_bound(readers.begin(), readers.end(), index);
      if (first == readers.end()) return std::nullopt;
      next = *first;
      if (next != readers.back() && file_.layers[next].tops != tops) return std::nullopt;
    }
    if (next == file_.layers.size() || file_.layers[next].blobs.empty() ||
        in_net_.contains(file_.layers[next].name)) {
      return std::nullopt;
    }
    return next;
  }

  // Whether the net's next layer is of this type, with weights that the file lacks.
  bool is_followed_by_fresh(std::size_t wanted, const char* type) const {
    if (wanted + 1 == net_.size()) return false;
    const WantedLayer& next = net_[wanted + 1];
    return next.type == type && next.blobs > 0 && !in_file_.contains(next.name);
  }

  // PyTorch's weights must give what they gave with their own `eps`. A caffemodel, which has tops,
  // takes the net's, as in Caffe. The scales take the difference: a variance may be far below it.
  void make_up_for_epsilon(std::size_t stored, float wanted) {
    StoredLayer& norm = file_.layers[stored];
    const auto scale = in_file_.find(norm.name + "/scale");
    const std::size_t channels = norm.blobs[0].values.size();
    if (!norm.epsilon || !norm.tops.empty() || !is_batch_norm(norm, channels) ||
        scale == in_file_.end() || !is_scale(file_.layers[scale->second], channels)) {
      return;
    }
    std::vector<float>& gamma = file_.layers[scale->second].blobs[0].values;
    for (std::size_t c = 0; c < channels; ++c) {
      const double variance = norm.blobs[kVariance].values[c];
      gamma[c] *= static_cast<float>(std::sqrt((variance + wanted) / (variance + *norm.epsilon)));
    }
    norm.epsilon = wanted;
  }

  bool convert(std::size_t wanted, std::size_t stored) {
    const StoredLayer& layer = file_.layers[stored];
    if (!is_batch_norm(layer, layer.blobs[0].values.size())) return false;
    if (net_[wanted].blobs == kNvcaffeBlobs && layer.blobs.size() == kCaffeBlobs) {
      join_scale(stored);
      return true;
    }
    // After two BatchNorms in a row, the order does not say whose the Scale is.
    if (net_[wanted].blobs != kCaffeBlobs || layer.blobs.size() != kNvcaffeBlobs ||
        !is_followed_by_fresh(wanted, "Scale") ||
        (wanted > 0 && net_[wanted - 1].type == "BatchNorm")) {
      return false;
    }
    split_off_scale(stored, net_[wanted + 1].name);
    return true;
  }

  void join_scale(std::size_t stored) {
    std::vector<StoredBlob>& blobs = file_.layers[stored].blobs;
    const std::size_t channels = blobs[0].values.size();
    make_plain_averages(blobs);
    blobs.insert(blobs.end(), {filled(channels, 1), filled(channels, 0)});
    const std::optional<std::size_t> next = spare_reader(stored);
    if (!next || !is_scale(file_.layers[*next], channels)) return;
    std::vector<StoredBlob>& scale = file_.layers[*next].blobs;
    std::move(scale.begin(), scale.end(), blobs.begin() + kGamma);
    scale.clear();
  }

  void split_off_scale(std::size_t stored, const std::string& name) {
    std::vector<StoredBlob>& blobs = file_.layers[stored].blobs;
    StoredLayer scale{name, "Scale", {blobs[kGamma], blobs[kBeta]}};
    blobs.resize(kCaffeBlobs);
    file_.layers.push_back(std::move(scale));
  }

  bool fold(std::size_t wanted, std::size_t stored) {
    // The net may only have renamed the layers, to train them afresh.
    if (net_[wanted].blobs != 2 || is_followed_by_fresh(wanted, "BatchNorm") ||
        is_followed_by_fresh(wanted, "Scale") || is_followed_by_fresh(wanted, "BN")) {
      return false;
    }
    std::optional<std::size_t> next = spare_reader(stored);
    if (!next || file_.layers[*next].type != "BatchNorm") return false;
    StoredLayer& layer = file_.layers[stored];
    StoredLayer& norm = file_.layers[*next];
    const std::size_t channels = norm.blobs[0].values.size();
    const bool inputs_first = layer.transposed || net_[wanted].type == "Deconvolution";
    if (!is_batch_norm(norm, channels) ||
        !has_outputs(layer, static_cast<Index>(channels), inputs_first)) {
      return false;
    }

    Affine affine(channels);
    affine.then(norm);
    norm.blobs.clear();
    next = spare_reader(*next);
    if (next && is_scale(file_.layers[*next], channels)) {
      affine.then(file_.layers[*next]);
      file_.layers[*next].blobs.clear();
    }
    apply(affine, layer, inputs_first);
    return true;
  }

  StoredWeights& file_;
  const std::vector<WantedLayer>& net_;
  std::set<std::string> in_net_;
  std::map<std::string, std::size_t> in_file_;
  std::map<std::string, std::vector<std::size_t>> readers_;  // Of each blob, in order.
  BatchNormChanges changes_;
};

}  // namespace

BatchNormChanges adapt_batch_norms(StoredWeights& file, const std::vector<WantedLayer>& net) {
  return Adapter(file, net).run();
}

void fold_into(StoredLayer& layer, bool inputs_first, std::span<const float> scale,
               std::span<const float> shift) {
  Affine affine(scale.size());
  for (std::size_t c = 0; c < scale.size(); ++c) affine.then(c, scale[c], shift[c]);
  apply(affine, layer, inputs_first);
}

}  // namespace lungo
