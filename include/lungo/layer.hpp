// The interface that every layer implements, built in or not.
//
// A layer owns no tensor. It reads its options when it is constructed, says what it makes of its
// inputs in `declare` and what memory it needs in `reserve`, and then computes in memory that the
// net lends it. Whatever a layer leaves unsaid has a safe default.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lungo/device.hpp"
#include "lungo/error.hpp"
#include "lungo/filler.hpp"
#include "lungo/layer_type.hpp"
#include "lungo/params.hpp"
#include "lungo/random.hpp"
#include "lungo/tuning.hpp"

namespace lungo {

class SourceLayer;
struct Context;

enum class Phase { kTrain, kTest };

/// What a layer's constructor is given.
struct LayerSpec {
  Params params;  ///< The whole `layer { }`.
  Phase phase;
  int inputs;
  int outputs;
};

/// An `axis` field of the prototxt, which counts from the end if it is negative.
class Axis {
 public:
  explicit Axis(const Params& params, const std::string& field = "axis");
  /// Throws Error if the shape has no such axis.
  int of(const Shape& shape) const;
  int as_written() const { return axis_; }

 private:
  int axis_;
  Location where_;
};

enum class Layouts {
  kPlanar,        ///< The layer needs NCHW.
  kAny,           ///< It takes either, and gives its outputs the layout of its inputs.
  kChannelsLast,  ///< It takes either, and is faster with NHWC.
  kToPlanar,      ///< It takes each input as it lies, and writes NCHW.
};

/// What a layer makes of its input shapes, and all that the passes know of it.
struct Declaration {
  struct Output {
    Shape shape;
    /// Only the count of `shape` holds, as a bound, and `forward` gives the real shape to
    /// Context::shrink_output.
    bool depends_on_data = false;
    bool set_by_caller = false;  ///< An input of the net, which keeps its values between passes.
    /// Each value is a mean, and `forward` says in Context::counts of how many samples.
    bool counted = false;
  };
  struct Weight {
    Shape shape;
    Filler filler;
    bool is_statistic = false;  ///< Kept up to date by `forward`, and never by the solver.
    std::function<std::vector<float>()> first_values;  ///< In place of the filler's.
  };
  /// An input that holds class numbers. The net reports one out of range, with its record, but on
  /// a GPU only later: the layer must pass over it.
  struct Labels {
    int input = 0;
    Index classes = 0;
    std::optional<int> ignored;
    bool of_objects = false;  ///< It holds AnnotatedData's rows. The rest is for those.
    int first = 1;            ///< The label of the first class.
    bool passes_over_zero = true;
    std::optional<int> background;  ///< A class that no object may have.
    std::optional<Index> images;    ///< Of the batch, if no row may name another.
    const char* remedy = "make `classes` the number of classes in the data";
  };

  enum class Types {
    kFloat32,
    kAlike,            ///< Also bf16, for all inputs and outputs at once, and their gradients.
    kFirstInputApart,  ///< The same, except that input 0 may differ from the rest.
  };
  /// The layer only copies. Where it can, the net gives both sides the same memory.
  struct View {
    enum class Kind {
      kSame,   ///< Output 0 is input 0, in the order of its memory.
      kJoin,   ///< Output 0 is the inputs, side by side along `axis`.
      kSplit,  ///< The other way round.
    };
    Kind kind = Kind::kSame;
    int axis = 0;
  };

  // Given. The last two are known, and `device` is not null, once the passes have chosen layouts.
  std::vector<Shape> inputs;
  Tuning tuning;
  Device* device = nullptr;
  Layout layout = Layout::kPlanar;

  std::vector<Output> outputs;
  std::vector<Weight> weights;  ///< In the order of Caffe's blobs.
  Layouts layouts = Layouts::kPlanar;
  /// No sample's results depend on another sample, or on an earlier pass. The net may then save
  /// memory by running a batch in micro-batches, and by calling `forward` again before `backward`.
  bool samples_apart = false;
  std::vector<int> inputs_without_gradient;
  std::optional<Labels> labels;
  /// Output 0 is a scalar that the net computes from this many Terms.
  std::optional<Index> terms;
  bool is_loss = false;  ///< Output 0 has a `loss_weight` of 1 by default, and needs no name.
  double flops = 0;      ///< Of `forward`, counting a multiply-add as two.
  /// How many values a pass moves with Device::read and Device::write. `lungo check` reports it.
  Index host_values = 0;

  // What else it can do. Each holds for every shape that the inputs may take.
  Types types = Types::kFloat32;
  /// In NHWC, any input, output or gradient may have a Tensor::gap, and start anywhere.
  bool takes_gaps = false;
  bool adds_gradient = false;  ///< `backward` heeds Context::adds_gradient.
  std::optional<View> view;
  /// Each value of the output is this function of the inputs' values at its place. A chain of such
  /// layers that spells an Activation is replaced by it.
  std::function<float(std::span<const float>)> formula;
  std::optional<Epilogue> as_epilogue;  ///< The layer does just this, so an earlier one may.
  /// It can do the stages from this one on. A layer that takes the first folds the weights into
  /// its own, so it gets none that train. In training, only one that `normalizes` gets an
  /// activation that needs its input, since it can make that again.
  Epilogue::Stage takes_epilogue_from = Epilogue::Stage::kNone;
  /// This axis of weight 0 has the filters of the output's channels, and any weight 1 their biases.
  std::optional<int> filter_axis;
  bool scales_channels = false;  ///< It only scales and shifts each, so export can fold it.
  /// It keeps input 0 for backward, couples samples only by their statistics, and heeds
  /// Context::repeats.
  bool normalizes = false;
  /// For a layer that knows its shapes only once it has run, and has no bound for them. This comes
  /// before each `forward`, in place of `declare`, and gives the outputs' shapes.
  std::function<std::vector<Shape>(const Context&)> find_shapes;
  const char* kernel = nullptr;  ///< What computes it, for `lungo time`.
  bool kernel_compiles = false;  ///< For each new shape, which takes memory.

  // These go with Lungo's own convolvers and loader.
  bool packs_filters = false;  ///< `forward` can read weight 0 in the device's own order.
  bool sums_output = false;    ///< It can save, last, the sums over each channel of its output...
  bool reads_sums = false;     ///< ...which this layer can take as one more saved tensor.
  const SourceLayer* source = nullptr;

  void output(const Shape& shape) { outputs.push_back({shape}); }
  void weight(const Shape& shape, const Filler& filler) { weights.push_back({shape, filler}); }
  /// Output 0 is a loss, made of `count` Terms.
  void loss_output(Index count);
  /// Throws Error unless input 0 has at least this many axes.
  void require_rank(int least) const;
  /// Throws Error unless every input has the shape of the first.
  void require_equal_inputs() const;
};

/// What memory a layer needs. Sizes count floats, and each piece is aligned as a Tensor is.
struct Reservation {
  /// The net may give both the same memory, but need not.
  struct InPlace {
    int input = 0;
    int output = 0;
  };

  // Given.
  Device& device;
  Layout layout;
  std::vector<Shape> inputs;
  std::vector<Shape> outputs;
  std::vector<bool> wants_input_gradient;
  std::vector<bool> wants_weight_gradient;
  Tuning tuning;

  std::vector<Index> saved;  ///< Written by `forward` and read by `backward`.
  /// Under Tuning::sealed, they last from one pass to the next: see Context::has_saved.
  bool keeps_saved = false;
  std::vector<Index> forward_scratch;
  std::vector<Index> backward_scratch;
  /// The only inputs and outputs that `backward` reads. By default it reads all.
  std::optional<std::vector<int>> backward_inputs;
  std::optional<std::vector<int>> backward_outputs;
  std::optional<InPlace> in_place;
  std::optional<InPlace> gradient_in_place;

  void backward_reads(std::vector<int> read_inputs, std::vector<int> read_outputs = {});
};

/// A loss or a score is the sum of `values` over the sum of `counts`, or over 1 if that is less.
/// Keeping the two apart lets a batch be split without changing the result.
struct Terms {
  float* values = nullptr;
  float* counts = nullptr;
};

/// What lasts from one pass to the next, other than weights. The net owns it.
class State {
 public:
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  virtual ~State() = default;

  /// What a snapshot must hold of it, for a resumed run to equal an unbroken one.
  virtual std::vector<float> save(Device& /*device*/) const { return {}; }
  /// Takes what `save` gave, perhaps before the first pass. Nothing stands for a fresh state.
  virtual void restore(Device& /*device*/, std::span<const float> /*values*/) {}
};

/// Randomness for a layer's state. Both stay the same when a run is resumed.
struct Seeds {
  Random layer;
  Random net;  ///< Shared, so that two layers can shuffle their data alike.
};

/// The memory lent for one call of `forward` or `backward`.
struct Context {
  Device& device;
  Layout layout;  ///< Of every tensor with four axes; under kToPlanar, of input 0 alone.
  Random random;  ///< New for each pass, and the same in its `forward` and `backward`.

  std::span<const Tensor> inputs;
  std::span<Tensor> outputs;
  std::span<const Tensor> weights;
  std::span<const Tensor> saved;
  std::span<const Tensor> scratch;
  State* state = nullptr;
  /// How many samples of the batch lie in earlier micro-batches or with earlier workers. A layer
  /// that counts its draws from there gets the same ones however the batch is divided.
  Index first_sample = 0;
  Tuning tuning;

  /// `forward` only writes its output again, from its inputs and what it saved, with no scratch.
  bool repeats = false;
  /// What an earlier `forward` has made of the weights is still in `saved`.
  bool has_saved = false;

  // For `forward` to fill.
  Terms terms;
  std::span<const Tensor> counts;  ///< Beside each output that is `counted`.

  // For `backward`. A gradient that nobody needs is false.
  std::span<const Tensor> output_gradients;
  std::span<const Tensor> input_gradients;   ///< To be overwritten.
  std::span<const Tensor> weight_gradients;  ///< To be added to.
  const float* term_gradient = nullptr;      ///< On the device: the gradient of any one term.
  bool adds_gradient = false;                ///< That of input 0 is to be added to.

  /// `random`, to be indexed by the place of a value in a tensor of this shape, in Caffe's order.
  Random random_for(const Shape& shape) const {
    return shape.rank() == 0 ? random : random.from(first_sample * shape.count(1));
  }
  /// Gives the real shape of an output that depends on data. It may be empty.
  void shrink_output(int output, const Shape& shape) const { outputs[output].shape = shape; }
};

/// A layer throws Error for options or shapes that it cannot take. The net adds its name, its
/// place and the shapes of its inputs.
class Layer {
 public:
  Layer() = default;
  Layer(const Layer&) = default;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer() = default;

  /// Both depend only on the options and on what they are given. Where a shape depends on data,
  /// they are called for its bound, and again in each pass for the real one.
  virtual void declare(Declaration& declaration) const = 0;
  virtual void reserve(Reservation& /*reservation*/) const {}

  virtual void forward(const Context& context) const = 0;
  /// Needed unless the layer has no weights, and no input with a gradient.
  virtual void backward(const Context& context) const;

  virtual std::unique_ptr<State> make_state(Device& /*device*/, const Seeds& /*seeds*/) const {
    return nullptr;
  }
};

}  // namespace lungo
