#include "format/hdf5_weights.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/full_library.hpp"
#include "base/units.hpp"
#include "format/hdf5_file.hpp"

namespace lungo {
namespace {

struct BlobName {
  std::string layer;
  std::size_t index = 0;
};

// From "data/LAYER/INDEX". A layer's name may hold slashes.
std::optional<BlobName> blob_named(std::string_view dataset) {
  constexpr std::string_view kGroup = "data/";
  constexpr std::size_t kMostBlobs = 1000;
  const std::size_t slash = dataset.rfind('/');
  if (!dataset.starts_with(kGroup) || slash < kGroup.size()) return std::nullopt;
  BlobName name{std::string(dataset.substr(kGroup.size(), slash - kGroup.size())), kMostBlobs};
  const char* end = dataset.data() + dataset.size();
  const bool is_number = std::from_chars(dataset.data() + slash + 1, end, name.index).ptr == end;
  return is_number && name.index < kMostBlobs ? std::optional(name) : std::nullopt;
}

Error not_weights(const std::string& path, const std::vector<std::string>& datasets) {
  if (std::count(datasets.begin(), datasets.end(), "learned_net") > 0) {
    return Error(fmt::format("`{}` is a solver state, not weights", path),
                 "give `--weights` the .caffemodel.h5 that was written with it");
  }
  return Error(fmt::format("`{}` is an HDF5 file, but holds no weights of Caffe's", path),
               "name a .caffemodel.h5, whose datasets are named as in `data/conv1/0`");
}

}  // namespace

StoredWeights read_hdf5_weights(const std::string& path) {
  constexpr Index kMostBytes = Index{8} << 30;  // A small file can claim a dataset of any size.
  const Hdf5File file = Hdf5File::open(path, "weights file");
  file.require_self_contained();
  const std::vector<std::string> datasets = file.datasets();
  std::map<std::string, std::vector<StoredBlob>> blobs;
  Index bytes = 0;
  for (const std::string& dataset : datasets) {
    const std::optional<BlobName> name = blob_named(dataset);
    if (!name) continue;
    const Shape shape = file.shape(dataset);
    bytes += shape.count() * Index{sizeof(float)};
    if (bytes > kMostBytes) {
      throw Error(fmt::format("the weights in `{}` are larger than the limit of {}", path,
                              format_bytes(kMostBytes)),
                  "check that this is the right file");
    }
    // Only the first layer that shares a blob has it, which leaves gaps in the others.
    std::vector<StoredBlob>& layer = blobs[name->layer];
    layer.resize(std::max(layer.size(), name->index + 1), StoredBlob{{0}});
    layer[name->index] = {shape, file.read(dataset)};
  }
  if (blobs.empty()) throw not_weights(path, datasets);

  StoredWeights weights;
  for (auto& [name, held] : blobs) weights.layers.push_back({name, "", std::move(held)});
  return weights;
}
LUNGO_OFFER(read_hdf5_weights);

}  // namespace lungo
