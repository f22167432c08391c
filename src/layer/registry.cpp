#include "layer/registry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "format/plugins.hpp"
#include "format/prototxt/schema.hpp"

namespace lungo {
namespace {

std::map<std::string, RegisteredLayer>& table() {
  static std::map<std::string, RegisteredLayer> layers;
  return layers;
}

void add(const LayerType& type, std::unique_ptr<Layer> (*create)(const LayerSpec&)) {
  if (const auto taken = table().find(type.name); taken != table().end()) {
    const std::string& owner = taken->second.plugin;
    throw Error(
        fmt::format("layer type `{}` is {}", type.name,
                    owner.empty() ? "built into Lungo" : fmt::format("in `{}` already", owner)),
        "give the layer another name, or load only one of the two");
  }
  if (type.role >= LayerRole::kVocEvaluator && !loading_plugin().empty())
    throw Error(fmt::format("layer type `{}` has a role for built-in layers", type.name),
                "leave out `role`");
  if (!type.schema.empty()) {
    if (type.options.empty()) {
      throw Error(fmt::format("layer type `{}` has a schema, but no field for it", type.name),
                  "name the field in `options`, as in {\"my_param\"}");
    }
    const prototxt::LayerOptions options{type.name, type.options[0], type.schema, type.wire_number};
    loading_plugin().empty() ? prototxt::add_layer_options(options)
                             : prototxt::add_plugin_options(options);
  }
  table().emplace(type.name, RegisteredLayer{type, create, loading_plugin()});
}

}  // namespace

// Another version's LayerType may be laid out differently, so it is not touched.
void detail::register_layer(const char* version, const LayerType& type,
                            std::unique_ptr<Layer> (*create)(const LayerSpec&)) {
  if (std::strcmp(version, LUNGO_VERSION) != 0) {
    return refuse_plugin({.message = fmt::format("it was built for Lungo {}, and this is {}",
                                                 version, LUNGO_VERSION),
                          .help = "build it again; its source needs no change"});
  }
  try {
    add(type, create);
  } catch (const Error& error) {
    refuse_plugin(error.diagnostics().front());
  }
}

verify::LayerCase& verify::Cases::add(std::string_view name, std::string_view options,
                                      const std::vector<Draw>& inputs, int tops, Phase phase) {
  const bool wraps = !options.empty() && !type.options.empty();
  return all.emplace_back(
      LayerCase{fmt::format("{}/{}", type.name, name),
                wraps ? fmt::format("{} {{ {} }}", type.options[0], options) : std::string(options),
                inputs, tops, phase});
}

verify::LayerCase& verify::Cases::add_layer(std::string_view name, std::string_view fields,
                                            const std::vector<Draw>& inputs, int tops) {
  add(name, "", inputs, tops).options = fields;
  return all.back();
}

std::vector<verify::LayerCase> layer_cases() {
  std::vector<verify::LayerCase> all;
  for (const auto& entry : table()) {
    verify::Cases cases{entry.second.type, all};
    if (cases.type.cases != nullptr) cases.type.cases(cases);
  }
  std::ranges::sort(all, {}, &verify::LayerCase::name);
  return all;
}

LayerRole role_of(const std::string& type) {
  const auto found = layer_registry().find(type);
  return found == layer_registry().end() ? LayerRole::kOther : found->second.type.role;
}

LayerRole role_of(const Params& layer) {
  return role_of(layer.get<std::string>("type"));
}

bool reads_images(const std::string& type) {
  const auto found = table().find(type);
  return found != table().end() && found->second.type.inputs.most == 0 &&
         std::ranges::count(found->second.type.options, "transform_param") > 0;
}

const std::map<std::string, RegisteredLayer>& layer_registry() {
  return table();
}

}  // namespace lungo
