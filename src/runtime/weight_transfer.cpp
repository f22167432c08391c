#include "runtime/weight_transfer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/log.hpp"
#include "base/text.hpp"
#include "format/batch_norm_forms.hpp"
#include "format/darknet/weights.hpp"

namespace lungo {
namespace {

std::string some_of(std::vector<std::string> names) {
  constexpr std::size_t kMostShown = 12;
  if (names.size() <= kMostShown) return quoted_list(names, "and");
  const std::size_t hidden = names.size() - kMostShown;
  names.resize(kMostShown);
  return fmt::format("{}, and {} more", quoted_list(names, "and"), hidden);
}

void append(std::vector<std::string>& names, const std::vector<std::string>& more) {
  names.insert(names.end(), more.begin(), more.end());
}

std::string shapes_of(const std::vector<Shape>& shapes) {
  std::string text;
  for (const Shape& shape : shapes) text += (text.empty() ? "" : " and ") + shape.str();
  return text;
}

class Matcher {
 public:
  Matcher(const Model& model, OnMismatch on_mismatch) : model_(model), on_mismatch_(on_mismatch) {}

  void add_file(const std::string& path) {
    add(darknet::holds_weights(path) ? darknet::read_weights(path, empty_layers())
                                     : read_weights(path),
        path);
  }

  void add(StoredWeights file, const std::string& path) {
    refuse_quantized_for_float(file, path);
    const BatchNormChanges changes = adapt_batch_norms(file, wanted_layers());
    append(report().folded, changes.folded);
    append(report().converted, changes.converted);

    std::map<std::string, std::vector<StoredLayer*>> by_name;
    for (StoredLayer& layer : file.layers) {
      if (!layer.blobs.empty()) by_name[layer.name].push_back(&layer);
    }
    std::set<const StoredLayer*> used;
    for (int net = 0; net < model_.size(); ++net) {
      std::map<std::string, std::size_t> times_named;
      for (const LayerWeights& layer : model_.net(net).graph().layers) {
        if (layer.weights.empty()) continue;
        const std::vector<StoredLayer*>& namesakes = by_name[layer.name];
        const std::size_t turn = times_named[layer.name]++;
        if (turn < namesakes.size() && used.insert(namesakes[turn]).second) {
          take(*namesakes[turn], layer, path);
        }
      }
    }
    std::vector<std::string> unused;
    for (const StoredLayer& layer : file.layers) {
      if (!layer.blobs.empty() && !used.contains(&layer)) unused.push_back(layer.name);
    }
    append(report().unused, unused);
    if (used.empty() && model_.weights().size() > 0)
      faults_.push_back(matches_nothing(path, unused));
  }

  MatchedWeights finish() {
    if (!faults_.empty()) throw Error(faults_);
    std::set<std::pair<std::string, int>> seen;
    for (int net = 0; net < model_.size(); ++net) {
      std::map<std::string, int> times_named;
      for (const LayerWeights& layer : model_.net(net).graph().layers) {
        if (layer.weights.empty() || !seen.emplace(layer.name, times_named[layer.name]++).second)
          continue;
        const bool whole = std::ranges::all_of(layer.weights, [&](WeightId id) { return has(id); });
        (whole ? report().loaded : report().fresh).push_back(layer.name);
      }
    }
    std::erase_if(report().mismatched, [&](const std::string& name) {
      return std::ranges::count(report().fresh, name) == 0;
    });
    return std::move(matched_);
  }

 private:
  LoadReport& report() { return matched_.report; }
  bool has(WeightId id) const { return matched_.values.contains(id); }

  // The shapes might fit, or the layers would be left fresh.
  void refuse_quantized_for_float(const StoredWeights& file, const std::string& path) const {
    if (std::ranges::count(file.layers, kQuantizedType, &StoredLayer::type) == 0 ||
        std::ranges::count(model_.net().graph().layers, kQuantizedType, &LayerWeights::type) > 0)
      return;
    throw Error(
        fmt::format("`{}` is quantised, and its weights fit only its own net", path),
        "give it by itself, as a model file; to train, use the model that it was made from");
  }

  std::vector<WantedLayer> wanted_layers() const {
    std::vector<WantedLayer> layers;
    for (int net = 0; net < model_.size(); ++net) {
      for (const LayerWeights& layer : model_.net(net).graph().layers) {
        layers.push_back({layer.name, layer.type, layer.weights.size(), layer.epsilon});
      }
    }
    return layers;
  }

  // Darknet's files hold shared weights once.
  std::vector<StoredLayer> empty_layers() const {
    std::vector<StoredLayer> layers;
    std::set<WeightId> listed;
    for (const LayerWeights& layer : model_.net().graph().layers) {
      if (layer.shapes.empty() || !listed.insert(layer.weights[0]).second) continue;
      layers.push_back({layer.name, layer.type, {}});
      for (const Shape& shape : layer.shapes) layers.back().blobs.push_back({shape});
    }
    return layers;
  }

  // An HDF5 file leaves out a blob that an earlier layer shares.
  bool fits(const StoredLayer& from, const LayerWeights& to) const {
    for (std::size_t i = 0; i < to.weights.size(); ++i) {
      const bool is_given = i < from.blobs.size() && !from.blobs[i].values.empty();
      if (!is_given && from.type.empty() && has(to.weights[i])) continue;
      if (i >= from.blobs.size() || !from.blobs[i].fits(to.shapes[i])) return false;
    }
    return from.blobs.size() <= to.weights.size();
  }

  void take(StoredLayer& from, const LayerWeights& to, const std::string& path) {
    if (!fits(from, to)) return mismatch(from, to, path);
    for (std::size_t i = 0; i < from.blobs.size(); ++i) {
      std::vector<float>& values = from.blobs[i].values;
      if (!all_finite(values)) {
        return blame(to, fmt::format("its weights in `{}` are not finite", path),
                     "the run that wrote them had diverged: use an earlier snapshot");
      }
      if (!values.empty() || !has(to.weights[i]))
        matched_.values[to.weights[i]] = std::move(values);
    }
  }

  void mismatch(const StoredLayer& from, const LayerWeights& to, const std::string& path) {
    if (on_mismatch_ == OnMismatch::kLeaveFresh) return report().mismatched.push_back(to.name);
    std::vector<Shape> stored;
    for (const StoredBlob& blob : from.blobs) stored.push_back(blob.shape);
    blame(to,
          fmt::format("its weights have shape {}, but those in `{}` have {}", shapes_of(to.shapes),
                      path, shapes_of(stored)),
          "make the layer and its input match the file, or `train --reinit_mismatched`");
  }

  void blame(const LayerWeights& layer, const std::string& message, const std::string& help) {
    faults_.push_back(blame_layer(Error(message, help), layer.name, layer.where).front());
  }

  Diagnostic matches_nothing(const std::string& path, const std::vector<std::string>& held) const {
    std::vector<std::string> wanted;
    for (const WantedLayer& layer : wanted_layers()) {
      if (layer.blobs > 0 && std::ranges::count(wanted, layer.name) == 0)
        wanted.push_back(layer.name);
    }
    return {fmt::format("`{}` has weights for no layer of the net", path),
            {},
            {held.empty() ? "it holds none at all" : "it holds " + some_of(held),
             "the net has " + some_of(wanted)},
            "use the weights that were trained with this net, or match the layers' names"};
  }

  const Model& model_;
  OnMismatch on_mismatch_;
  MatchedWeights matched_;
  std::vector<Diagnostic> faults_;
};

}  // namespace

MatchedWeights match_weights(const Model& model, const std::vector<std::string>& paths,
                             OnMismatch on_mismatch) {
  Matcher matcher(model, on_mismatch);
  for (const std::string& path : paths) matcher.add_file(path);
  return matcher.finish();
}

MatchedWeights match_weights(const Model& model, StoredWeights weights, const std::string& name) {
  Matcher matcher(model, OnMismatch::kRefuse);
  matcher.add(std::move(weights), name);
  return matcher.finish();
}

void set_weights(Model& model, MatchedWeights matched) {
  for (auto& [id, values] : matched.values) {
    if (model.weights().values() == nullptr) {
      model.weights()[id].given = std::move(values);
    } else {
      model.device().write(values, model.weights().value(id).data);
    }
  }
}

LoadReport load_weights(Model& model, const std::vector<std::string>& paths) {
  MatchedWeights matched = match_weights(model, paths);
  LoadReport report = matched.report;
  set_weights(model, std::move(matched));
  return report;
}

void log_report(const LoadReport& report) {
  const auto log_names = [](const char* what, const std::vector<std::string>& names) {
    if (!names.empty()) log_info(fmt::format("{}: {}", what, visible(some_of(names))));
  };
  log_info(fmt::format("Loaded the weights of {}", counted(std::ssize(report.loaded), "layer")));
  log_names("With the file's BatchNorm folded in", report.folded);
  log_names("Converted between BatchNorm's three blobs and five", report.converted);
  log_names("Left fresh", report.fresh);
  log_names("Fresh because the file's shapes differ", report.mismatched);
  // With nothing left fresh, these are such as a head that only trains.
  log_names(report.fresh.empty() ? "Not needed by this net" : "In the file but unused",
            report.unused);
}

void require_all_loaded(const LoadReport& report, const std::vector<std::string>& paths) {
  if (report.fresh.empty()) return;
  const Error error(
      fmt::format("{} has no weights for {}", quoted_list(paths, "and"), some_of(report.fresh)),
      "use the weights that were trained with this net, or match the layers' names");
  if (report.unused.empty()) throw Error(error);
  throw error.with_note("it has unused weights for " + some_of(report.unused));
}

StoredBlob refer_to(Device& device, const Tensor& tensor) {
  return {.shape = tensor.shape, .fetch = [&device, tensor](Index first, std::span<float> to) {
            tensor ? device.read(tensor.data + first, to) : void(std::ranges::fill(to, 0.0F));
          }};
}

StoredWeights refer_to_weights(const Model& model, int net) {
  const Graph& graph = model.net(net).graph();
  StoredWeights stored{.net_name = graph.name, .by_lungo = true};
  for (const LayerWeights& layer : graph.layers) {
    stored.layers.push_back({layer.name, layer.type, {}});
    for (std::size_t i = 0; i < layer.weights.size(); ++i) {
      stored.layers.back().blobs.push_back(refer_to(
          model.device(), {model.weights().value(layer.weights[i]).data, layer.shapes[i]}));
    }
  }
  return stored;
}

void add_wiring(StoredWeights& weights, const std::vector<Params>& layers) {
  LUNGO_CHECK(layers.size() == weights.layers.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    StoredLayer& stored = weights.layers[i];
    stored.bottoms = layers[i].list<std::string>("bottom");
    stored.tops = layers[i].list<std::string>("top");
    const Params norm = layers[i].child("batch_norm_param");
    if (norm.has("eps")) stored.epsilon = norm.get<float>("eps");
    stored.transposed = layers[i].child("inner_product_param").get<bool>("transpose");
  }
}

StoredWeights collect_weights(const Model& model) {
  StoredWeights stored = refer_to_weights(model);
  for (StoredLayer& layer : stored.layers) {
    for (StoredBlob& blob : layer.blobs) {
      blob.values.resize(blob.shape.count());
      std::exchange(blob.fetch, nullptr)(0, blob.values);
    }
  }
  return stored;
}

}  // namespace lungo
