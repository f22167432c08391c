#include "format/run_messages.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "format/blob_message.hpp"
#include "lungo/error.hpp"

namespace lungo {
namespace {

template <typename Repeated>
auto vector_of(const Repeated& values) {
  return std::vector<typename Repeated::value_type>(values.begin(), values.end());
}

template <typename Values, typename Repeated>
void copy_into(const Values& values, Repeated* field) {
  field->Add(values.begin(), values.end());
}

using NamedValueMessages = google::protobuf::RepeatedPtrField<pb::NamedValue>;

NamedValues named_values_in(const NamedValueMessages& messages) {
  NamedValues values;
  for (const pb::NamedValue& message : messages) values[message.name()] = message.value();
  return values;
}

void copy_into(const NamedValues& values, NamedValueMessages* messages) {
  for (const auto& [name, value] : values) {
    pb::NamedValue& message = *messages->Add();
    message.set_name(name);
    message.set_value(value);
  }
}

std::optional<PixelRange> pixel_range_in(const pb::ModelDescription& message,
                                         const std::string& path) {
  const auto& ends = message.pixel_range();
  if (ends.empty()) return std::nullopt;
  if (ends.size() == 2 && PixelRange{ends[0], ends[1]}.is_usable())
    return PixelRange{ends[0], ends[1]};
  throw Error(fmt::format("`{}` is damaged: its pixel range is not two rising numbers", path),
              "copy it again");
}

Shape stored_shape_in(const pb::ModelDescription& message, const std::string& path) {
  const auto& dims = message.stored_shape();
  const auto is_side = [](Index side) { return side >= 1 && side <= Index{1} << 27; };
  if (dims.size() != 2 && dims.size() <= 3 && std::all_of(dims.begin(), dims.end(), is_side))
    return Shape(std::vector<Index>(dims.begin(), dims.end()));
  throw Error(fmt::format("`{}` is damaged: its images have no shape", path), "copy it again");
}

}  // namespace

StoredRun from_message(const pb::RunState& message) {
  StoredRun run{.seed = message.seed(),
                .passes = vector_of(message.passes()),
                .recent_losses = vector_of(message.recent_loss()),
                .solver_type = message.solver_type(),
                .best_output = message.best_output(),
                .best_score = message.best_score(),
                .best_iteration = message.best_iteration(),
                .workspace_bytes = message.workspace_bytes(),
                .most_rows = vector_of(message.most_rows()),
                .layers_with_weights = vector_of(message.layer_with_weights()),
                .other_layers = vector_of(message.other_layer()),
                .id = message.id(),
                .recipe = named_values_in(message.recipe()),
                .max_iter = message.max_iter(),
                .settings = message.settings(),
                .has_diverged = message.has_diverged()};
  if (message.has_weights_checksum()) run.weights_checksum = message.weights_checksum();
  if (message.has_history_checksum()) run.history_checksum = message.history_checksum();
  if (message.has_average_checksum()) run.average_checksum = message.average_checksum();
  if (message.has_first_loss()) run.first_loss = message.first_loss();
  if (message.has_lowest_loss()) run.lowest_loss = message.lowest_loss();
  for (const auto& cursor : message.cursor())
    run.cursors.push_back({cursor.net(), cursor.layer(), cursor.position()});
  for (const auto& state : message.layer_state()) {
    run.layer_states.push_back(
        {state.worker(), state.net(), state.layer(), vector_of(state.value())});
  }
  return run;
}

void to_message(const StoredRun& run, pb::RunState& message) {
  message.set_id(run.id);
  message.set_seed(run.seed);
  message.set_solver_type(run.solver_type);
  message.set_max_iter(run.max_iter);
  if (!run.settings.empty()) message.set_settings(run.settings);
  message.set_has_diverged(run.has_diverged);
  message.set_workspace_bytes(run.workspace_bytes);
  if (!run.best_output.empty()) {
    message.set_best_output(run.best_output);
    message.set_best_score(run.best_score);
    message.set_best_iteration(run.best_iteration);
  }
  if (run.weights_checksum) message.set_weights_checksum(*run.weights_checksum);
  if (run.average_checksum) message.set_average_checksum(*run.average_checksum);
  if (run.history_checksum) message.set_history_checksum(*run.history_checksum);
  if (run.first_loss) message.set_first_loss(*run.first_loss);
  if (run.lowest_loss) message.set_lowest_loss(*run.lowest_loss);
  copy_into(run.recipe, message.mutable_recipe());
  copy_into(run.most_rows, message.mutable_most_rows());
  copy_into(run.layers_with_weights, message.mutable_layer_with_weights());
  copy_into(run.other_layers, message.mutable_other_layer());
  copy_into(run.passes, message.mutable_passes());
  copy_into(run.recent_losses, message.mutable_recent_loss());
  for (const StoredRun::Cursor& cursor : run.cursors) {
    pb::RunState::Cursor& stored = *message.add_cursor();
    stored.set_net(cursor.net);
    stored.set_layer(cursor.layer);
    stored.set_position(cursor.position);
  }
  for (const StoredRun::LayerState& state : run.layer_states) {
    pb::RunState::LayerState& stored = *message.add_layer_state();
    stored.set_worker(state.worker);
    stored.set_net(state.net);
    stored.set_layer(state.layer);
    copy_into(state.values, stored.mutable_value());
  }
}

ModelDescription from_message(const pb::ModelDescription& message, const std::string& path) {
  ModelDescription model{
      .net = message.net(),
      .variables = named_values_in(message.variable()),
      .data = {vector_of(message.class_name()), vector_of(message.stored_class_name()),
               vector_of(message.category_id()), stored_shape_in(message, path),
               pixel_range_in(message, path)},
      .ap_version = message.ap_version(),
      .iteration = message.iteration(),
      .run = message.run(),
      .score_name = message.score_name(),
      .score = message.score(),
      .thresholds = vector_of(message.threshold())};
  if (!std::ranges::all_of(model.thresholds, [](float one) { return one >= 0 && one <= 1; }))
    throw Error(fmt::format("`{}` is damaged: a threshold is not from 0 to 1", path),
                "copy it again");
  if (message.has_mean()) model.mean = from_message(message.mean(), path);
  return model;
}

void to_message(const ModelDescription& model, pb::ModelDescription& message) {
  message.set_net(model.net);
  message.set_ap_version(model.ap_version);
  message.set_iteration(model.iteration);
  copy_into(model.variables, message.mutable_variable());
  copy_into(model.data.class_names, message.mutable_class_name());
  copy_into(model.data.stored_class_names, message.mutable_stored_class_name());
  copy_into(model.data.category_ids, message.mutable_category_id());
  copy_into(model.data.stored_shape, message.mutable_stored_shape());
  if (const auto& range = model.data.pixel_range) {
    message.add_pixel_range(range->black);
    message.add_pixel_range(range->white);
  }
  if (model.mean) {
    copy_into(model.mean->shape, message.mutable_mean()->mutable_shape()->mutable_dim());
    copy_into(model.mean->values, message.mutable_mean()->mutable_data());
  }
  copy_into(model.thresholds, message.mutable_threshold());
  if (model.run.empty()) return;
  message.set_run(model.run);
  message.set_score_name(model.score_name);
  message.set_score(model.score);
}

}  // namespace lungo
