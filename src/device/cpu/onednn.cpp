#include "device/cpu/onednn.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>

#include "base/log.hpp"
#include "device/alignment.hpp"
#include "device/cpu/spin_throttle.hpp"
#include "lungo/error.hpp"

namespace lungo {
namespace {

using Descriptor = dnnl::memory::desc;
using Dims = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;
constexpr auto kFloat = dnnl::memory::data_type::f32;
constexpr auto kDirect = dnnl::algorithm::convolution_direct;

// Version 2 describes an operation in two steps, and version 3 in one.
template <typename Primitive, typename... Hint>
auto describer(const dnnl::engine& engine, const dnnl::primitive_attr& attributes,
               const Hint&... hint) {
  return [&](const auto&... operation) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(engine, operation..., hint..., attributes);
#else
    return typename Primitive::primitive_desc(typename Primitive::desc(operation...), attributes,
                                              engine, hint...);
#endif
  };
}

dnnl::primitive_attr attributes_with(const dnnl::post_ops& operations = {}) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_post_ops(operations);
  return attributes;
}

dnnl::memory::data_type onednn_type(DataType type) {
  return type == DataType::kBf16 ? dnnl::memory::data_type::bf16 : kFloat;
}

// Returns false if it is none of oneDNN's. Its plain ReLU turns NaN into 0, which would hide that
// training has diverged.
bool append_activation(const Convolution& p, dnnl::post_ops& operations) {
  using dnnl::algorithm;
  const auto append = [&](algorithm kind, float alpha = 0, float beta = 0) {
#if DNNL_VERSION_MAJOR >= 3
    operations.append_eltwise(kind, alpha, beta);
#else
    operations.append_eltwise(1, kind, alpha, beta);
#endif
    return true;
  };
  if (const auto* relu = std::get_if<activations::Relu>(&p.activation))
    return (relu->slope != 0 || p.prepared_filters) && append(algorithm::eltwise_relu, relu->slope);
  if (const auto* swish = std::get_if<activations::Swish>(&p.activation))
    return append(algorithm::eltwise_swish, swish->beta);
  if (std::holds_alternative<activations::HardSwish>(p.activation))
    return append(algorithm::eltwise_hardswish, 1.0F / 6, 0.5F);
  if (std::holds_alternative<activations::Gelu>(p.activation))
    return append(algorithm::eltwise_gelu_erf);
  return false;
}

// A problem in oneDNN's terms.
struct Operands {
  explicit Operands(const Convolution& p)
      : x({p.batch, p.in_channels, p.input[0], p.input[1]}, onednn_type(p.input_type), Tag::nhwc),
        y({p.batch, p.out_channels, p.output[0], p.output[1]}, onednn_type(p.output_type),
          Tag::nhwc),
        strides(p.stride.dims()),
        gaps{p.dilation[0] - 1, p.dilation[1] - 1},
        pads(p.pad.dims()) {
    Dims filters = {p.out_channels / p.groups, p.in_channels / p.groups, p.kernel[0], p.kernel[1]};
    if (p.groups > 1) filters.insert(filters.begin(), p.groups);
    caffe_filters = Descriptor(filters, kFloat, p.groups > 1 ? Tag::goihw : Tag::oihw);
    any_filters = Descriptor(filters, onednn_type(p.input_type), Tag::any);
    any_gradients = Descriptor(filters, kFloat, Tag::any);
    if (p.has_bias) bias = Descriptor({p.out_channels}, kFloat, Tag::x);
  }

  Descriptor x;
  Descriptor y;
  Descriptor caffe_filters;
  Descriptor any_filters;
  Descriptor any_gradients;
  Descriptor bias;
  Dims strides;
  Dims gaps;
  Dims pads;
};

// The input gradient of a 1x1 convolution is another, by the transposed filters. oneDNN's forward
// kernels are the faster.
bool runs_backward_as_forward(const Convolution& p) {
  return p.groups == 1 && p.kernel.count() == 1 && p.stride.count() == 1 && p.pad == Shape{0, 0};
}

Operands transposed(Convolution p) {
  std::swap(p.in_channels, p.out_channels);
  p.has_bias = false;
  Operands operands(p);
  operands.caffe_filters = Descriptor({p.out_channels, p.in_channels, 1, 1}, kFloat, Tag::iohw);
  return operands;
}

// oneDNN's kernels hold sizes and offsets in 32 bits, and overflow unchecked.
bool fits_int(const Convolution& p) {
  constexpr Index kLongest = 1 << 20;
  for (const Shape* sizes : {&p.input, &p.stride, &p.pad, &p.dilation}) {
    if (std::ranges::any_of(*sizes, [](Index size) { return size > kLongest; })) return false;
  }
  return std::max({p.input_values(), p.output_values(), p.weight_floats()}) <= INT_MAX;
}

// With AVX-512, version 2.6 crashes on a window of padding alone, and gives wrong sums for one that
// is wider than the input.
bool has_usual_windows(const Convolution& p) {
  for (int axis = 0; axis < p.input.rank(); ++axis) {
    const Index window = (p.kernel[axis] - 1) * p.dilation[axis] + 1;
    if (p.pad[axis] >= window || window > p.input[axis]) return false;
  }
  return true;
}

// It gathers the pixels of a strided 1x1 filter in whole vectors, into room for their channels
// alone.
bool overruns_scratchpad(const Convolution& p) {
  return p.kernel.count() == 1 && p.stride.count() > 1 && p.filter_size() % onednn_lanes() != 0;
}

// The workspace holds the filters, packed as the kernel wants them, and then oneDNN's scratchpad.
struct Plan {
  Index filter_floats() const { return aligned_floats_for(static_cast<Index>(filters.get_size())); }
  Index scratchpad_at() const { return is_prepared ? 0 : filter_floats(); }

  Operands operands;
  dnnl::primitive_desc description;
  Descriptor filters;
  bool activates = false;
  bool is_prepared = false;  // The filters then lie elsewhere.
  // Compiled on first use, so that checking a net stays quick.
  dnnl::primitive convolve;
  dnnl::reorder repack;
};

class OnednnConvolver : public Convolver {
 public:
  OnednnConvolver(Device& device, bool fuses) : device_(device), fuses_(fuses) {}

  const char* name() const override { return "oneDNN"; }
  Index workspace_floats(const Convolution& problem, Direction direction) override {
    const Plan& plan = plan_for(problem, direction);
    const auto scratchpad = static_cast<Index>(plan.description.scratchpad_desc().get_size());
    return plan.scratchpad_at() + aligned_floats_for(scratchpad);
  }

  Index prepared_floats(const Convolution& problem) override {
    return plan_for(problem, Direction::kForward).filter_floats();
  }

  void prepare(const Convolution& problem, const float* w, float* prepared) override {
    pack(plan_for(problem, Direction::kForward), w, prepared);
  }

  void forward(const Convolution& problem, ConstValues x, const float* w,
               const EpilogueOperands& epilogue, MutableValues y,
               const Tensor& workspace) override {
    Plan& plan = plan_for(problem, Direction::kForward);
    if (problem.has_addend)
      device_.copy(epilogue.addend.words(), y.words(), floats_for(problem.output_values(), y.type));
    Arguments arguments = {
        {DNNL_ARG_SRC, view(plan.operands.x, x)},
        {DNNL_ARG_WEIGHTS,
         problem.prepared_filters ? view(plan.filters, w) : pack(plan, w, workspace.data)},
        {DNNL_ARG_DST, view(plan.operands.y, y)}};
    if (problem.has_bias) arguments[DNNL_ARG_BIAS] = view(plan.operands.bias, epilogue.shift);
    run(plan, std::move(arguments), workspace);
    if (plan.activates) return;
    apply_epilogue(device_, problem.output_view(), y, {.activation = epilogue.activation}, y);
  }

  void backward_data(const Convolution& problem, ConstValues dy, const float* w, MutableValues dx,
                     const Tensor& workspace) override {
    Plan& plan = plan_for(problem, Direction::kBackwardData);
    Arguments arguments = {{DNNL_ARG_WEIGHTS, pack(plan, w, workspace.data)}};
    if (runs_backward_as_forward(problem)) {
      arguments[DNNL_ARG_SRC] = view(plan.operands.x, dy);
      arguments[DNNL_ARG_DST] = view(plan.operands.y, dx);
    } else {
      arguments[DNNL_ARG_DIFF_DST] = view(plan.operands.y, dy);
      arguments[DNNL_ARG_DIFF_SRC] = view(plan.operands.x, dx);
    }
    run(plan, std::move(arguments), workspace);
  }

  void backward_weights(const Convolution& problem, ConstValues x, ConstValues dy, float* dw,
                        const Tensor& workspace) override {
    Plan& plan = plan_for(problem, Direction::kBackwardWeights);
    dnnl::memory packed = view(plan.filters, workspace.data);
    run(plan,
        {{DNNL_ARG_SRC, view(plan.operands.x, x)},
         {DNNL_ARG_DIFF_DST, view(plan.operands.y, dy)},
         {DNNL_ARG_DIFF_WEIGHTS, packed}},
        workspace);

    dnnl::memory total = view(plan.operands.caffe_filters, dw);
    if (!plan.repack) {
      dnnl::post_ops add;
      add.append_sum();
      dnnl::primitive_attr adding;
      adding.set_post_ops(add);
      plan.repack = dnnl::reorder(packed, total, adding);
    }
    plan.repack.execute(stream_, packed, total);
  }

 private:
  using Arguments = std::unordered_map<int, dnnl::memory>;

  dnnl::memory view(const Descriptor& descriptor, ConstValues values) const {
    return {descriptor, engine_, const_cast<void*>(values.address)};
  }

  dnnl::memory pack(Plan& plan, const float* w, float* to) {
    dnnl::memory plain = view(plan.operands.caffe_filters, w);
    dnnl::memory packed = view(plan.filters, to);
    if (!plan.repack) plan.repack = dnnl::reorder(plain, packed);
    plan.repack.execute(stream_, plain, packed);
    return packed;
  }

  void run(Plan& plan, Arguments arguments, const Tensor& workspace) {
    if (!plan.convolve) plan.convolve = dnnl::primitive(plan.description);
    arguments[DNNL_ARG_SCRATCHPAD] =
        view(plan.description.scratchpad_desc(), workspace.data + plan.scratchpad_at());
    throttle_spinning_on_shared_cores();
    plan.convolve.execute(stream_, arguments);
    stream_.wait();
  }

  Plan& plan_for(const Convolution& problem, Direction direction) {
    std::vector<Index> key = problem.key(direction);
    const auto known = plans_.find(key);
    if (known != plans_.end()) return known->second;
    try {
      return plans_.emplace(std::move(key), make_plan(problem, direction)).first->second;
    } catch (const dnnl::error& error) {
      throw Error(fmt::format("oneDNN has no kernel for this convolution: {}", error.what()),
                  "check its sizes, or run with `--optimize=false`");
    }
  }

  dnnl::convolution_forward::primitive_desc describe_forward(
      const Operands& o, const dnnl::post_ops& after = {}) const {
    return describer<dnnl::convolution_forward>(engine_, attributes_with(after))(
        dnnl::prop_kind::forward_training, kDirect, o.x, o.any_filters, o.bias, o.y, o.strides,
        o.gaps, o.pads, o.pads);
  }

  Plan make_plan(const Convolution& problem, Direction direction) const {
    if (direction == Direction::kBackwardData && runs_backward_as_forward(problem)) {
      const auto reverse = describe_forward(transposed(problem));
      return {transposed(problem), reverse, reverse.weights_desc()};
    }
    const Operands o(problem);
    if (direction == Direction::kForward) {
      dnnl::post_ops after;
      if (problem.has_addend) after.append_sum();
      const bool activates = fuses_ && append_activation(problem, after);
      const auto fused = describe_forward(o, after);
      return {o, fused, fused.weights_desc(), activates, problem.prepared_filters};
    }

    const auto forward = describe_forward(o);
    if (direction == Direction::kBackwardData) {
      const auto data =
          describer<dnnl::convolution_backward_data>(engine_, attributes_with(), forward)(
              kDirect, o.x, o.any_filters, o.y, o.strides, o.gaps, o.pads, o.pads);
      return {o, data, data.weights_desc()};
    }
    const auto weights =
        describer<dnnl::convolution_backward_weights>(engine_, attributes_with(), forward)(
            kDirect, o.x, o.any_gradients, o.y, o.strides, o.gaps, o.pads, o.pads);
    return {o, weights, weights.diff_weights_desc()};
  }

  Device& device_;
  bool fuses_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::map<std::vector<Index>, Plan> plans_;
};

// Each set's number has the bits of those below it.
bool may_use(dnnl::cpu_isa set) {
  const auto bits = static_cast<int>(set);
  return (static_cast<int>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

}  // namespace

bool onednn_can_compute(const Convolution& problem) {
  // Version 2.6's SSE4.1 depthwise kernel faults on an addend whose pixels are not 16-byte aligned.
  static const bool kBeforeAvx2 = dnnl::get_effective_cpu_isa() == dnnl::cpu_isa::sse41 ||
                                  dnnl::get_effective_cpu_isa() == dnnl::cpu_isa::avx;
  const bool faults =
      kBeforeAvx2 && problem.has_addend && problem.groups > 1 && problem.out_channels % 4 != 0;
  return problem.layout == Layout::kChannelsLast && !faults && fits_int(problem) &&
         has_usual_windows(problem) && !overruns_scratchpad(problem);
}

std::unique_ptr<Convolver> make_onednn_convolver(Device& device) {
  return std::make_unique<OnednnConvolver>(device, false);
}

std::unique_ptr<Convolver> make_fusing_onednn_convolver(Device& device) {
  return std::make_unique<OnednnConvolver>(device, true);
}

bool onednn_has_amx() {
  return may_use(dnnl::cpu_isa::avx512_core_amx);
}

Index onednn_lanes() {
  return may_use(dnnl::cpu_isa::avx512_core) ? 16 : may_use(dnnl::cpu_isa::avx2) ? 8 : 4;
}

std::string onednn_version() {
  const dnnl::version_t& version = *dnnl::version();
  return fmt::format("{}.{}.{}", version.major, version.minor, version.patch);
}

void onednn_multiply(const MatrixProduct& p, const float* a, const float* b, float* c) {
  const dnnl::status status =
      dnnl::sgemm(p.transpose_a ? 'T' : 'N', p.transpose_b ? 'T' : 'N', p.m, p.n, p.k, p.alpha, a,
                  p.transpose_a ? p.m : p.k, b, p.transpose_b ? p.k : p.n, p.beta, c, p.n);
  if (status == dnnl::status::out_of_memory) throw std::bad_alloc();
  LUNGO_CHECK(status == dnnl::status::success);
}

}  // namespace lungo
