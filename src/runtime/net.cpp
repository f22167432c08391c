#include "runtime/net.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/log.hpp"
#include "device/elementwise.hpp"
#include "graph/builder.hpp"
#include "graph/passes/passes.hpp"
#include "layer/sample_fault.hpp"
#include "plan/recomputation.hpp"

namespace lungo {
namespace {

// Matrices of `rows` x `columns` become ones of `columns` x `rows`.
std::vector<float> transposed(std::span<const float> values, Index rows, Index columns) {
  std::vector<float> result(values.size());
  for (Index i = 0; i < std::ssize(values); ++i) {
    const Index within = i % (rows * columns);
    result[i - within + within % columns * rows + within / columns] = values[i];
  }
  return result;
}

template <typename Record>
Record read_record(Backend& device, const float* address) {
  Record record{};
  std::memcpy(&record, device.to_host(address, sizeof record / sizeof(float)).data(),
              sizeof record);
  return record;
}

Error fault_of_object(const std::string& owner, const BadLabel& bad,
                      const Declaration::Labels& range) {
  if (range.images && bad.item >= *range.images) {
    return Error(
        fmt::format("a labelled box belongs to image {} of a batch of {}", bad.item, *range.images),
        "take the images and the labels from one data layer");
  }
  const std::string fault = fmt::format("{} has an object with label {}", owner, bad.value);
  if (range.background && std::floor(bad.value) == static_cast<float>(*range.background)) {
    return Error(fault + ", the background's",
                 "number the classes from 1, or change `background_label_id`");
  }
  return Error(fmt::format("{}, but the classes are {} to {}", fault,
                           range.first + (range.background == range.first ? 1 : 0),
                           range.first + range.classes - 1),
               range.remedy);
}

Graph compile(const Params& params, const NetOptions& options, Backend& device, Weights& weights) {
  LUNGO_CHECK(!options.seals_weights || (!options.backward && weights.size() == 0));
  Graph graph = build_graph(params, options, weights);
  if (options.backward) find_gradients(graph, weights);
  if (options.optimize) {
    recognize_activations(graph);
    fuse_epilogues(graph);
    choose_layouts(graph);
  }
  for (Node& node : graph.nodes) {
    if (!node.inputs.empty() && !node.declaration.find_shapes) redeclare(node, graph, &device);
  }
  if (options.optimize) {
    if (device.multiplies_in_bf16()) choose_types(graph);
    measure_in_convolutions(graph);
    if (options.seals_weights) seal_weights(graph, weights);
  }
  return graph;
}

}  // namespace

Net::Net(const Params& params, const NetOptions& options, Backend& device, Weights& weights)
    : device_(device),
      weights_(weights),
      optimize_(options.optimize),
      whole_graph_(compile(params, options, device, weights)),
      batch_(batch_of(whole_graph_)),
      micro_batches_{.trains = options.backward} {
  // A test that carries something from one batch to the next is left to the first worker.
  if (micro_batches_.trains || coupling_layer(whole_graph_) == nullptr) {
    micro_batches_.worker = device.process_group().seat().worker;
    micro_batches_.workers = device.process_group().workers();
  }
  if (micro_batches_.trains) average_losses_of_whole_batches(whole_graph_, micro_batches_.workers);
  whole_graph_ = divided(std::move(whole_graph_), micro_batches_);
  for (int node = 0; node < std::ssize(whole_graph_.nodes); ++node) {
    if (is_totalled(whole_graph_, whole_graph_.nodes[node])) totalled_.push_back(node);
  }
  replan(0);
}

void Net::replan(Index most_rows, Index arena_floats) {
  LUNGO_CHECK(!executor_);
  MicroBatches micro_batches = micro_batches_;
  micro_batches.most_rows = most_rows < batch_ ? most_rows : 0;
  Graph graph = divided(whole_graph_, micro_batches);
  for (Node& node : graph.nodes) {
    node.tuning.shapes_vary = std::ranges::any_of(
        node.inputs, [&](ValueId id) { return graph.values[id].depends_on_data; });
  }
  if (optimize_) {
    const bool has_room =
        device_.is_gpu() && micro_batches.trains && !spares_memory_ && arena_floats == kAnySize;
    plan_ = has_room ? plan_for_speed(graph, device_) : plan_within(graph, device_, arena_floats);
  } else {
    plan_ =
        schedule(graph, reserve_all(graph, device_), std::vector<bool>(graph.values.size()), false);
    place_buffers(plan_, false);
  }
  graph_ = std::move(graph);
  micro_batches_ = micro_batches;
  turns_ = micro_batches.turns(batch_);
}

void Net::spare_memory() {
  spares_memory_ = true;
  replan(micro_batches_.most_rows);
}

void Net::allocate(float* arena, Random random) {
  executor_ = std::make_unique<Executor>(graph_, plan_, device_, weights_, arena, random);
  latest_batch_.assign(graph_.nodes.size(), 0);
  for (const Value& value : graph_.values) {
    if (value.loss_weight != 0) make_room_to_sum(value.shape.count());
  }
}

void Net::make_room_to_sum(Index count) {
  const Index floats = sum_scratch_floats(device_, ChannelView::whole(count));
  if (floats <= loss_scratch_floats_) return;
  device_.wait();
  loss_scratch_ = device_.allocate(floats, "the sum of the losses");
  loss_scratch_floats_ = floats;
}

void Net::run(const Step& step) {
  if (step.kind == Step::Kind::kForward) latest_batch_[step.node] = passes_ - 1;
  try {
    executor_->run(step, {latest_batch_[step.node], rows().first, turns_taken_ - 1});
  } catch (const SampleFault& fault) {
    const Node& node = graph_.nodes[step.node];
    const ValueId input = node.inputs[fault.input()];
    const std::string owner =
        record_behind(input, turns_taken_ - 1, fault.sample())
            .value_or(fmt::format("image {} of `{}`", fault.sample(), graph_.values[input].name));
    const Diagnostic& cause = fault.diagnostics().front();
    const Error error(fmt::format("{} {}", owner, cause.message), cause.help);
    throw Error(blame_layer(error, node.name, node.where));
  }
  if (observer_) observer_(step);
}

void Net::set_passes(Index passes) {
  passes_ = passes;
  next_turn_ = 0;
}

void Net::forward() {
  if (next_turn_ == 0) ++passes_;
  next_turn_ = (next_turn_ + 1) % turns_.size();
  ++turns_taken_;
  for (const Step& step : std::span(plan_.steps).first(plan_.forward_steps)) run(step);
  if (!device_.is_gpu()) check_labels();
}

void Net::backward(const Observer& after_step) {
  for (const Step& step : std::span(plan_.steps).subspan(plan_.forward_steps)) {
    run(step);
    if (after_step) after_step(step);
  }
}

void Net::run_part(Step::Kind direction, const std::function<bool(int)>& chosen) {
  LUNGO_CHECK(graph_.interactive && turns_.size() == 1);
  const bool is_forward = direction == Step::Kind::kForward;
  if (is_forward) {
    ++passes_;
    ++turns_taken_;
  }
  const std::span<const Step> all = plan_.steps;
  for (const Step& step :
       is_forward ? all.first(plan_.forward_steps) : all.subspan(plan_.forward_steps)) {
    if (chosen(step.node)) run(step);
  }
  check_labels();
}

void Net::reshape() {
  for (int node = 0; node < std::ssize(graph_.nodes); ++node) executor_->reshape(node);
}

LossSums* Net::loss_sums_of(int node) const {
  return reinterpret_cast<LossSums*>(executor_->address(plan_.steps[node].loss_sums));
}

void Net::add_to_totals(float* totals) {
  for (const int node : totalled_) {
    add_to_total(device_, loss_sums_of(node), totals);
    totals += 2;
  }
  add_losses(false, 1, totals);
}

void Net::adopt_totals(const float* totals) {
  for (const int node : totalled_) {
    adopt_total(device_, totals, loss_sums_of(node),
                executor_->value(graph_.nodes[node].outputs[0]).data);
    totals += 2;
  }
}

void Net::add_loss_to(float* loss, float factor, const float* totals) {
  add_losses(true, factor, loss);
  if (totals == nullptr) return add_losses(false, factor, loss);
  combine(device_, 1, 1, loss, factor, totals + total_floats() - 1, loss);
}

void Net::add_losses(bool means, float factor, float* total) {
  for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
    const Node& node = graph_.nodes[index];
    for (const ValueId id : node.outputs) {
      const float weight = graph_.values[id].loss_weight;
      if (weight == 0 ||
          means != (id == node.outputs[0] && std::ranges::count(totalled_, index) > 0))
        continue;
      const Tensor loss = executor_->value(id);
      make_room_to_sum(loss.count());
      add_channel_sums(device_, ChannelView::whole(loss.count()), loss.data, factor * weight, total,
                       {loss_scratch_.get()});
    }
  }
}

int Net::producer_of(ValueId id) const {
  const auto producer = std::ranges::find_if(
      graph_.nodes, [&](const Node& node) { return std::ranges::count(node.outputs, id) > 0; });
  LUNGO_CHECK(producer != graph_.nodes.end());
  return static_cast<int>(producer - graph_.nodes.begin());
}

std::optional<std::string> Net::record_behind(ValueId id, Index turn, Index sample) const {
  const auto* feed = dynamic_cast<const Feed*>(executor_->state(producer_of(id)));
  if (feed == nullptr || sample >= feed->source().rows()) return std::nullopt;
  return feed->describe(turns_taken_ - 1 - turn, sample);
}

void Net::check_labels() {
  const auto bad = read_record<BadLabel>(device_, executor_->bad_label());
  if (bad.found == 0) return;
  device_.zero(executor_->bad_label(), kBadLabelFloats);  // A script may go on with better ones.

  const Node& node = graph_.nodes[bad.node];
  const Declaration::Labels& range = *node.declaration.labels;
  const Value& labels = graph_.values[node.inputs[range.input]];
  const Index sample = range.of_objects ? bad.item : bad.item / labels.shape.count(1);
  const std::string owner =
      record_behind(node.inputs[range.input], bad.turn, sample)
          .value_or(fmt::format("{} {} of `{}`", range.of_objects ? "image" : "item", bad.item,
                                labels.name));
  if (range.of_objects)
    throw Error(blame_layer(fault_of_object(owner, bad, range), node.name, node.where));
  // Only losses and scores have classes. Other layers use the numbers to look something up.
  const Error error =
      node.declaration.terms
          ? Error(fmt::format("{} has label {}, but `{}` scores the classes 0 to {}", owner,
                              bad.value, graph_.values[node.inputs[0]].name, range.classes - 1),
                  "number the classes from 0, raise `num_output` to their count, or set "
                  "`ignore_label`")
          : Error(fmt::format("{} has index {}, but the layer takes 0 to {}", owner, bad.value,
                              range.classes - 1),
                  "count from 0, and check the size of what the indices point into");
  throw Error(blame_layer(error, node.name, node.where));
}

ValueId Net::find(const std::string& blob) const {
  const auto found = graph_.blobs.find(blob);
  LUNGO_CHECK(found != graph_.blobs.end());
  return found->second;
}

Array Net::download(const Tensor& tensor, ValueId id) {
  LUNGO_CHECK(graph_.values[id].kept);
  const Shape& shape = tensor.shape;
  if (!tensor) return {shape, std::vector<float>(shape.count())};
  std::vector<float> values = device_.to_host(tensor.data, shape.count());
  if (graph_.values[id].layout == Layout::kPlanar) return {shape, std::move(values)};
  return {shape, transposed(values, shape.count(2), shape[1])};
}

void Net::upload(std::span<const float> values, const Tensor& tensor, ValueId id) {
  LUNGO_CHECK(graph_.values[id].kept && std::ssize(values) == tensor.count());
  if (!tensor) return;
  if (graph_.values[id].layout == Layout::kPlanar) return device_.write(values, tensor.data);
  device_.write(transposed(values, tensor.shape[1], tensor.shape.count(2)), tensor.data);
}

Array Net::read(ValueId id) {
  return download(executor_->value(id), id);
}

Array Net::read_gradient(ValueId id) {
  return download(executor_->gradient(id), id);
}

void Net::write(ValueId id, std::span<const float> values) {
  if (graph_.interactive) return upload(values, executor_->value(id), id);
  const Value& value = graph_.values[id];
  const Shape shape = value.depends_on_data
                          ? value.shape.with(0, std::ssize(values) / value.shape.count(1))
                          : value.shape;
  upload(values, {executor_->value(id).data, shape}, id);
}

void Net::write_gradient(ValueId id, std::span<const float> values) {
  upload(values, executor_->gradient(id), id);
}

std::vector<float> Net::read_counts(ValueId id) {
  const int node = producer_of(id);
  const Step& step = plan_.steps[node];
  const std::vector<ValueId>& outputs = graph_.nodes[node].outputs;
  const auto top = static_cast<std::size_t>(std::ranges::find(outputs, id) - outputs.begin());
  if (top == 0 && step.loss_sums != kNoBuffer) {
    return {read_record<LossSums>(device_, executor_->address(step.loss_sums)).count};
  }
  if (top >= step.counts.size() || step.counts[top] == kNoBuffer) return {};
  return device_.to_host(executor_->address(step.counts[top]), executor_->value(id).count());
}

std::vector<std::pair<std::string, Feed*>> Net::feeds() const {
  std::vector<std::pair<std::string, Feed*>> found;
  for (int node = 0; node < std::ssize(graph_.nodes); ++node) {
    if (auto* feed = dynamic_cast<Feed*>(executor_->state(node))) {
      found.emplace_back(graph_.nodes[node].name, feed);
    }
  }
  return found;
}

}  // namespace lungo
