#include "format/stored_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/files.hpp"
#include "base/full_library.hpp"
#include "format/blob_message.hpp"
#include "format/darknet/weights.hpp"
#include "format/hdf5_file.hpp"
#include "format/hdf5_weights.hpp"
#include "format/long_messages.hpp"
#include "format/prototxt/old_layers.hpp"
#include "format/pytorch/checkpoint.hpp"
#include "format/pytorch/safetensors.hpp"
#include "format/run_messages.hpp"
#include "format/wrong_files.hpp"
#include "proto/stored.pb.h"

namespace lungo {
namespace {

// The log names a snapshot's two files alike, so people leave the extension out.
std::string start_of_snapshot_file(const std::string& path, const char* what,
                                   const char* extension) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored) &&
      std::filesystem::exists(path + extension, ignored)) {
    throw Error(fmt::format("{} `{}` does not exist", what, path),
                fmt::format("did you mean `{}{}`?", path, extension));
  }
  std::string start;
  read_in_chunks(path, what, [&](std::string_view chunk) {
    start = chunk;
    return false;
  });
  return start;
}

// The bytes are freed before the message is copied from, so its values are never there thrice.
template <typename Message>
std::optional<Message> parsed(std::string&& bytes) {
  const std::string used_up = std::move(bytes);
  Message message;
  return message.ParseFromString(used_up) ? std::optional(std::move(message)) : std::nullopt;
}

template <typename Messages>
std::vector<StoredBlob> blobs_in(const Messages& messages, const std::string& path) {
  std::vector<StoredBlob> blobs;
  for (const pb::BlobProto& message : messages) blobs.push_back(from_message(message, path));
  return blobs;
}

StoredLayer from_message(const pb::StoredNet::Layer& message, const std::string& path) {
  StoredLayer layer{message.name(),
                    message.type(),
                    blobs_in(message.blobs(), path),
                    {message.bottom().begin(), message.bottom().end()},
                    {message.top().begin(), message.top().end()}};
  if (pb::StoredNet::BatchNormOptions options;
      layer.type == "BatchNorm" && options.ParseFromString(message.batch_norm_param()) &&
      options.has_eps()) {
    layer.epsilon = options.eps();
  }
  if (pb::StoredNet::InnerProductOptions options;
      layer.type == "InnerProduct" && options.ParseFromString(message.inner_product_param())) {
    layer.transposed = options.transpose();
  }
  return layer;
}

StoredLayer from_message(const pb::StoredNet::V1Layer& message, const std::string& path) {
  if (!message.has_layer()) {
    return {message.name(), prototxt::type_for_v1(message.type()), blobs_in(message.blobs(), path)};
  }
  const pb::StoredNet::V0Layer& v0 = message.layer();
  return {v0.name(), prototxt::type_for_v0(v0.type()), blobs_in(v0.blobs(), path)};
}

template <typename Message>
bool add_layer(std::string bytes, const std::string& path, std::vector<StoredLayer>& layers) {
  const std::optional<Message> message = parsed<Message>(std::move(bytes));
  if (message) layers.push_back(from_message(*message, path));
  return message.has_value();
}

LongMessage message_of(const StoredLayer& layer) {
  pb::StoredNet::Layer before;
  before.set_name(layer.name);
  before.set_type(layer.type);
  for (const std::string& bottom : layer.bottoms) before.add_bottom(bottom);
  for (const std::string& top : layer.tops) before.add_top(top);
  pb::StoredNet::Layer after;
  if (pb::StoredNet::BatchNormOptions options; layer.epsilon) {
    options.set_eps(*layer.epsilon);
    after.set_batch_norm_param(options.SerializeAsString());
  }
  if (pb::StoredNet::InnerProductOptions options; layer.transposed) {
    options.set_transpose(true);
    after.set_inner_product_param(options.SerializeAsString());
  }
  LongMessage message;
  message.add(before);
  for (const StoredBlob& blob : layer.blobs)
    message.add(pb::StoredNet::Layer::kBlobsFieldNumber, message_of(blob));
  message.add(after);
  return message;
}

StoredWeights weights_of(const pb::StoredNet& message, std::vector<StoredLayer> layers,
                         const std::string& path) {
  StoredWeights weights{message.name(), std::move(layers), message.by_lungo()};
  if (message.has_description())
    weights.description = lungo::from_message(message.description(), path);
  weights.saved_by = message.saved_by();
  return weights;
}

}  // namespace

bool StoredBlob::fits(const Shape& wanted) const {
  if (!four_axes || wanted.rank() > 4) return shape == wanted;
  return shape == Shape(std::vector<Index>(4 - wanted.rank(), 1)).append(wanted);
}

void fetch_in_chunks(Index count, const FetchValues& fetch,
                     const std::function<void(std::span<const float>)>& take) {
  constexpr Index kChunkFloats = Index{1} << 18;
  std::vector<float> chunk;
  for (Index first = 0; first < count; first += kChunkFloats) {
    chunk.resize(std::min(kChunkFloats, count - first));
    fetch(first, chunk);
    take(chunk);
  }
}

bool all_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float x) { return std::isfinite(x); });
}

StoredBlob read_blob(const std::string& path) {
  if (std::optional<ModelDescription> model = read_description(path); model && model->mean)
    return std::move(*model->mean);
  const auto message = parsed<pb::BlobProto>(read_file(path, "blob file", kMostMessageBytes));
  if (!message ||
      (message->data().empty() && message->double_data().empty() && !message->has_raw_data())) {
    refuse_as_blob(path);
  }
  return from_message(*message, path);
}

void write_blob(const std::string& path, const StoredBlob& blob, const Replaces& replaces) {
  message_of(blob).write(path, replaces);
}

StoredWeights read_weights(const std::string& path) {
  const std::string start = start_of_snapshot_file(path, "weights file", ".caffemodel");
  note_input(path);
  if (starts_like_hdf5(start)) return LUNGO_FULL(read_hdf5_weights, "read HDF5")(path);
  if (darknet::starts_like_weights(start)) {
    throw Error(fmt::format("`{}` is Darknet's weights, which say nothing without their net", path),
                "use `lungo import` with their cfg, or give them to a YOLO model as `--weights`");
  }
  if (pytorch::starts_like_checkpoint(start)) return pytorch::Checkpoint(path).weights();
  if (starts_like_safetensors(start))
    return parse_safetensors(read_file(path, "weights file", kMostMessageBytes), path);

  using Net = pb::StoredNet;
  std::vector<StoredLayer> layers;
  const auto take = [&](int field, std::string bytes) {
    return field == Net::kLayerFieldNumber
               ? add_layer<Net::Layer>(std::move(bytes), path, layers)
               : add_layer<Net::V1Layer>(std::move(bytes), path, layers);
  };
  // A state starts with a number, and its path can pass for a V1 layer.
  Net rest;
  if (start.starts_with('\x08') ||
      !read_long_message(path, {Net::kLayerFieldNumber, Net::kLayersFieldNumber}, take, rest) ||
      layers.empty()) {
    refuse_as_weights(path);
  }
  return weights_of(rest, std::move(layers), path);
}

std::optional<StoredWeights> peek_weights(const std::string& path) {
  using Net = pb::StoredNet;
  Net rest;
  if (!read_long_message(path, {Net::kLayerFieldNumber, Net::kLayersFieldNumber}, nullptr, rest) ||
      !rest.has_name())
    return std::nullopt;
  return weights_of(rest, {}, path);
}

std::optional<ModelDescription> read_description(const std::string& path) {
  std::optional<StoredWeights> weights = peek_weights(path);
  return weights ? std::move(weights->description) : std::nullopt;
}

void write_weights(const std::string& path, const StoredWeights& weights,
                   const Replaces& replaces) {
  pb::StoredNet before;
  before.set_name(weights.net_name);
  pb::StoredNet after;
  if (weights.by_lungo) after.set_by_lungo(true);
  if (weights.description) to_message(*weights.description, *after.mutable_description());
  if (!weights.saved_by.empty()) after.set_saved_by(weights.saved_by);
  LongMessage message;
  message.add(before);
  for (const StoredLayer& layer : weights.layers)
    message.add(pb::StoredNet::kLayerFieldNumber, message_of(layer));
  message.add(after);
  message.write(path, replaces);
}

StoredState read_state(const std::string& path,
                       const std::function<void(StoredBlob)>& take_history) {
  if (starts_like_hdf5(start_of_snapshot_file(path, "solver state", ".solverstate"))) {
    throw Error(fmt::format("`{}` is an HDF5 file, from which Lungo cannot resume", path),
                "start from the snapshot's .caffemodel.h5 with `--weights`");
  }
  std::vector<StoredBlob> history;
  const auto take = [&](int /*field*/, std::string bytes) {
    const auto message = parsed<pb::BlobProto>(std::move(bytes));
    if (!message) return false;
    StoredBlob blob = from_message(*message, path);
    take_history ? take_history(std::move(blob)) : history.push_back(std::move(blob));
    return true;
  };
  pb::SolverState rest;
  if (!read_long_message(path, {pb::SolverState::kHistoryFieldNumber}, take, rest) ||
      !rest.has_iter() || !rest.has_learned_net()) {
    refuse_as_state(path);
  }
  StoredState state{rest.iter(), rest.learned_net(), std::move(history), rest.current_step()};
  if (rest.has_run()) state.run = from_message(rest.run());
  return state;
}

void write_state(const std::string& path, const StoredState& state, const Replaces& replaces) {
  pb::SolverState before;
  before.set_iter(state.iteration);
  before.set_learned_net(state.weights_path);
  pb::SolverState after;
  after.set_current_step(state.current_step);
  if (state.run) to_message(*state.run, *after.mutable_run());
  LongMessage message;
  message.add(before);
  for (const StoredBlob& blob : state.history)
    message.add(pb::SolverState::kHistoryFieldNumber, message_of(blob));
  message.add(after);
  message.write(path, replaces);
}

std::optional<StoredRun> peek_run(const std::string& path) {
  pb::SolverState rest;
  if (!read_long_message(path, {pb::SolverState::kHistoryFieldNumber}, nullptr, rest) ||
      !rest.has_run())
    return std::nullopt;
  return from_message(rest.run());
}

}  // namespace lungo
