#include "device/cuda/cudnn_plan.hpp"

#include <algorithm>
#include <array>

#include "device/alignment.hpp"

namespace lungo::cuda {
namespace {

using Numbers = std::vector<Index>;
using Parts = std::vector<Descriptor>;

// The tensors' ids. The last two are virtual: they never reach memory.
enum Id : Index { kX = 1, kW, kY, kBias, kProduct, kSum };

// cuDNN takes dimensions in Caffe's order, and the layout from the strides.
Descriptor tensor(Id id, DataType type, Index count, Index channels, const Shape& plane) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
           type == DataType::kBf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, Numbers{count, channels, plane[0], plane[1]})
      .set(CUDNN_ATTR_TENSOR_STRIDES,
           Numbers{plane.count() * channels, 1, plane[1] * channels, channels})
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, Numbers{id})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Numbers{kPartAlignmentBytes})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, id >= kProduct)
      .finalize();
}

Descriptor output_tensor(Id id, const Convolution& p) {
  return tensor(id, p.output_type, p.batch, p.out_channels, p.output);
}

struct OperationNames {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t x, w, y, window, alpha, beta;
};

// In the order of Direction.
constexpr std::array<OperationNames, 3> kOperations = {{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

// The groups follow from the filters' shape, so a grouped convolution is one call like any other.
Descriptor convolution(const Convolution& p, Direction direction, const Descriptor& y) {
  const Descriptor window =
      Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION)
          .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Numbers{2})
          .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, p.pad.dims())
          .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, p.pad.dims())
          .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, p.stride.dims())
          .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, p.dilation.dims())
          .finalize();
  const OperationNames& names = kOperations[static_cast<int>(direction)];
  return Descriptor(names.type)
      .set(names.x, Parts{tensor(kX, p.input_type, p.batch, p.in_channels, p.input)})
      .set(names.w,
           Parts{tensor(kW, p.input_type, p.out_channels, p.in_channels / p.groups, p.kernel)})
      .set(names.y, Parts{y})
      .set(names.window, Parts{window})
      .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
      .set(names.beta, CUDNN_TYPE_FLOAT, 0.0F);
}

Descriptor pointwise(cudnnPointwiseMode_t mode, const Descriptor& x, const Descriptor& y) {
  const Descriptor function =
      Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
          .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
          .set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION,
               CUDNN_PROPAGATE_NAN)
          .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .finalize();
  return Descriptor(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, Parts{function})
      .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, Parts{x})
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, Parts{y});
}

Parts operations(const Convolution& p, Direction direction, bool with_bias_and_relu) {
  const Descriptor y = output_tensor(kY, p);
  if (!with_bias_and_relu) return {convolution(p, direction, y)};
  const Descriptor product = output_tensor(kProduct, p);
  const Descriptor sum = output_tensor(kSum, p);
  return {convolution(p, direction, product),
          pointwise(CUDNN_POINTWISE_ADD, product, sum)
              .set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                   Parts{tensor(kBias, DataType::kFloat32, 1, p.out_channels, {1, 1})}),
          pointwise(CUDNN_POINTWISE_RELU_FWD, sum, y)};
}

bool obeys(const Descriptor& engine, const EngineRules& rules, bool with_relu) {
  const std::vector<int> numerical =
      engine.notes(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
  const std::vector<int> behaviour =
      engine.notes(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE);
  const auto has = [](const std::vector<int>& notes, int note) {
    return std::ranges::count(notes, note) > 0;
  };
  // Engines that compile at run time need a driver, so no test without a GPU would ever see them.
  return !has(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) &&
         !has(numerical, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) &&
         (!with_relu || has(numerical, CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP)) &&
         (rules.tensor_cores || !has(numerical, CUDNN_NUMERICAL_NOTE_TENSOR_CORE)) &&
         !(rules.deterministic && has(numerical, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)) &&
         !rules.denied.contains(engine.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
}

Parts candidates(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
  Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, Parts{graph})
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (!heuristics.try_finalize()) return {};
  return heuristics.parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
}

}  // namespace

std::optional<CudnnPlan> CudnnPlan::find(cudnnHandle_t cudnn, const Convolution& problem,
                                         Direction direction, bool with_bias_and_relu,
                                         const EngineRules& rules) {
  Parts steps = operations(problem, direction, with_bias_and_relu);
  for (Descriptor& step : steps) {
    if (!step.try_finalize()) return std::nullopt;
  }
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, steps)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, cudnn);
  if (!graph.try_finalize()) return std::nullopt;

  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    // A convolution from the preferred list and a kernel of ours beat a fused one from the other.
    if (with_bias_and_relu && mode == CUDNN_HEUR_MODE_FALLBACK) break;
    for (const Descriptor& config : candidates(graph, mode)) {
      const Parts engine =
          config.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
      if (engine.empty() || !obeys(engine[0], rules, with_bias_and_relu)) continue;
      Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, Parts{config})
          .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, cudnn);
      if (!plan.try_finalize()) continue;
      CudnnPlan found(plan, engine[0].number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX), with_bias_and_relu);
      if (found.workspace_bytes_ <= rules.workspace_bytes) return found;
    }
  }
  return std::nullopt;
}

CudnnPlan::CudnnPlan(Descriptor plan, Index engine, bool fused)
    : plan_(std::move(plan)),
      engine_(engine),
      workspace_bytes_(plan_.number(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)),
      fused_(fused) {}

Index CudnnPlan::workspace_floats() const {
  return aligned_floats_for(workspace_bytes_);
}

bool CudnnPlan::run(cudnnHandle_t cudnn, const CudnnOperands& operands) const {
  require_aligned(operands.x, kPartAlignmentBytes, "a convolution's input");
  require_aligned(operands.w, kAlignmentBytes, "a convolution's filters");
  require_aligned(operands.y, kPartAlignmentBytes, "a convolution's output");
  require_aligned(operands.bias, kAlignmentBytes, "a convolution's bias");
  require_aligned(operands.workspace, kAlignmentBytes, "a convolution's workspace");

  const std::array<Index, 4> ids = {kX, kW, kY, kBias};
  const std::array<const float*, 4> pointers = {operands.x, operands.w, operands.y, operands.bias};
  const Index count = fused_ ? 4 : 3;
  Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids.data())
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, pointers.data())
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, operands.workspace)
      .finalize();

  const cudnnStatus_t status = cudnnBackendExecute(cudnn, plan_.get(), pack.get());
  if (is_refusal(status)) return false;
  check(status, "running a convolution");
  return true;
}

}  // namespace lungo::cuda
