#include "device/cuda/cudnn_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/units.hpp"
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
  return tensor(id, id >= kProduct ? DataType::kFloat32 : p.output_type, p.batch, p.out_channels,
                p.output);
}

struct OperationNames {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t x, w, y, window, alpha, beta;
};

// In the order of Direction, which GraphKind starts with.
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

// No precompiled engine takes a bias of another type than the output's.
Parts operations(const Convolution& p, GraphKind kind) {
  const Descriptor y = output_tensor(kY, p);
  if (kind != GraphKind::kFused) return {convolution(p, static_cast<Direction>(kind), y)};
  const Descriptor product = output_tensor(kProduct, p);
  const Descriptor sum = output_tensor(kSum, p);
  return {convolution(p, Direction::kForward, product),
          pointwise(CUDNN_POINTWISE_ADD, product, sum)
              .set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                   Parts{tensor(kBias, p.output_type, 1, p.out_channels, {1, 1})}),
          pointwise(CUDNN_POINTWISE_RELU_FWD, sum, y)};
}

bool has(const std::vector<int>& notes, int note) {
  return std::ranges::count(notes, note) > 0;
}

// Null if there is none.
const char* objection_to(const Descriptor& engine, GraphKind kind, const EngineRules& rules) {
  const std::vector<int> numerical =
      engine.notes(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
  const bool on_tensor_cores = has(numerical, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  // These need a driver, so no test without a GPU would ever see them.
  if (has(engine.notes(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE),
          CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION))
    return "compiles at run time";
  if (has(numerical, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)) return "rounds its inputs";
  if (on_tensor_cores && !rules.tensor_cores) return "rounds to TF32";
  // The others are general ones, which a plain convolution and a kernel of ours beat.
  if (kind == GraphKind::kFused && !on_tensor_cores) return "is slow";
  if (rules.deterministic && has(numerical, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC))
    return "is not deterministic";
  return rules.denied.contains({kind, engine.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)}) ? "is denied"
                                                                                      : nullptr;
}

Parts candidates(const Descriptor& graph, cudnnBackendHeurMode_t mode, std::string& refusal) {
  Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, Parts{graph})
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (!heuristics.try_finalize(refusal)) return {};
  return heuristics.parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
}

}  // namespace

std::vector<CudnnPlan> CudnnPlan::find(cudnnHandle_t cudnn, const Convolution& problem,
                                       GraphKind kind, const EngineRules& rules, int most,
                                       std::string& refusal) {
  Parts steps = operations(problem, kind);
  for (Descriptor& step : steps) {
    if (!step.try_finalize(refusal)) return {};
  }
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, steps)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, cudnn);
  if (!graph.try_finalize(refusal)) return {};

  std::vector<CudnnPlan> found;
  std::string first_reason;
  const auto consider = [&](const Descriptor& config, const Descriptor& engine) {
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, Parts{config})
        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, cudnn);
    std::string reason;
    if (const char* objection = objection_to(engine, kind, rules)) {
      reason = objection;
    } else if (!plan.try_finalize(reason)) {
      reason = "answers " + reason;
    } else if (CudnnPlan made(plan, config, engine, kind, problem.input_type);
               made.workspace_bytes_ > rules.workspace_bytes) {
      reason = fmt::format("needs a workspace of {}", format_bytes(made.workspace_bytes_));
    } else {
      return found.push_back(std::move(made));
    }
    if (first_reason.empty()) {
      first_reason =
          fmt::format("engine {} {}", engine.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX), reason);
    }
  };
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    // A convolution from the preferred list and a kernel of ours beat a fused one from the other.
    if (mode == CUDNN_HEUR_MODE_FALLBACK && (kind == GraphKind::kFused || !found.empty())) break;
    for (const Descriptor& config : candidates(graph, mode, refusal)) {
      if (std::ssize(found) == most) break;
      for (const Descriptor& engine :
           config.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR))
        consider(config, engine);
    }
  }
  if (!first_reason.empty()) refusal = first_reason;
  return found;
}

CudnnPlan::CudnnPlan(Descriptor plan, Descriptor config, const Descriptor& engine, GraphKind kind,
                     DataType type)
    : plan_(std::move(plan)),
      config_(std::move(config)),
      kind_(kind),
      type_(type),
      engine_(engine.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)),
      notes_(engine.notes(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE)),
      workspace_bytes_(plan_.number(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)) {}

std::string CudnnPlan::name() const {
  std::string knobs;
  for (const Descriptor& knob :
       config_.parts(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR)) {
    knobs +=
        fmt::format(" {}={}", knob.number(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE),
                    knob.number(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE));
  }
  const char* precision = on_tensor_cores() ? "TF32" : "float32";
  return fmt::format("{} {} engine {}{}{}", type_ == DataType::kBf16 ? "bf16" : precision,
                     kGraphKindNames.at(static_cast<int>(kind_)), engine_,
                     knobs.empty() ? "" : ", knobs", knobs);
}

bool CudnnPlan::on_tensor_cores() const {
  return has(notes_, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
}

bool CudnnPlan::promises_nan() const {
  return has(notes_, CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP);
}

Index CudnnPlan::workspace_floats() const {
  return aligned_floats_for(workspace_bytes_);
}

bool CudnnPlan::run(cudnnHandle_t cudnn, const CudnnOperands& operands,
                    std::string& refusal) const {
  require_aligned(operands.x, kPartAlignmentBytes, "a convolution's input");
  require_aligned(operands.w, kAlignmentBytes, "a convolution's filters");
  require_aligned(operands.y, kPartAlignmentBytes, "a convolution's output");
  require_aligned(operands.bias, kAlignmentBytes, "a convolution's bias");
  require_aligned(operands.workspace, kAlignmentBytes, "a convolution's workspace");

  const std::array<Index, 4> ids = {kX, kW, kY, kBias};
  const std::array<const float*, 4> pointers = {operands.x, operands.w, operands.y, operands.bias};
  const Index count = kind_ == GraphKind::kFused ? 4 : 3;
  Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids.data())
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, pointers.data())
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, operands.workspace)
      .finalize();

  const cudnnStatus_t status = cudnnBackendExecute(cudnn, plan_.get(), pack.get());
  if (is_refusal(status)) {
    refusal = reason_for(status);
    return false;
  }
  check(status, "running a convolution");
  return true;
}

}  // namespace lungo::cuda
