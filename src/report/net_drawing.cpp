#include "report/net_drawing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "format/prototxt/block_use.hpp"
#include "graph/builder.hpp"

namespace lungo::report {
namespace {

using prototxt::BlockUse;
using Uses = std::vector<const BlockUse*>;

constexpr int kMostNamedArrows = 4;  // Into one box. More names would tangle them.

// In a label, Graphviz reads both backslashes and HTML's entities.
std::string label_of(const std::vector<std::string>& lines) {
  std::string label;
  for (const std::string& line : lines) {
    if (&line != lines.data()) label += "\\n";
    for (const char letter : visible(line)) {
      if (letter == '"' || letter == '\\') label += '\\';
      label += letter;
      if (letter == '&') label += "amp;";
    }
  }
  return '"' + label + '"';
}

std::vector<std::string> heading_of(const BlockUse& use) {
  if (use.copies == 1) return {use.name, use.type};
  return {fmt::format("{} … {}", use.name, use.last_name),
          fmt::format("{} × {}", use.copies, use.type)};
}

// One layer, or all those of a use that is collapsed. They always follow each other.
struct Part {
  Uses frames;
  const BlockUse* collapsed = nullptr;
  std::vector<const Node*> nodes;
};

std::vector<Part> parts_of(const Graph& graph, const Params& net, const NetState& state,
                           std::size_t open_levels) {
  std::vector<Part> parts;
  auto node = graph.nodes.begin();
  for (const Params& layer : net.children("layer")) {
    // A layer that needs labels has no node in a net that has none.
    if (node == graph.nodes.end() || !state.includes(layer) ||
        layer.get<std::string>("name") != node->name)
      continue;
    Uses uses = prototxt::uses_around(layer);
    const BlockUse* collapsed = uses.size() > open_levels ? uses[open_levels] : nullptr;
    uses.resize(std::min(uses.size(), open_levels));
    if (collapsed == nullptr || parts.empty() || parts.back().collapsed != collapsed)
      parts.push_back({std::move(uses), collapsed});
    parts.back().nodes.push_back(&*node++);
  }
  return parts;
}

class Drawing {
 public:
  Drawing(const Graph& graph, std::vector<Part> parts)
      : graph_(graph), parts_(std::move(parts)), results_(parts_.size()) {
    std::vector<std::size_t> maker(graph.values.size());
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      for (const Node* node : parts_[part].nodes) {
        for (const ValueId id : node->inputs) {
          if (maker[id] == part) continue;
          edges_[{maker[id], part}].insert(id);
          results_[maker[id]].insert(id);
        }
        for (const ValueId id : node->outputs) maker[id] = part;
      }
    }
    for (const ValueId id : graph.outputs) results_[maker[id]].insert(id);
  }

  std::string text() const {
    std::string text = fmt::format(
        "digraph net {{\n"
        "graph [label={} labelloc=t fontname=Helvetica fontsize=16 ranksep=0.35];\n"
        "node [shape=box style=\"rounded,filled\" fontname=Helvetica fontsize=11 "
        "color=\"#7b8594\" margin=\"0.15,0.07\"];\n"
        "edge [fontname=Helvetica fontsize=9 color=\"#7b8594\" arrowsize=0.7];\n",
        label_of({graph_.name}));
    Uses open;
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      text += change_frames(open, parts_[part].frames, part);
      text += box_of(part);
    }
    text += change_frames(open, {}, parts_.size());
    std::vector<int> arrows_to(parts_.size());
    for (const auto& [ends, values] : edges_) ++arrows_to[ends.second];
    for (const auto& [ends, values] : edges_) {
      std::vector<std::string> names;
      for (const ValueId id : values) names.push_back(" " + graph_.values[id].name);
      const bool is_plain =
          values == results_[ends.first] || arrows_to[ends.second] > kMostNamedArrows;
      text += fmt::format("n{} -> n{}{};\n", ends.first, ends.second,
                          is_plain ? "" : fmt::format(" [label={}]", label_of(names)));
    }
    return text + "}\n";
  }

 private:
  static std::string change_frames(Uses& open, const Uses& wanted, std::size_t part) {
    std::string text;
    const auto shared =
        static_cast<std::size_t>(std::ranges::mismatch(open, wanted).in1 - open.begin());
    for (std::size_t level = shared; level < open.size(); ++level) text += "}\n";
    for (std::size_t level = shared; level < wanted.size(); ++level) {
      text += fmt::format(
          "subgraph cluster_{}_{} {{\n"
          "graph [label={} labeljust=l fontsize=11 style=\"rounded,dashed\" color=\"#7b8594\"];\n",
          part, level, label_of(heading_of(*wanted[level])));
    }
    open = wanted;
    return text;
  }

  const char* colour_of(const Part& part, bool has_weights) const {
    const auto ends_net = [&](const Node* node) {
      return std::ranges::find_first_of(node->outputs, graph_.outputs) != node->outputs.end();
    };
    if (part.nodes.front()->inputs.empty()) return "#dcf2e3";
    if (std::ranges::any_of(part.nodes, ends_net)) return "#fde8cf";
    return has_weights ? "#dce9fa" : "#f1f2f4";
  }

  std::string box_of(std::size_t index) const {
    const Part& part = parts_[index];
    std::vector<std::string> lines = {part.nodes[0]->name, part.nodes[0]->type};
    if (part.collapsed != nullptr) lines = heading_of(*part.collapsed);
    if (part.nodes.size() > 1) lines[1] += ", " + counted(std::ssize(part.nodes), "layer");
    Index weights = 0;
    for (const Node* node : part.nodes) {
      for (const Declaration::Weight& weight : node->declaration.weights)
        weights += weight.is_statistic ? 0 : weight.shape.count();
    }
    if (weights > 0) lines.push_back(format_count(static_cast<double>(weights)) + " weights");
    for (const ValueId id : results_[index]) {
      const Value& value = graph_.values[id];
      lines.push_back(fmt::format("{}: {}{}", value.name, value.depends_on_data ? "up to " : "",
                                  value.shape.str()));
    }
    return fmt::format("n{} [label={} fillcolor=\"{}\"{}];\n", index, label_of(lines),
                       colour_of(part, weights > 0), part.nodes.size() > 1 ? " penwidth=2" : "");
  }

  const Graph& graph_;
  std::vector<Part> parts_;
  std::vector<std::set<ValueId>> results_;  // What leaves each part.
  std::map<std::pair<std::size_t, std::size_t>, std::set<ValueId>> edges_;
};

}  // namespace

std::string dot_of(const Params& net, const NetOptions& options, int open_levels) {
  Weights weights;
  const Graph graph = build_graph(net, options, weights);
  return Drawing(graph, parts_of(graph, net, options.state, open_levels)).text();
}

}  // namespace lungo::report
