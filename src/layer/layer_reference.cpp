#include "layer/layer_reference.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/spelling.hpp"
#include "format/absent_layers.hpp"
#include "format/prototxt/schema.hpp"
#include "layer/registry.hpp"

namespace lungo {
namespace {

constexpr const char* kPreface = R"(# Layers

`lungo layers` writes this page from the registry and the schema, and `lungo layers TYPE` one entry,
also for a plugin's layer. [from-caffe.md](from-caffe.md) lists where a layer differs from Caffe's.

`engine` is accepted and ignored. A blob has at most 8 axes and 2^48 values. A filler's `type` is
`constant`, `uniform`, `gaussian`, `positive_unitball`, `xavier`, `msra` or `bilinear`.
)";

std::string count_of(const Arity& arity, const char* noun) {
  if (arity.most == Arity::kAny) return fmt::format("{} or more {}s", arity.least, noun);
  if (arity.most != arity.least) return fmt::format("{} to {} {}s", arity.least, arity.most, noun);
  return fmt::format("{} {}{}", arity.least == 0 ? "no" : std::to_string(arity.least), noun,
                     arity.least == 1 ? "" : "s");
}

std::string table_of(const std::vector<prototxt::FieldSummary>& fields) {
  std::string text = "| Field | Takes | Default |\n| --- | --- | --- |\n";
  for (const prototxt::FieldSummary& field : fields) {
    text += fmt::format("| `{}` | {} | {} |\n", field.name, field.takes, field.usual);
  }
  return text;
}

// The page gives each block of options once, and later layers refer to it.
std::string entry_of(const LayerType& type, std::map<std::string, std::string>& shown_under) {
  std::string text = fmt::format("## {}\n\n{}{}It has {} and {}.\n", type.name, type.summary,
                                 type.summary.empty() ? "" : " ", count_of(type.inputs, "bottom"),
                                 count_of(type.outputs, "top"));
  for (const std::string& option : type.options) {
    const auto [first, is_new] = shown_under.emplace(option, type.name);
    text += is_new ? fmt::format("\n`{}`:\n\n{}", option,
                                 table_of(prototxt::summarize_fields({option})))
                   : fmt::format("\n`{}` is as for {}.\n", option, first->second);
  }
  return text;
}

}  // namespace

std::string layer_reference(const std::vector<std::string>& types) {
  std::vector<std::string> known;
  for (const auto& entry : layer_registry()) known.push_back(entry.first);
  std::string text = types.empty() ? kPreface : "";
  if (types.empty())
    text += fmt::format(
        "\n{}", table_of(prototxt::summarize_fields({"convolution_param", "weight_filler"})));

  std::map<std::string, std::string> shown_under;
  for (const std::string& name : types.empty() ? known : types) {
    const auto found = layer_registry().find(name);
    if (found == layer_registry().end()) {
      if (const auto fault = absence_of(name, {})) throw Error({*fault});
      throw Error(fmt::format("there is no layer type `{}`", name),
                  suggest(name, known, "`lungo layers` lists them"));
    }
    if (!text.empty()) text += '\n';
    text += entry_of(found->second.type, shown_under);
  }
  return text;
}

}  // namespace lungo
