#include "format/prototxt/gaps.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "format/prototxt.hpp"
#include "format/prototxt/rules.hpp"

namespace lungo::prototxt {
namespace {

// Positions in the list of layers.
struct Uses {
  int last_read = -1;
  int last_write = -1;
  int makers = 0;               // Layers that write it, other than in place.
  std::set<std::size_t> rules;  // Of those that are no gaps.
};

// Equal for layers with the same rules, and 0 for those with none.
std::size_t hash_of_rules(const Message& layer) {
  const Rules rules = rules_of(layer);
  const auto message = std::make_shared<Message>(Message{.fields = rules});
  return rules.empty() ? 0 : std::hash<std::string>()(to_prototxt(Params(message)));
}

std::unordered_map<std::string, Uses> uses_of(const std::vector<ExpandedLayer>& layers) {
  std::unordered_map<std::string, Uses> uses;
  for (int position = 0; position < std::ssize(layers); ++position) {
    const Message& layer = layers[position].layer;
    const std::size_t rules = hash_of_rules(layer);
    for (const Field* bottom : layer.all("bottom")) uses[bottom->text].last_read = position;
    for (const Field* top : layer.all("top")) {
      Uses& blob = uses[top->text];
      blob.last_write = position;
      if (blob.last_read == position) continue;
      ++blob.makers;
      if (!layers[position].is_gap) blob.rules.insert(rules);
    }
  }
  return uses;
}

bool can_share_name(const Uses& bottom, const Uses& top, int position) {
  const bool bottom_is_done = std::max(bottom.last_read, bottom.last_write) <= position;
  const bool neither_changes = std::max(bottom.last_write, top.last_write) <= position;
  return top.makers == 1 && (bottom_is_done || neither_changes);
}

}  // namespace

std::vector<ExpandedLayer> gaps_of(const Message& layer) {
  const std::vector<const Field*> bottoms = layer.all("bottom");
  const std::vector<const Field*> tops = layer.all("top");
  std::vector<ExpandedLayer> gaps;
  for (std::size_t i = 0; i < std::min(bottoms.size(), tops.size()); ++i) {
    if (bottoms[i]->as_text() == tops[i]->as_text()) continue;
    // A Concat of one bottom copies it, in Caffe too.
    Message gap{.at = layer.at, .fields = rules_of(layer)};
    gap.fields.insert(
        gap.fields.end(),
        {make_field("name", Kind::kString, tops[i]->text + "/copy", layer.at),
         make_field("type", Kind::kString, "Concat", layer.at), *bottoms[i], *tops[i]});
    gaps.push_back({std::move(gap), true});
  }
  return gaps;
}

std::vector<Message> close_gaps(std::vector<ExpandedLayer> layers) {
  std::unordered_map<std::string, Uses> uses = uses_of(layers);
  std::unordered_map<std::string, std::string> renamed;
  std::vector<Message> result;
  for (int position = 0; position < std::ssize(layers); ++position) {
    Message& layer = layers[position].layer;
    for (Field& field : layer.fields) {
      if (field.name != "bottom" && field.name != "top") continue;
      if (const auto found = renamed.find(field.text); found != renamed.end()) {
        field.text = found->second;
      }
    }
    if (layers[position].is_gap) {
      const std::string& from = layer.find("bottom")->text;
      const std::string& to = layer.find("top")->text;
      Uses& bottom = uses[from];
      Uses& top = uses[to];
      if (top.last_read < position || top.rules.contains(0)) continue;
      if (!top.rules.insert(hash_of_rules(layer)).second) continue;
      if (can_share_name(bottom, top, position)) {
        renamed[to] = from;
        bottom.last_read = std::max(bottom.last_read, top.last_read);
        bottom.last_write = std::max(bottom.last_write, top.last_write);
        continue;
      }
    }
    result.push_back(std::move(layer));
  }
  return result;
}

}  // namespace lungo::prototxt
