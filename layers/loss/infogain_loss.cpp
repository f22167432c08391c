#include "device/backend.hpp"
#include "format/stored_files.hpp"
#include "layers/activation/softmax.hpp"
#include "layers/loss/class_labels.hpp"
#include "layers/loss/loss_divisor.hpp"

namespace lungo {
namespace {

struct Gains {
  // The label's row of the matrix, or null if the position is to be passed over.
  constexpr const float* row_for(Index position) const {
    const Index label = ignored.class_of(labels[position], view.channels);
    return label < 0 ? nullptr : matrix + label * view.channels;
  }

  ChannelView view;
  IgnoredLabel ignored;
  const float* labels;
  const float* matrix;
};

LUNGO_KERNEL void weigh(Index position, const Gains& gains, LossDivisor divisor, const float* x,
                        float* probabilities, Terms terms) {
  const ChannelView& view = gains.view;
  const float log_divisor = softmax_at(position, view, x, probabilities);
  const float* row = gains.row_for(position);
  float loss = 0;
  for (Index c = 0; row != nullptr && c < view.channels; ++c) {
    loss += row[c] * (log_divisor - x[view.index(position, c)]);
  }
  terms.values[position] = loss;
  terms.counts[position] = divisor.count(row != nullptr, position % view.inner == 0);
}

LUNGO_KERNEL void weigh_backward(Index position, const Gains& gains, const float* probabilities,
                                 const float* term_gradient, float* dx) {
  const float* row = gains.row_for(position);
  float total = 0;
  for (Index c = 0; row != nullptr && c < gains.view.channels; ++c) total += row[c];
  for (Index c = 0; c < gains.view.channels; ++c) {
    const Index i = gains.view.index(position, c);
    dx[i] = row == nullptr ? 0 : *term_gradient * (total * probabilities[i] - row[c]);
  }
}

struct StoredMatrix : State {
  Memory values;
};

class InfogainLoss : public Layer {
 public:
  explicit InfogainLoss(const LayerSpec& spec)
      : params_(spec.params.child("infogain_loss_param")),
        axis_(params_),
        ignored_(spec.params.child("loss_param")),
        divisor_(spec.params.child("loss_param")),
        from_file_(spec.inputs == 2),
        gives_probabilities_(spec.outputs == 2) {
    if (!from_file_) return;
    if (!params_.has("source")) {
      throw Error(params_.where(), "it has no matrix",
                  "give it as a third `bottom`, or name a .binaryproto file as `source`");
    }
    matrix_ = read_blob(params_.path("source")).values;
  }

  void declare(Declaration& d) const override {
    const ChannelView view = classes_along(axis_, d.inputs[0]);
    declare_labels(d, view, ignored_);
    const Index given = from_file_ ? std::ssize(matrix_) : d.inputs[2].count();
    if (given != Shape{view.channels, view.channels}.count()) {
      throw Error(
          params_.where("source"),
          fmt::format("its matrix has {} values, but there are {} classes", given, view.channels),
          fmt::format("give a {0}x{0} matrix, with a row for each label", view.channels));
    }
    d.inputs_without_gradient.push_back(2);
    d.loss_output(view.positions());
    if (gives_probabilities_) d.output(d.inputs[0]);
    d.samples_apart = axis_.of(d.inputs[0]) > 0;
  }

  void reserve(Reservation& r) const override {
    r.saved = {r.inputs[0].count()};
    r.backward_reads(from_file_ ? std::vector{1} : std::vector{1, 2});
  }

  std::unique_ptr<State> make_state(Device& device, const Seeds& /*seeds*/) const override {
    if (!from_file_) return nullptr;
    auto stored = std::make_unique<StoredMatrix>();
    stored->values = backend(device).allocate(std::ssize(matrix_), "the infogain matrix");
    device.write(matrix_, stored->values.get());
    return stored;
  }

  void forward(const Context& c) const override {
    const Gains gains = gains_of(c);
    parallel_for<weigh>(c.device, Tasks{gains.view.positions()}, gains, divisor_, c.inputs[0].data,
                        c.saved[0].data, c.terms);
    if (gives_probabilities_) {
      c.device.copy(c.saved[0].data, c.outputs[1].data, c.outputs[1].count());
    }
  }

  // As in Caffe, no gradient comes back through the second top.
  void backward(const Context& c) const override {
    const Gains gains = gains_of(c);
    parallel_for<weigh_backward>(c.device, Tasks{gains.view.positions()}, gains, c.saved[0].data,
                                 c.term_gradient, c.input_gradients[0].data);
  }

 private:
  Gains gains_of(const Context& c) const {
    return {classes_along(axis_, c.inputs[0].shape), ignored_, c.inputs[1].data,
            from_file_ ? static_cast<StoredMatrix*>(c.state)->values.get() : c.inputs[2].data};
  }

  Params params_;
  Axis axis_;
  IgnoredLabel ignored_;
  LossDivisor divisor_;
  bool from_file_;
  bool gives_probabilities_;
  std::vector<float> matrix_;
};

const RegisterLayer<InfogainLoss> kInfogainLoss(
    {.name = "InfogainLoss",
     .summary = "SoftmaxWithLoss, with a matrix that weighs each class for each label.",
     .inputs = {2, 3},
     .outputs = {0, 2},
     .options = {"infogain_loss_param", "loss_param"},
     .schema = R"(
  optional string source = 1;  // The matrix as a .binaryproto, if there is no third bottom.
  optional int32 axis = 2 [default = 1];  // The axis of the classes.)",
     .cases = [](Cases& c) {
       c.add("rows", "", {normal({5, 4}), labels({5}, 4), positive({1, 1, 4, 4})});
       c.add_layer("axis", "infogain_loss_param { axis: -1 } loss_param { ignore_label: 7 }",
                   {normal({2, 4, 3}), labels({2, 4}, 3, 7), positive({3, 3})});
       c.add_layer("pixels", "loss_param { normalization: BATCH_SIZE }",
                   {normal({2, 3, 2, 2}), labels({2, 2, 2}, 3), positive({3, 3})});
       c.add_layer("probabilities", "loss_weight: [2, 0]",
                   {normal({5, 4}), labels({5}, 4), positive({4, 4})}, 2);
     }});

}  // namespace
}  // namespace lungo
