#include "graph/weight_binder.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace lungo {
namespace {

std::vector<float> given_values(const Params& layer, int index, const Shape& shape) {
  if (index >= layer.size("blobs")) return {};
  std::vector<float> values = layer.children("blobs")[index].list<float>("data");
  if (std::ssize(values) != shape.count()) {
    throw Error(layer.where("blobs", index),
                fmt::format("this blob has {} values, and shape {} needs {}", values.size(),
                            shape.str(), shape.count()),
                "give that many `data` values, or remove `blobs`");
  }
  return values;
}

// Whichever layer gives a multiplier gives it for all that share the weight.
void merge_multiplier(const char* field, Params& owner, const Params& spec, float& value) {
  if (!spec.has(field)) return;
  if (owner.has(field) && owner.get<float>(field) != spec.get<float>(field)) {
    throw Error(spec.where(field),
                fmt::format("shared weight `{}` has `{}` {} here and {} at line {}",
                            spec.get<std::string>("name"), field, spec.get<float>(field),
                            owner.get<float>(field), owner.where(field).line),
                "make them equal, or give only one");
  }
  if (!owner.has(field)) owner = spec;
  value = spec.get<float>(field);
}

}  // namespace

void WeightBinder::bind(Node& node, const Params& layer) {
  const std::vector<Params> specs = layer.children("param");
  const auto count = static_cast<int>(node.declaration.weights.size());
  if (std::ssize(specs) > count) {
    throw Error(layer.where("param", count),
                fmt::format("it has {}, but {}", counted(std::ssize(specs), "`param` block"),
                            counted(count, "weight blob")),
                "remove this `param`, or check `bias_term`");
  }
  if (count > 0) layer_key_ = Random(identify(node.name, times_named_[node.name]++));
  for (int index = 0; index < count; ++index) {
    const Params* spec = index < std::ssize(specs) ? &specs[index] : nullptr;
    const std::string name = spec != nullptr ? spec->get<std::string>("name") : "";
    if (const auto owner = named_.find(name); owner != named_.end()) {
      node.weights.push_back(share(owner->second, node.declaration.weights[index].shape, *spec));
      weights_.also_known_as(layer_key_.bits(index), node.weights.back());
    } else {
      node.weights.push_back(own(node, layer, index, spec));
      if (!name.empty()) named_.emplace(name, Named{node.weights.back(), *spec, *spec});
    }
    Weight& weight = weights_[node.weights.back()];
    if (trains_) weight.trained = weight.lr_mult != 0 && !weight.declared.is_statistic;
  }
}

WeightId WeightBinder::own(const Node& node, const Params& layer, int index, const Params* spec) {
  const Declaration::Weight& declared = node.declaration.weights[index];
  if (const std::optional<WeightId> earlier = weights_.find(layer_key_.bits(index))) {
    const Weight& weight = weights_[*earlier];
    if (weight.shape() != declared.shape) {
      throw Error(fmt::format("its weights have shape {} in this net and {} in the net that it "
                              "shares them with",
                              declared.shape.str(), weight.shape().str()),
                  "give both nets data of one size, or give this layer another name")
          .with_note(fmt::format("the other layer is at {}", weight.where.str()));
    }
    return *earlier;
  }
  declared.filler.check(declared.shape);
  Weight weight{declared, given_values(layer, index, declared.shape), node.name, node.where,
                layer_key_.bits(index)};
  if (declared.first_values && weight.given.empty()) weight.given = declared.first_values();
  if (spec != nullptr) {
    weight.lr_mult = spec->get<float>("lr_mult");
    weight.decay_mult = spec->get<float>("decay_mult");
  }
  return weights_.add(std::move(weight));
}

WeightId WeightBinder::share(Named& owner, const Shape& shape, const Params& spec) {
  Weight& weight = weights_[owner.id];
  const bool permissive = spec.get<std::string>("share_mode") == "PERMISSIVE";
  if (permissive ? shape.count() != weight.shape().count() : shape != weight.shape()) {
    throw Error(
        spec.where("name"),
        fmt::format("shared weight `{}` has shape {} here and {} in layer `{}`",
                    spec.get<std::string>("name"), shape.str(), weight.shape().str(), weight.layer),
        shape.count() == weight.shape().count() ? "add `share_mode: PERMISSIVE`"
                                                : "make the layers alike, or rename one");
  }
  if (trains_) {
    merge_multiplier("lr_mult", owner.lr_spec, spec, weight.lr_mult);
    merge_multiplier("decay_mult", owner.decay_spec, spec, weight.decay_mult);
  }
  return owner.id;
}

}  // namespace lungo
