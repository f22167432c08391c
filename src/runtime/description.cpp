#include "runtime/description.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "data/annotated_record.hpp"
#include "data/class_names.hpp"
#include "data/datum.hpp"
#include "data/feeds/annotated_feed.hpp"
#include "data/feeds/transform_options.hpp"
#include "data/label_map.hpp"
#include "format/portable_net.hpp"
#include "layer/registry.hpp"
#include "runtime/opening.hpp"

namespace lungo {
namespace {

std::string type_name_of(const Params& layer) {
  return layer.get<std::string>("type");
}

const Params* first_database_layer(const Layers& layers) {
  const auto found = std::ranges::find_if(layers, [](const Params& layer) {
    return role_of(layer) == LayerRole::kImageDatabase ||
           role_of(layer) == LayerRole::kObjectDatabase;
  });
  return found == layers.end() ? nullptr : &*found;
}

Shape stored_shape_of(const Layers& layers) {
  const std::string path = database_of(layers);
  if (path.empty()) return {};
  const Params& layer = *first_database_layer(layers);
  const Database database(path);
  const Transformer transformer(normalization_of({layer, Phase::kTest, 0, 1}));
  if (role_of(layer) == LayerRole::kObjectDatabase)
    return {channels_to_read(database, transformer)};
  const Datum first = parse_datum(database.record(0).value);
  if (!first.encoded) return first.shape;
  const int channels =
      layer.child("data_param").get<bool>("force_encoded_color") ? 3 : transformer.image_channels();
  const Image image = decode_image(first.bytes, channels).image;
  return {image.channels, image.height, image.width};
}

bool is_self_contained(const Params& layer) {
  const auto found = layer_registry().find(type_name_of(layer));
  return found != layer_registry().end() && found->second.plugin.empty() &&
         role_of(layer) != LayerRole::kRunsScript &&
         !layer.child("infogain_loss_param").has("source");
}

}  // namespace

Layers layers_in(const Params& net, const NetState& state) {
  Layers included = net.children("layer");
  std::erase_if(included, [&](const Params& layer) { return !state.includes(layer); });
  return included;
}

bool reads_database(const Layers& layers) {
  return first_database_layer(layers) != nullptr;
}

std::string database_of(const Layers& layers) {
  namespace fs = std::filesystem;
  const Params* layer = first_database_layer(layers);
  if (layer == nullptr) return {};
  const fs::path path = layer->child("data_param").path("source");
  std::error_code ignored;
  const bool is_there =
      fs::exists(path / "data.mdb", ignored) || fs::is_regular_file(path, ignored);
  return !path.empty() && is_there ? path : "";
}

std::vector<std::string> mapped_class_names(const Layers& layers) {
  for (const Params& layer : layers) {
    const Params data = layer.child("annotated_data_param");
    const Params saving = layer.child("detection_output_param").child("save_output_param");
    for (const auto& [options, background] : {std::pair(data, 0), std::pair(saving, -1)}) {
      const std::string path = options.path("label_map_file");
      if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored))
        return read_label_map(path, options.where("label_map_file"), background);
    }
  }
  return {};
}

std::optional<PixelRange> stored_pixel_range(const Layers& layers) {
  const std::string path = database_of(layers);
  if (path.empty()) return std::nullopt;
  if (const std::optional<PixelRange> noted = pixel_range_of(path)) return noted;
  // Other tools and earlier releases store 16-bit files as they are, and the high byte is read.
  try {
    const Database database(path);
    const std::string_view record = database.record(0).value;
    const Datum first = is_annotated(record) ? parse_annotated(record).datum : parse_datum(record);
    if (!first.encoded) return std::nullopt;
    const DecodedImage decoded = decode_image(first.bytes);
    if (decoded.deep_values && !decoded.by_own_range) return kWhole16Bits;
  } catch (const Error&) {
    return std::nullopt;  // The layer that reads it names the record and the fault.
  }
  return std::nullopt;
}

DataDescription describe_data(const Layers& training, const Layers& testing) {
  DataDescription data;
  for (const Layers* layers : {&training, &testing}) {
    const std::string database = database_of(*layers);
    if (database.empty() || !data.stored_class_names.empty()) continue;
    data.stored_class_names = class_names_of(database);
    data.category_ids = category_ids_of(database);
  }
  for (const Layers* layers : {&testing, &training}) {
    if (data.class_names.empty()) data.class_names = mapped_class_names(*layers);
    if (data.stored_shape.rank() == 0) data.stored_shape = stored_shape_of(*layers);
  }
  if (data.class_names.empty()) data.class_names = data.stored_class_names;
  data.pixel_range = stored_pixel_range(training);
  if (!data.pixel_range) data.pixel_range = stored_pixel_range(testing);
  return data;
}

std::string net_for_prediction(const Params& net, const NetState& state) {
  Layers kept;
  Layers softmax_losses;  // They tell that a classifier's scores are to become probabilities.
  std::set<std::string> from_labels;
  std::set<std::string> left_out;
  bool has_images = false;
  for (const Params& layer : net.children("layer")) {
    if (!state.includes(layer)) {
      if (role_of(layer) == LayerRole::kSoftmaxLoss) softmax_losses.push_back(layer);
      continue;
    }
    const auto reads = [&](const std::set<std::string>& blobs) {
      return std::ranges::any_of(layer.list<std::string>("bottom"),
                                 [&](const std::string& bottom) { return blobs.contains(bottom); });
    };
    const std::vector<std::string> tops = layer.list<std::string>("top");
    if (reads(from_labels)) from_labels.insert(tops.begin(), tops.end());
    if (reads_images(type_name_of(layer)) && tops.size() > 1 && !std::exchange(has_images, true))
      from_labels.insert(tops[1]);
    if (reads(left_out) || role_of(layer) == LayerRole::kWritesFiles ||
        (reads(from_labels) && !is_self_contained(layer))) {
      left_out.insert(tops.begin(), tops.end());
    } else {
      kept.push_back(layer);
    }
  }
  return portable_net(net.get<std::string>("name"), kept, softmax_losses);
}

std::string net_for_prediction(const Params& net) {
  return net_for_prediction(net, state_of(net, Phase::kTest));
}

std::optional<StoredBlob> mean_image_of(const Layers& layers) {
  for (const Params& layer : layers) {
    const std::string path = layer.child("transform_param").path("mean_file");
    if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored))
      return read_blob(path);
  }
  return std::nullopt;
}

void require_same_classes(const DataDescription& trained, const std::string& origin,
                          const Layers& testing) {
  const std::string database = database_of(testing);
  const std::vector<std::string>& known = trained.stored_class_names;
  if (database.empty() || known.empty()) return;
  const std::vector<std::string> tested = class_names_of(database);
  const auto is = [&](const std::vector<std::string>& names, std::size_t label) {
    return label < names.size() && names[label] == tested[label];
  };
  for (std::size_t label = 0; label < tested.size(); ++label) {
    if (is(known, label) || is(trained.class_names, label)) continue;
    throw Error(
        first_database_layer(testing)->child("data_param").where("source"),
        fmt::format(
            "label {} is `{}` in `{}`, but {} in `{}`", label, visible(tested[label]), database,
            label < known.size() ? "`" + visible(known[label]) + "`" : "has no class", origin),
        "convert the test data again, with the training LMDB as `--classes`; or give its images "
        "to `lungo test MODEL --data`, which matches classes by name");
  }
}

void require_same_classes(const Layers& training, const Layers& testing) {
  require_same_classes(describe_data(training, {}), database_of(training), testing);
}

void require_same_pixel_range(const std::optional<PixelRange>& trained, const std::string& origin,
                              const Layers& testing) {
  if (!trained) return;
  const std::optional<PixelRange> tested = stored_pixel_range(testing);
  if (!tested || tested == trained) return;
  throw Error(
      first_database_layer(testing)->child("data_param").where("source"),
      fmt::format("the pixel range is {} in `{}`, but {} in `{}`", pixel_range_text(*tested),
                  database_of(testing), pixel_range_text(*trained), origin),
      fmt::format("convert the test images again, with `--pixel_range={}`",
                  pixel_range_text(*trained)));
}

}  // namespace lungo
