#include "graph/builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "data/feeds/annotated_feed.hpp"
#include "data/feeds/source_layer.hpp"
#include "format/absent_layers.hpp"
#include "format/plugins.hpp"
#include "format/prototxt.hpp"
#include "graph/channel_fault.hpp"
#include "graph/head_widths.hpp"
#include "graph/weight_binder.hpp"
#include "layer/registry.hpp"

namespace lungo {
namespace {

constexpr std::size_t kMostFaults = 20;

template <typename Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

void check_arity(const Params& layer, const char* field, const Arity& arity) {
  const int given = layer.size(field);
  if (given >= arity.least && given <= arity.most) return;
  std::string wanted = counted(arity.least, field);
  if (arity.most == Arity::kAny) {
    wanted = "at least " + wanted;
  } else if (arity.most != arity.least) {
    wanted = fmt::format("{} to {}", arity.least, counted(arity.most, field));
  }
  throw Error(given > arity.most ? layer.where(field, arity.most) : layer.where(),
              fmt::format("{} takes {}, and this one has {}", layer.get<std::string>("type"),
                          wanted, given),
              fmt::format("{} a `{}`", given > arity.most ? "remove" : "add", field));
}

void check_one_each(const Params& layer, const char* field, const char* per, int count) {
  if (!layer.has(field) || layer.size(field) == count) return;
  throw Error(layer.where(field),
              fmt::format("it has {} but {} of `{}`", counted(count, per),
                          counted(layer.size(field), "value"), field),
              fmt::format("give one for each {}, or none", per));
}

// The passes rely on these.
void check_offers(const Declaration& d) {
  const auto require = [](bool holds, const char* need) {
    if (!holds) throw Error(fmt::format("its `declare` sets {}", need), "correct the plugin");
  };
  const bool has_one_top = !d.inputs.empty() && d.outputs.size() == 1;
  const Epilogue own = d.as_epilogue.value_or(Epilogue());
  const int weights = (own.frozen_epsilon ? 3 : 0) + (own.scales ? 1 : 0) + (own.shifts ? 1 : 0);
  require(has_one_top || !(d.formula || d.as_epilogue || d.normalizes || d.reads_sums ||
                           d.takes_epilogue_from != Epilogue::Stage::kNone),
          "a part in a fusion, which needs a bottom and one top");
  require(!(d.formula || d.as_epilogue) || std::ssize(d.weights) == weights,
          "`formula` or `as_epilogue`, and other weights than that says");
  require(!d.as_epilogue || d.inputs.size() == (own.adds ? 2U : 1U),
          "`as_epilogue`, and has other bottoms than that says");
  require(!d.weights.empty() || !(d.filter_axis || d.packs_filters), "filters, but no weight");
  require(!(d.inputs.empty() || d.outputs.empty()) || (d.types == Declaration::Types::kFloat32 &&
                                                       !d.view && d.layouts != Layouts::kToPlanar),
          "`types`, `view` or `kToPlanar`, which need a bottom and a top");
}

// Caffe passes over them in silence, and the cause is often a wrong `type`.
void warn_of_unread_options(const Params& layer, const LayerType& type) {
  for (const std::string& field : given_fields(layer)) {
    if (!field.ends_with("_param") || std::ranges::count(type.options, field) > 0) continue;
    log_warning_once({fmt::format("layer `{}`: {} does not read `{}`",
                                  layer.get<std::string>("name"), type.name, field),
                      layer.where(field),
                      {},
                      "remove it, or check the layer's `type`"});
  }
}

// Takes the place of a layer that reads images, when the caller brings those.
class GivenImages : public Layer {
 public:
  explicit GivenImages(std::size_t tops) : tops_(tops) {}
  void declare(Declaration& d) const override {
    d.outputs.resize(tops_, {.set_by_caller = true});
    d.samples_apart = true;
  }
  void forward(const Context& /*context*/) const override {}

 private:
  std::size_t tops_;
};

class Builder {
 public:
  Builder(Params net, NetOptions options, Weights& weights)
      : net_(std::move(net)), options_(std::move(options)), binder_(weights, options_.backward) {}

  Graph build() {
    graph_.name = net_.get<std::string>("name");
    graph_.force_backward = net_.get<bool>("force_backward");
    graph_.interactive = graph_.unbounded = options_.interactive;
    std::vector<Params> included;
    for (const Params& layer : net_.children("layer")) {
      try {
        if (options_.state.includes(layer)) add(included.emplace_back(layer));
      } catch (const Error& error) {
        for (const Diagnostic& fault :
             blame_layer(error, layer.get<std::string>("name"), layer.where())) {
          faults_.emplace_back(layer.get<std::string>("name"), fault);
        }
        spoil_tops(layer);
      }
      if (faults_.size() >= kMostFaults) break;
    }
    throw_any_faults(included);
    if (graph_.nodes.empty()) {
      throw Error(net_.where(), fmt::format("the net has no layer in the {} phase", phase_name()),
                  "add a `layer { }`, or check the `include` rules");
    }
    mark_kept_values();
    return std::move(graph_);
  }

 private:
  const char* phase_name() const {
    return options_.state.phase == Phase::kTrain ? "TRAIN" : "TEST";
  }

  void throw_any_faults(const std::vector<Params>& layers) const {
    std::set<std::string> failed;
    for (const auto& [layer, fault] : faults_) failed.insert(layer);
    const HeadFaults heads = check_head_widths(layers, graph_, failed);
    std::vector<Diagnostic> all;
    for (const auto& [layer, fault] : faults_) {
      if (!heads.explained.contains(layer)) all.push_back(fault);
    }
    all.insert(all.end(), heads.faults.begin(), heads.faults.end());
    if (!all.empty()) throw Error(all);
  }

  // What reads the top of a faulty or omitted layer has no fault of its own to report.
  void spoil_tops(const Params& layer) {
    for (const std::string& top : layer.list<std::string>("top")) spoilt_.insert(top);
  }

  bool is_replaced_by_input(const Params& layer) const {
    return reads_images(layer.get<std::string>("type")) && layer.has("top") &&
           options_.input_shapes.contains(layer.list<std::string>("top")[0]);
  }

  // Of a layer that is replaced, only those that the caller brings.
  std::vector<std::string> tops_of(const Params& layer) const {
    std::vector<std::string> tops = layer.list<std::string>("top");
    if (is_replaced_by_input(layer))
      std::erase_if(tops,
                    [&](const std::string& top) { return !options_.input_shapes.contains(top); });
    return tops;
  }

  void add(const Params& layer) {
    if (options_.state.phase == Phase::kTest && role_of(layer) == LayerRole::kObjectDatabase &&
        !is_replaced_by_input(layer))
      options_.input_shapes.merge(inputs_for_want_of_data(layer));
    // Beside given images, a second such layer holds their labels.
    if (replaced_images_ && reads_images(layer.get<std::string>("type"))) return spoil_tops(layer);
    replaced_images_ |= is_replaced_by_input(layer);
    Node node{layer.get<std::string>("name"), layer.get<std::string>("type"), layer.where()};
    node.identity = identify(node.name, times_named_[node.name]++);
    node.layer = is_replaced_by_input(layer) ? std::make_unique<GivenImages>(tops_of(layer).size())
                                             : create(layer);
    node.tuning.workers = options_.normalizing_workers;
    node.propagate_down = layer.list<bool>("propagate_down");
    if (!connect_inputs(node, layer)) return omit(layer);
    declare(node);
    if (options_.one_epoch && node.declaration.source != nullptr) {
      node.layer = node.declaration.source->for_one_epoch();
      declare(node);
    }
    graph_.unbounded |= node.declaration.find_shapes != nullptr;
    binder_.bind(node, layer);
    connect_outputs(node, layer);
    node.wants_input_gradient.resize(node.inputs.size());
    node.wants_weight_gradient.resize(node.weights.size());
    graph_.layers.push_back({node.name, node.type, node.where, node.weights});
    graph_.layers.back().epsilon = layer.child("batch_norm_param").get<float>("eps");
    graph_.layers.back().has_filters = node.declaration.filter_axis == 0;
    graph_.layers.back().is_frozen_norm =
        node.declaration.as_epilogue.value_or(Epilogue()).frozen_epsilon.has_value();
    for (const auto& weight : node.declaration.weights)
      graph_.layers.back().shapes.push_back(weight.shape);
    graph_.nodes.push_back(std::move(node));
  }

  std::unique_ptr<Layer> create(const Params& layer) const {
    const auto type = layer.get<std::string>("type");
    const auto found = layer_registry().find(type);
    if (found == layer_registry().end()) {
      if (const auto fault = absence_of(type, layer.where("type"))) throw Error({*fault});
      std::vector<std::string> known = keys_of(layer_registry());
      for (const std::string& block : block_names(net_)) known.push_back(block);
      throw Error(
          layer.where("type"),
          type.empty() ? "it has no `type`" : fmt::format("there is no layer type `{}`", type),
          suggest(type, known, "docs/layers.md lists the types, and `--plugin` adds more"))
          .with_note(loaded_plugins().empty()
                         ? "no plugin is loaded"
                         : "the plugins are " + quoted_list(loaded_plugins(), "and"));
    }
    const RegisteredLayer& registered = found->second;
    check_arity(layer, "bottom", registered.type.inputs);
    check_arity(layer, "top", registered.type.outputs);
    warn_of_unread_options(layer, registered.type);
    check_one_each(layer, "propagate_down", "bottom", layer.size("bottom"));

    return registered.create({layer, layer.has("phase") ? phase_in(layer) : options_.state.phase,
                              layer.size("bottom"), layer.size("top")});
  }

  // What a scorer would have read is a result, even if other layers read it too.
  void omit(const Params& layer) {
    spoil_tops(layer);
    if (role_of(layer) != LayerRole::kVocEvaluator && role_of(layer) != LayerRole::kCocoEvaluator)
      return;
    for (const std::string& bottom : layer.list<std::string>("bottom")) {
      if (graph_.blobs.contains(bottom)) scored_.insert(bottom);
    }
  }

  bool connect_inputs(Node& node, const Params& layer) {
    for (const std::string& bottom : layer.list<std::string>("bottom")) {
      if (spoilt_.contains(bottom)) return false;
      const auto found = graph_.blobs.find(bottom);
      if (found == graph_.blobs.end()) {
        spoilt_.insert(bottom);
        throw Error(layer.where("bottom", static_cast<int>(node.inputs.size())),
                    fmt::format("no earlier layer makes its bottom `{}`", bottom),
                    advice_for_unknown(bottom));
      }
      node.inputs.push_back(found->second);
    }
    for (const std::string& bottom : layer.list<std::string>("bottom")) unread_.erase(bottom);
    return true;
  }

  std::string advice_for_unknown(const std::string& bottom) const {
    for (const Params& other : net_.children("layer")) {
      const std::vector<std::string> tops = other.list<std::string>("top");
      const std::vector<std::string> bottoms = other.list<std::string>("bottom");
      if (std::ranges::count(tops, bottom) == 0 || std::ranges::count(bottoms, bottom) > 0)
        continue;
      return fmt::format("layer `{}` at line {} makes it, but {}", other.get<std::string>("name"),
                         other.where().line,
                         options_.state.includes(other)
                             ? "comes later: move it up"
                             : fmt::format("its rules leave it out of this {} net", phase_name()));
    }
    return suggest(bottom, keys_of(graph_.blobs), "name the `top` of an earlier layer");
  }

  void declare(Node& node) const {
    try {
      redeclare(node, graph_);
      check_offers(node.declaration);
    } catch (const ChannelFault& fault) {
      throw fault.traced(graph_, node);
    } catch (Error& error) {
      for (const ValueId input : node.inputs) {
        const Value& value = graph_.values[input];
        const bool same_file = value.where.file == node.where.file;
        error = error.with_note(
            fmt::format("`{}` has shape {} ({})", value.name, value.shape.str(),
                        same_file ? fmt::format("line {}", value.where.line) : value.where.str()));
      }
      throw;
    }
  }

  void connect_outputs(Node& node, const Params& layer) {
    const std::vector<std::string> tops = tops_of(layer);
    const std::vector<Declaration::Output>& declared = node.declaration.outputs;
    if (declared.size() < tops.size()) {
      throw Error(fmt::format("it has {}, but its type declares {}",
                              counted(std::ssize(tops), "top"), declared.size()),
                  "remove a `top`; in a plugin, call `output` once for each in `declare`");
    }
    for (const std::string& top : layer.list<std::string>("top")) {
      if (std::ranges::count(tops, top) == 0) spoilt_.insert(top);
    }
    check_one_each(layer, "loss_weight", "top", static_cast<int>(declared.size()));
    const std::vector<float> loss_weights = layer.list<float>("loss_weight");
    const bool inputs_vary = std::ranges::any_of(
        node.inputs, [&](ValueId input) { return graph_.values[input].depends_on_data; });

    for (int i = 0; i < std::ssize(declared); ++i) {
      Value value{i < std::ssize(tops) ? tops[i] : "", declared[i].shape, layer.where("top", i)};
      if (declared[i].set_by_caller && options_.input_shapes.contains(value.name)) {
        value.shape = options_.input_shapes.at(value.name);
      }
      value.depends_on_data = declared[i].depends_on_data || inputs_vary ||
                              (declared[i].set_by_caller && options_.interactive);
      if (i == 0 && node.declaration.is_loss) value.loss_weight = 1;
      if (!loss_weights.empty()) value.loss_weight = loss_weights[i];

      const auto id = static_cast<ValueId>(graph_.values.size());
      if (i < std::ssize(tops)) name_value(node, value, id);
      if (declared[i].set_by_caller) graph_.inputs[value.name] = id;
      node.outputs.push_back(id);
      graph_.values.push_back(std::move(value));
    }
  }

  void name_value(const Node& node, const Value& value, ValueId id) {
    const auto earlier = graph_.blobs.find(value.name);
    if (earlier != graph_.blobs.end() && std::ranges::count(node.inputs, earlier->second) == 0) {
      throw Error(value.where,
                  fmt::format("its top `{}` is made already, at {}", value.name,
                              graph_.values[earlier->second].where.str()),
                  "rename one of them, or give the two layers different `include` rules");
    }
    graph_.blobs[value.name] = id;
    unread_.insert(value.name);
  }

  void mark_kept_values() {
    unread_.merge(scored_);
    for (const std::string& name : unread_) graph_.outputs.push_back(graph_.blobs[name]);
    for (Value& value : graph_.values)
      value.kept = options_.keep_all || options_.interactive || value.loss_weight != 0;
    for (const ValueId output : graph_.outputs) graph_.values[output].kept = true;
    for (const auto& input : graph_.inputs) graph_.values[input.second].kept = true;
    for (const std::string& name : options_.keep) {
      const auto found = graph_.blobs.find(name);
      if (found == graph_.blobs.end()) {
        throw Error(net_.where(), fmt::format("the net has no blob `{}`", name),
                    suggest(name, keys_of(graph_.blobs), "`lungo check` lists its blobs"));
      }
      graph_.values[found->second].kept = true;
    }
  }

  Params net_;
  NetOptions options_;
  WeightBinder binder_;
  Graph graph_;
  std::map<std::string, int> times_named_;
  std::set<std::string> unread_;
  std::set<std::string> scored_;
  std::set<std::string> spoilt_;
  bool replaced_images_ = false;
  std::vector<std::pair<std::string, Diagnostic>> faults_;  // With their layers' names.
};

}  // namespace

Graph build_graph(const Params& net, const NetOptions& options, Weights& weights) {
  return Builder(net, options, weights).build();
}

}  // namespace lungo
