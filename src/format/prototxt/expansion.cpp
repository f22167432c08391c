#include "format/prototxt/expansion.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/spelling.hpp"
#include "format/prototxt/blocks.hpp"
#include "format/prototxt/gaps.hpp"
#include "format/prototxt/repeat.hpp"
#include "format/prototxt/rules.hpp"

namespace lungo::prototxt {
namespace {

std::string text_of(const Message& layer, std::string_view name) {
  const Field* field = layer.find(name);
  return field != nullptr ? field->text : "";
}

// Expands one file, or one net inside a solver, which also sees what the solver defines.
class Expander {
 public:
  Expander(const Message& source, Settings& settings, Budget& budget, Expander* solver = nullptr)
      : source_(source),
        settings_(settings),
        budget_(budget),
        variables_(budget, solver != nullptr ? &solver->variables_ : nullptr),
        blocks_(blocks_of(source)) {
    if (solver != nullptr) {
      budget_.spend_values(solver->blocks_.size(), source.at);
      blocks_.insert(solver->blocks_.begin(), solver->blocks_.end());
    }
    variables_.declare(source);
    for (const std::string& name : variables_.names()) {
      if (const Settings::Setting* setting = settings.for_variable(name)) {
        variables_.set(name, setting->fields());
      }
    }
    variables_.settle();
  }

  Message run() {
    Message result{.at = source_.at, .block_names = names_of(blocks_)};
    for (const Field& field : source_.fields) {
      if (field.name == "layer") {
        add_layer(field.as_message(), variables_, {});
      } else if (holds_net(field.name)) {
        result.fields.push_back(
            make_field(field.name, Expander(field.as_message(), settings_, budget_, this).run()));
      } else if (field.name != "var" && field.name != "block") {
        variables_.fill(field, result.fields);
      }
    }
    for (Message& layer : close_gaps(std::move(layers_))) {
      result.fields.push_back(make_field("layer", std::move(layer)));
    }
    return result;
  }

 private:
  void add_layer(const Message& written, Scope& scope, const Rules& inherited) {
    budget_.spend_values(1 + written.fields.size(), written.at);
    Copies copies(written, scope, budget_);
    if (copies.count() == 0) add_gaps(copies.outline(), inherited);
    const std::shared_ptr<const BlockUse> outer = open_use_;
    const auto chain = copies.count() > 1 ? std::make_shared<BlockUse>() : nullptr;
    if (chain) open_use_ = chain;
    for (int index = 0; index < copies.count(); ++index) {
      Message layer = copies.make(index);
      layer.made_by = open_use_;
      if (chain) {
        const std::string name = text_of(layer, "name");
        *chain = {index == 0 ? name : chain->name, name, text_of(layer, "type"), index + 1, outer};
      }
      if (!inherit_rules(layer, inherited, budget_)) continue;
      if (const Message* block = block_for(layer)) {
        add_block(*block, layer, index);
      } else {
        if (++layer_count_ > kMaxLayers) throw too_many_layers(layer.at);
        layers_.push_back({std::move(layer)});
      }
    }
    open_use_ = outer;
  }

  void add_gaps(Message left_out, const Rules& inherited) {
    if (!inherit_rules(left_out, inherited, budget_)) return;
    budget_.spend_values(left_out.fields.size() * left_out.fields.size(), left_out.at);
    for (ExpandedLayer& gap : gaps_of(left_out)) {
      gap.layer.made_by = open_use_;
      layers_.push_back(std::move(gap));
    }
  }

  // Null for an ordinary layer. Whether its type exists is for the graph to say.
  const Message* block_for(const Message& layer) const {
    const Field* type = layer.single("type");
    const std::string name = type != nullptr ? type->as_text() : "";
    if (const auto found = blocks_.find(name); found != blocks_.end()) return found->second;
    if (layer.find("with") == nullptr) return nullptr;
    throw Error(
        type != nullptr ? type->at : layer.at,
        fmt::format("this layer has `with`, but there is no block `{}`", name),
        suggest(name, names_of(blocks_), "import the file that defines it, or remove `with`"));
  }

  void add_block(const Message& block, const Message& use, int index) {
    const Field& type = *use.find("type");
    if (std::find(open_blocks_.begin(), open_blocks_.end(), &block) != open_blocks_.end()) {
      throw Error(type.at, fmt::format("block `{}` uses itself", type.text),
                  "chain copies with `repeat`, and name no block like a layer type that it uses");
    }
    open_blocks_.push_back(&block);
    require_depth(static_cast<int>(open_blocks_.size()), "blocks", type.at);
    budget_.spend_values(kCostOfUse + block.fields.size(), type.at);
    Scope scope(budget_, &variables_);
    const Rules rules = rules_of(use);
    open_use_ = std::make_shared<BlockUse>(
        BlockUse{.name = text_of(use, "name"), .type = type.text, .outer = use.made_by});
    try {
      bind_variables(scope, block, use, index);
      for (const Field* layer : block.all("layer")) add_layer(layer->as_message(), scope, rules);
    } catch (const Error& error) {
      if (error.diagnostics().back().notes.size() >= kMostUsesShown) throw;
      throw error.with_note(fmt::format("block `{}` is used at {}", type.text, use.at.str()));
    }
    open_blocks_.pop_back();
    open_use_ = use.made_by;
  }

  static constexpr std::size_t kCostOfUse = 30;
  static constexpr std::size_t kMostUsesShown = 4;

  const Message& source_;
  Settings& settings_;
  Budget& budget_;
  Scope variables_;
  Blocks blocks_;
  std::vector<const Message*> open_blocks_;
  std::shared_ptr<const BlockUse> open_use_;
  std::vector<ExpandedLayer> layers_;
  std::size_t layer_count_ = 0;
};

}  // namespace

bool uses_additions(const Message& root) {
  return std::any_of(root.fields.begin(), root.fields.end(), [](const Field& field) {
    if (field.name == "import" || field.name == "var" || field.name == "block") return true;
    if (!field.message) return false;
    if (holds_net(field.name)) return uses_additions(*field.message);
    return field.name == "layer" && (field.message->find("repeat") || field.message->find("if") ||
                                     field.message->find("with"));
  });
}

Message expand(const Message& root, Settings& settings) {
  Budget budget(kMaxValuesMade);
  return Expander(root, settings, budget).run();
}

}  // namespace lungo::prototxt
