#include "device/converting_convolver.hpp"

#include "base/log.hpp"
#include "device/elementwise.hpp"

namespace lungo {

Index ConvertingConvolver::room_for_copy(Index count, DataType given) const {
  return given == type_ ? 0 : aligned(floats_for(count, type_));
}

template <typename Values>
Values ConvertingConvolver::stand_in(Values values, Index count, Tensor& workspace) const {
  if (values.type == type_) return values;
  const Values room(workspace.data, type_);
  const Index taken = room_for_copy(count, values.type);
  workspace = {workspace.data + taken, {workspace.count() - taken}};
  return room;
}

ConstValues ConvertingConvolver::converted(ConstValues values, Index count,
                                           Tensor& workspace) const {
  if (values.type != type_) convert_type(device_, count, values, {workspace.data, type_});
  return stand_in(values, count, workspace);
}

// Rounding an addend in float32 would spoil it, so then the whole epilogue waits for the output.
Convolution ConvertingConvolver::inner_problem(Convolution problem, Direction direction) const {
  problem.input_type = type_;
  if (direction == Direction::kForward && writes(problem.output_type)) return problem;
  if (problem.output_type == DataType::kFloat32) {
    problem.has_bias = problem.has_addend = false;
    problem.activation = {};
  }
  problem.output_type = type_;
  return problem;
}

Index ConvertingConvolver::workspace_floats(const Convolution& problem, Direction direction) {
  const Convolution inner = inner_problem(problem, direction);
  return room_for_copy(problem.input_values(), problem.input_type) +
         (inner.output_type == problem.output_type
              ? 0
              : room_for_copy(problem.output_values(), problem.output_type)) +
         inner_.workspace_floats(inner, direction);
}

Index ConvertingConvolver::prepared_floats(const Convolution& problem) {
  return inner_.prepared_floats(inner_problem(problem, Direction::kForward));
}

void ConvertingConvolver::prepare(const Convolution& problem, const float* w, float* prepared) {
  inner_.prepare(inner_problem(problem, Direction::kForward), w, prepared);
}

void ConvertingConvolver::forward(const Convolution& problem, ConstValues x, const float* w,
                                  const EpilogueOperands& epilogue, MutableValues y,
                                  const Tensor& workspace) {
  const Convolution inner = inner_problem(problem, Direction::kForward);
  const Index count = problem.output_values();
  Tensor room = workspace;
  x = converted(x, problem.input_values(), room);
  if (writes(y.type)) return inner_.forward(inner, x, w, epilogue, y, room);
  const MutableValues sums = stand_in(y, count, room);
  if (y.type == DataType::kFloat32) {
    LUNGO_CHECK(epilogue.addend.address != y.address);  // Only a GPU comes here.
    inner_.forward(inner, x, w, {}, sums, room);
    convert_type(device_, count, sums, y);
    return apply_epilogue(device_, problem.output_view(), y, epilogue, y);
  }
  EpilogueOperands widened = epilogue;
  if (epilogue.addend) {
    convert_type(device_, count, epilogue.addend, sums);
    widened.addend = sums;
  }
  inner_.forward(inner, x, w, widened, sums, room);
  convert_type(device_, count, sums, y);
}

void ConvertingConvolver::backward_data(const Convolution& problem, ConstValues dy, const float* w,
                                        MutableValues dx, const Tensor& workspace) {
  Tensor room = workspace;
  const MutableValues found = stand_in(dx, problem.input_values(), room);
  dy = converted(dy, problem.output_values(), room);
  inner_.backward_data(inner_problem(problem, Direction::kBackwardData), dy, w, found, room);
  convert_type(device_, problem.input_values(), found, dx);
}

void ConvertingConvolver::backward_weights(const Convolution& problem, ConstValues x,
                                           ConstValues dy, float* dw, const Tensor& workspace) {
  Tensor room = workspace;
  x = converted(x, problem.input_values(), room);
  dy = converted(dy, problem.output_values(), room);
  inner_.backward_weights(inner_problem(problem, Direction::kBackwardWeights), x, dy, dw, room);
}

}  // namespace lungo
