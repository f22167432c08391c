#include "format/darknet/weights.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/files.hpp"
#include "format/half.hpp"

namespace lungo::darknet {
namespace {

constexpr Index kMostWeightsBytes = Index{1} << 32;
constexpr Index kEntriesBeforeClasses = 5;

using Version = std::array<std::int32_t, 3>;

Version version_of(std::string_view bytes) {
  Version version{};
  std::memcpy(version.data(), bytes.data(), sizeof version);
  return version;
}

// The count of images seen follows the version. It has had 64 bits since 0.2.
std::size_t header_bytes(const Version& version) {
  return sizeof version + (version[0] * 10 + version[1] >= 2 ? 8 : 4);
}

// What one section of a cfg has in the file. For a layer with BatchNorm and Scale, that is the
// biases, then the scales, means and variances, and then the filters.
struct Unit {
  StoredLayer* layer = nullptr;
  StoredLayer* norm = nullptr;
  StoredLayer* scale = nullptr;
  bool is_head = false;

  bool has_bias() const { return layer->blobs.size() == 2; }
  Shape& filters() const { return layer->blobs[0].shape; }
  Index values_per_channel() const {
    return filters().count(1) + (norm != nullptr ? 4 : Index{has_bias()});
  }
  Index values() const { return filters()[0] * values_per_channel(); }
};

// A head has a bias of its own, and feeds no other such layer. Those of squeeze-and-excitation
// come in pairs.
void mark_heads(std::vector<Unit>& units) {
  const auto feeds_next = [&](std::size_t i) {
    return i + 1 < units.size() && units[i].has_bias() && units[i + 1].has_bias() &&
           units[i + 1].filters()[1] == units[i].filters()[0];
  };
  const auto last =
      std::find_if(units.rbegin(), units.rend(), [](const Unit& unit) { return unit.has_bias(); });
  for (std::size_t i = 0; i < units.size(); ++i) {
    Unit& unit = units[i];
    const bool is_inner = feeds_next(i) || (i > 0 && feeds_next(i - 1));
    unit.is_head = unit.has_bias() &&
                   (&unit == &*last || (!is_inner && unit.filters()[0] == last->filters()[0]));
  }
}

std::vector<Unit> units_of(std::vector<StoredLayer>& net, const std::string& path) {
  std::vector<Unit> units;
  const auto is = [&](std::size_t i, const char* type, std::size_t blobs) {
    return i < net.size() && net[i].type == type && net[i].blobs.size() == blobs;
  };
  for (std::size_t i = 0; i < net.size(); i += units.back().norm == nullptr ? 1 : 3) {
    if (is(i, "Convolution", 1) && is(i + 1, "BatchNorm", 3) && is(i + 2, "Scale", 2)) {
      units.push_back({&net[i], &net[i + 1], &net[i + 2]});
    } else if (is(i, "Convolution", 2) || is(i, "InnerProduct", 2) || is(i, "DarknetShortcut", 1) ||
               is(i, "Bias", 1)) {
      units.push_back({&net[i]});
    } else {
      throw Error(
          fmt::format("`{}` is Darknet's, which has nothing like layer `{}`", path, net[i].name),
          "use it with a YOLO model, or with its own cfg in `lungo import`");
    }
  }
  mark_heads(units);
  return units;
}

// How many units the values fill exactly, if they end before the first head.
std::size_t backbone_length(const std::vector<Unit>& units, Index values) {
  for (std::size_t i = 0; i < units.size() && !units[i].is_head; ++i) {
    values -= units[i].values();
    if (values == 0) return i + 1;
  }
  return 0;
}

// Gives the heads the one width at which the whole net has this many values.
bool fit_heads(const std::vector<Unit>& units, Index values) {
  Index per_channel = 0;
  for (const Unit& unit : units) {
    values -= unit.is_head ? 0 : unit.values();
    per_channel += unit.is_head ? unit.values_per_channel() : 0;
  }
  if (per_channel == 0 || values % per_channel != 0 ||
      values / per_channel <= kEntriesBeforeClasses)
    return false;
  for (const Unit& unit : units) {
    if (!unit.is_head) continue;
    unit.filters() = unit.filters().with(0, values / per_channel);
    unit.layer->blobs[1].shape = {values / per_channel};
  }
  return true;
}

void fill(const Unit& unit, std::string_view& bytes) {
  const auto take = [&](StoredBlob& blob) {
    blob.values = floats_in<float>(bytes.substr(0, blob.shape.count() * sizeof(float)));
    bytes.remove_prefix(blob.shape.count() * sizeof(float));
  };
  if (unit.has_bias()) take(unit.layer->blobs[1]);
  if (unit.norm != nullptr) {
    take(unit.scale->blobs[1]);
    take(unit.scale->blobs[0]);
    take(unit.norm->blobs[0]);
    take(unit.norm->blobs[1]);
    unit.norm->blobs[2].values = {1};  // What Caffe divides the two by.
  }
  take(unit.layer->blobs[0]);
}

}  // namespace

// No protobuf starts with a byte of 0.
bool starts_like_weights(std::string_view bytes) {
  if (bytes.size() < sizeof(Version)) return false;
  const Version version = version_of(bytes);
  return version[0] == 0 && version[1] >= 1 && version[1] < 10 && version[2] >= 0 &&
         version[2] < 100;
}

bool holds_weights(const std::string& path) {
  std::string start(sizeof(Version), '\0');
  return std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)) &&
         starts_like_weights(start);
}

StoredWeights read_weights(const std::string& path, std::vector<StoredLayer> net) {
  const std::string file = read_file(path, "weights file", kMostWeightsBytes);
  if (!starts_like_weights(file)) throw Error(fmt::format("`{}` is not Darknet's weights", path));
  std::string_view bytes = file;
  bytes.remove_prefix(std::min(header_bytes(version_of(file)), file.size()));
  const auto values = static_cast<Index>(bytes.size() / sizeof(float));

  std::vector<Unit> units = units_of(net, path);
  Index needed = 0;
  for (const Unit& unit : units) needed += unit.values();
  if (const std::size_t length = backbone_length(units, values); length > 0) {
    units.resize(length);
  } else if (values != needed && !fit_heads(units, values)) {
    throw Error(
        fmt::format("`{}` has {} values, and the net has {}", path, values, needed),
        "use the weights of this model or of its backbone; if they are, download them again")
        .with_note("it ends at no layer of the backbone, and fits no other number of classes");
  }
  for (const Unit& unit : units) fill(unit, bytes);
  std::erase_if(net, [](const StoredLayer& layer) { return layer.blobs[0].values.empty(); });
  return {"", std::move(net)};
}

}  // namespace lungo::darknet
