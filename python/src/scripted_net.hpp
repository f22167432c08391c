// A net as pycaffe shows one: layers by number, and one blob for each name.
#pragma once

#include "interrupts.hpp"
#include "runtime/weight_transfer.hpp"

namespace lungo::python {

/// A layer that works in place makes a new version of its blob, where Caffe overwrites the old. So
/// a blob is asked for as it is `before` a layer: in its latest version there, or else its first.
class ScriptedNet {
 public:
  /// `layers` are those that the net includes.
  ScriptedNet(std::shared_ptr<Model> model, int index, std::vector<Params> layers);

  const Graph& graph() const { return net_.graph(); }
  const std::vector<Params>& layers() const { return layers_; }

  Shape shape(const std::string& blob, int before) const;
  Array read(const std::string& blob, int before, bool gradient);
  void write(const std::string& blob, int before, bool gradient, std::span<const float> values);
  void reshape_input(const std::string& blob, const Shape& shape);
  void reshape();

  /// Both include their first and last layer.
  void forward(int first, int last);
  void backward(int last, int first);
  /// For a solver's steps, which do not come through here.
  void note_passes(bool are_whole);

  Array read_weight(WeightId id, bool gradient) const;
  void write_weight(WeightId id, bool gradient, std::span<const float> values);
  void clear_weight_gradients();
  void copy_from(const std::string& path);
  void save(const std::string& path, bool overwrite) const;

 private:
  struct Version {
    int layer;
    ValueId value;
  };

  ValueId find(const std::string& blob, int before) const;
  Tensor weight(WeightId id, bool gradient) const;
  void clear_shared_gradients(int last);
  void run(Step::Kind direction, const std::function<bool(int)>& chosen);

  std::shared_ptr<Model> model_;
  int index_;
  Net& net_;
  std::vector<Params> layers_;
  std::vector<int> layer_of_node_;  // A conversion of the layout counts with the layer after it.
  std::map<std::string, std::vector<Version>> versions_;
  std::vector<bool> has_run_;  // For each layer, whether what it saved suits the present shapes.
  int backward_reached_ = 0;   // Since the latest forward pass; 0 if it has not begun.
  Interrupts interrupts_;
};

}  // namespace lungo::python
