#include "graph/head_widths.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "layer/registry.hpp"

namespace lungo {
namespace {

std::string name_of(const Params& layer) {
  return layer.get<std::string>("name");
}

// It goes by the options that it can give advice on.
bool reads(const Params& layer, const char* options) {
  const auto found = layer_registry().find(layer.get<std::string>("type"));
  return found != layer_registry().end() &&
         std::ranges::count(found->second.type.options, options) > 0;
}

// The layers behind one bottom.
struct Trace {
  std::vector<Params> ends;    // In the order in which their tops are joined.
  std::vector<Params> passed;  // Those that only move or squash values.
};

class HeadCheck {
 public:
  HeadCheck(const std::vector<Params>& layers, const Graph& graph, std::size_t reader)
      : layers_(layers), graph_(graph), reader_(layers[reader]) {
    const std::vector<std::string> bottoms = reader_.list<std::string>("bottom");
    follow(bottoms[0], reader, offsets_);
    follow(bottoms[1], reader, scores_);
    follow(bottoms[2], reader, priors_);
  }

  void report(const std::set<std::string>& failed, HeadFaults& result) const {
    const Params options = reader_.child(
        reads(reader_, "multibox_loss_param") ? "multibox_loss_param" : "detection_output_param");
    const auto classes = options.get<Index>("num_classes");
    if (classes < 1) return;
    std::set<std::string> involved = {name_of(reader_)};
    for (const Params& layer : scores_.passed) {
      if (reads(layer, "reshape_param")) involved.insert(name_of(layer));
    }

    // A wrong Reshape need not fail, and would then mix the scores of neighbouring priors.
    std::vector<std::string> notes;
    const std::vector<std::string> reshapes = wrong_reshapes(classes);
    if (reshapes.empty() &&
        std::ranges::none_of(involved, [&](const auto& name) { return failed.contains(name); })) {
      return;
    }
    add_wrong_heads(offsets_, options.get<bool>("share_location") ? 4 : 4 * classes, "offsets",
                    notes);
    add_wrong_heads(scores_, classes, "classes", notes);
    notes.insert(notes.end(), reshapes.begin(), reshapes.end());
    if (notes.empty()) return;

    result.explained.merge(involved);
    const auto says_the_same = [&](const Diagnostic& fault) { return fault.notes == notes; };
    if (std::ranges::any_of(result.faults, says_the_same)) return;
    result.faults.push_back(
        {fmt::format("layer `{}`: the heads do not fit its priors and its `num_classes` of {}",
                     name_of(reader_), classes),
         options.where("num_classes"), notes,
         "set these numbers, or correct `num_classes`, which counts the background; to fine-tune "
         "heads of a new size, pass `--reinit_mismatched`"});
  }

 private:
  // A net has a few heads. The limit stops a walk that doubles at each of many Concats.
  static constexpr std::size_t kMostPassed = 1000;

  void follow(const std::string& blob, std::size_t reader, Trace& trace) const {
    for (std::size_t index = reader; index-- > 0 && trace.passed.size() < kMostPassed;) {
      const Params& layer = layers_[index];
      if (std::ranges::count(layer.list<std::string>("top"), blob) == 0) continue;
      static constexpr std::array kPassed = {"concat_param",     "flatten_param", "permute_param",
                                             "reshape_param",    "softmax_param", "sigmoid_param",
                                             "batch_norm_param", "scale_param"};
      if (std::ranges::none_of(kPassed, [&](const char* field) { return reads(layer, field); }))
        return trace.ends.push_back(layer);
      trace.passed.push_back(layer);
      for (const std::string& bottom : layer.list<std::string>("bottom"))
        follow(bottom, index, trace);
      return;
    }
  }

  // Scalar if the layer was not built.
  Shape top_shape(const Params& layer) const {
    const auto node = std::ranges::find_if(graph_.nodes, [&](const Node& built) {
      return built.name == name_of(layer) && built.where.line == layer.where().line;
    });
    return node == graph_.nodes.end() ? Shape{} : graph_.values[node->outputs[0]].shape;
  }

  std::string cite(const Params& layer, const Location& at) const {
    return fmt::format(
        "`{}` ({})", name_of(layer),
        at.file == reader_.where().file ? fmt::format("line {}", at.line) : at.str());
  }

  void add_wrong_heads(const Trace& heads, Index each, const char* what,
                       std::vector<std::string>& notes) const {
    if (heads.ends.size() != priors_.ends.size()) return;
    for (std::size_t i = 0; i < heads.ends.size(); ++i) {
      const Params& head = heads.ends[i];
      if (!reads(head, "convolution_param") || !reads(priors_.ends[i], "prior_box_param")) continue;
      const Shape map = top_shape(head);
      const Index priors = top_shape(priors_.ends[i]).count() / 8;
      if (map.rank() != 4 || map.count(2) == 0 || priors == 0 || priors % map.count(2) != 0)
        continue;
      const Index in_cell = priors / map.count(2);
      if (map[1] == in_cell * each) continue;
      notes.push_back(
          fmt::format("{} has `num_output: {}`, and needs {}: {} in a cell, times {} {}",
                      cite(head, head.child("convolution_param").where("num_output")), map[1],
                      in_cell * each, counted(in_cell, "prior"), each, what));
    }
  }

  std::vector<std::string> wrong_reshapes(Index classes) const {
    std::vector<std::string> notes;
    for (const Params& layer : scores_.passed) {
      const auto normalises_it = [&](const Params& other) {
        return reads(other, "softmax_param") &&
               other.list<std::string>("bottom") == layer.list<std::string>("top");
      };
      if (!reads(layer, "reshape_param") || std::ranges::none_of(scores_.passed, normalises_it))
        continue;
      const Params shape = layer.child("reshape_param").child("shape");
      const std::vector<Index> dims = shape.list<Index>("dim");
      if (dims.size() != 3 || dims[1] != -1 || dims[2] <= 1 || dims[2] == classes) continue;
      notes.push_back(fmt::format("{} has `dim: {}`, and needs {}",
                                  cite(layer, shape.where("dim", 2)), dims[2], classes));
    }
    return notes;
  }

  const std::vector<Params>& layers_;
  const Graph& graph_;
  Params reader_;
  Trace offsets_;
  Trace scores_;
  Trace priors_;
};

}  // namespace

HeadFaults check_head_widths(const std::vector<Params>& layers, const Graph& graph,
                             const std::set<std::string>& failed) {
  HeadFaults result;
  for (std::size_t index = 0; index < layers.size(); ++index) {
    if ((reads(layers[index], "multibox_loss_param") ||
         reads(layers[index], "detection_output_param")) &&
        layers[index].size("bottom") >= 3) {
      HeadCheck(layers, graph, index).report(failed, result);
    }
  }
  return result;
}

}  // namespace lungo
