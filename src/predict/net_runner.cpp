#include "predict/net_runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/units.hpp"
#include "data/annotated_dataset.hpp"
#include "device/alignment.hpp"
#include "layer/registry.hpp"
#include "runtime/memory_fit.hpp"

namespace lungo {
namespace {

constexpr Index kMostKeptBytes = 256 * kMebibyte;

// Beside its weights.
Index bytes_of_net(const Model& model) {
  const Plan& plan = model.net().plan();
  return (plan.arena_floats + plan.kept_floats) * kFloatBytes;
}

std::vector<Shape> shapes_of(const Model& model) {
  std::vector<Shape> shapes;
  for (const LayerWeights& layer : model.net().graph().layers)
    shapes.insert(shapes.end(), layer.shapes.begin(), layer.shapes.end());
  return shapes;
}

// Rows of detections number their images within a micro-batch, so they cannot be joined.
void join(const Net& net, ValueId id, Array micro_batch, Array& whole) {
  const Shape& bound = net.whole_graph().values[id].shape;
  if (net.rows().first == 0) {
    whole = std::move(micro_batch);
  } else if (bound != net.graph().values[id].shape) {
    if (net.whole_graph().values[id].depends_on_data ||
        bound[0] == net.graph().values[id].shape[0]) {
      throw Error(
          fmt::format("the inputs fit the memory only in micro-batches, and `{}` cannot be joined",
                      net.graph().values[id].name),
          "give fewer samples at a time");
    }
    whole.shape = whole.shape.with(0, whole.shape[0] + micro_batch.shape[0]);
    whole.values.insert(whole.values.end(), micro_batch.values.begin(), micro_batch.values.end());
  }
}

}  // namespace

std::vector<NetInput> inputs_of(const Params& net, const NetState& state) {
  std::vector<NetInput> inputs;
  bool has_images = false;
  for (const Params& layer : net.children("layer")) {
    const std::vector<std::string> tops = layer.list<std::string>("top");
    if (tops.empty() || !state.includes(layer)) continue;
    const auto type = layer.get<std::string>("type");
    if (reads_images(type) && !std::exchange(has_images, true)) {
      inputs.push_back({tops[0], std::nullopt, layer});
      if (role_of(type) == LayerRole::kObjectDatabase && tops.size() > AnnotatedDataset::kInfo)
        inputs.push_back({.name = tops[AnnotatedDataset::kInfo], .holds_info = true});
    }
    if (role_of(type) != LayerRole::kInput) continue;
    const std::vector<Params> shapes = layer.child("input_param").children("shape");
    for (std::size_t i = 0; i < tops.size(); ++i) {
      inputs.push_back({.name = tops[i], .holds_info = tops[i] == "im_info"});
      if (!shapes.empty())
        inputs.back().shape = Shape(shapes[std::min(i, shapes.size() - 1)].list<Index>("dim"));
    }
  }
  return inputs;
}

std::vector<NetInput> require_inputs_of(const Params& net, const NetState& state) {
  std::vector<NetInput> inputs = inputs_of(net, state);
  if (!inputs.empty()) return inputs;
  throw Error(net.where(),
              "the net has no Input layer, and no layer that reads images in the TEST phase",
              "use its deploy or test file, or add an Input layer");
}

std::vector<ValueId> wanted_blobs(const Net& net, const std::vector<std::string>& named) {
  std::vector<ValueId> ids = named.empty() ? net.graph().outputs : std::vector<ValueId>{};
  std::sort(ids.begin(), ids.end());  // As they are made, so that the main one is last.
  for (const std::string& name : named) ids.push_back(net.find(name));
  return ids;
}

NetRunner::NetRunner(Params net, NetOptions options, std::vector<std::string> weights,
                     Backend& device, std::optional<Index> memory_limit)
    : net_(std::move(net)),
      options_(std::move(options)),
      weights_(std::move(weights)),
      device_(device),
      memory_limit_(memory_limit) {
  options_.seals_weights = true;
}

NetRunner::NetRunner(Loan loan, Backend& device)
    : NetRunner(loan.net, loan.options, loan.files, device) {
  loan_ = std::move(loan);
}

bool NetRunner::can_run_copies(int count) const {
  if (compiled_.empty() || device_.is_gpu() || memory_limit_) return false;
  const Model& model = *compiled_.front().model;
  const Graph& graph = model.net().graph();
  return !graph.unbounded && coupling_layer(graph) == nullptr &&
         bytes_of_net(model) <= kMostKeptBytes / 4 &&
         device_.memory_room().free > 4 * kMostKeptBytes * count;
}

NetRunner::Loan NetRunner::lend() {
  Model& model = *compiled_.front().model;
  DeviceOptions device = device_.options();
  device.threads = 1;
  return {net_, options_, weights_, device, model.weights().shared(), shapes_of(model)};
}

void NetRunner::forget_oldest(Index room) {
  constexpr int kMostKept = 16;  // Their graphs take memory too.
  auto kept = compiled_.begin();
  for (; kept != compiled_.end(); ++kept) {
    room -= bytes_of_net(*kept->model);
    if (room < 0 || std::distance(compiled_.begin(), kept) == kMostKept) break;
  }
  compiled_.erase(kept, compiled_.end());
}

// A new size takes over the weights, and so does not read the files again. Photos come in a few
// shapes, for which a small net takes as long to compile as to run. So, with memory to spare, the
// latest are kept.
void NetRunner::compile() {
  auto model = std::make_unique<Model>(device_);
  model->add(net_, options_);
  const bool is_first = !overhead_;
  if (is_first) overhead_ = Overhead::of(*model);
  const MemoryUse use = fit_memory(*model, *overhead_, {memory_limit_});
  if (!compiled_.empty() && shapes_of(*compiled_.front().model) == shapes_of(*model)) {
    model->weights().take_over(std::move(compiled_.front().model->weights()));
    const bool has_room =
        !memory_limit_ && device_.memory_room().free > use.total() + 4 * kMostKeptBytes;
    forget_oldest(has_room ? kMostKeptBytes : 0);
  } else if (loan_ && loan_->shapes == shapes_of(*model)) {
    model->weights().take_over(std::move(std::exchange(loan_, std::nullopt)->weights));
  } else {
    loan_.reset();
    compiled_.clear();
    const LoadReport report = load_weights(*model, weights_);
    require_all_loaded(report, weights_);
    if (is_first) log_report(report);
  }
  // If allocating fails, none of the others may be left without its weights.
  std::list<Compiled> others = std::exchange(compiled_, {});
  model->allocate(0);
  compiled_ = std::move(others);
  compiled_.push_front({options_.input_shapes, std::move(model)});
}

Net& NetRunner::net_for(const std::map<std::string, Shape>& shapes) {
  const auto known = std::ranges::find(compiled_, shapes, &Compiled::input_shapes);
  if (known == compiled_.end()) {
    options_.input_shapes = shapes;
    compile();
  } else if (known != compiled_.begin()) {
    known->model->weights().take_over(std::move(compiled_.front().model->weights()));
    compiled_.splice(compiled_.begin(), compiled_, known);
  }
  return compiled_.front().model->net();
}

Blobs NetRunner::run(const std::map<std::string, Array>& inputs) {
  device_.use_from_this_thread();
  std::map<std::string, Shape> shapes;
  for (const auto& [name, input] : inputs) shapes[name] = input.shape;
  Net& net = net_for(shapes);
  const std::vector<ValueId> wanted = wanted_blobs(net, options_.keep);
  Blobs results(wanted.size());
  for (const Rows& rows : net.turns()) {
    for (const auto& [name, input] : inputs) {
      std::span<const float> values = input.values;
      if (net.turns().size() > 1)
        values =
            values.subspan(rows.first * input.shape.count(1), rows.count * input.shape.count(1));
      net.write(net.graph().inputs.at(name), values);
    }
    net.forward();
    net.check_labels();
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      results[i].first =
          options_.keep.empty() ? net.graph().values[wanted[i]].name : options_.keep[i];
      join(net, wanted[i], net.read(wanted[i]), results[i].second);
    }
  }
  return results;
}

}  // namespace lungo
