#include "device/converting_convolver.hpp"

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

// The addend has the output's type, so the whole epilogue waits until the output has it too.
Convolution ConvertingConvolver::inner_problem(Convolution problem) const {
  if (problem.output_type != type_)
    problem.has_bias = problem.has_addend = problem.has_relu = false;
  problem.input_type = problem.output_type = type_;
  return problem;
}

Index ConvertingConvolver::workspace_floats(const Convolution& problem, Direction direction) {
  return room_for_copy(problem.input_values(), problem.input_type) +
         room_for_copy(problem.output_values(), problem.output_type) +
         inner_.workspace_floats(inner_problem(problem), direction);
}

void ConvertingConvolver::forward(const Convolution& problem, ConstValues x, const float* w,
                                  const EpilogueOperands& epilogue, MutableValues y,
                                  const Tensor& workspace) {
  Tensor room = workspace;
  x = converted(x, problem.input_values(), room);
  if (y.type == type_) return inner_.forward(inner_problem(problem), x, w, epilogue, y, room);
  const MutableValues sums = stand_in(y, problem.output_values(), room);
  inner_.forward(inner_problem(problem), x, w, {}, sums, room);
  convert_type(device_, problem.output_values(), sums, y);
  apply_epilogue(device_, problem.output_view(), y, epilogue, y);
}

void ConvertingConvolver::backward_data(const Convolution& problem, ConstValues dy, const float* w,
                                        MutableValues dx, const Tensor& workspace) {
  Tensor room = workspace;
  const MutableValues found = stand_in(dx, problem.input_values(), room);
  dy = converted(dy, problem.output_values(), room);
  inner_.backward_data(inner_problem(problem), dy, w, found, room);
  convert_type(device_, problem.input_values(), found, dx);
}

void ConvertingConvolver::backward_weights(const Convolution& problem, ConstValues x,
                                           ConstValues dy, float* dw, const Tensor& workspace) {
  Tensor room = workspace;
  x = converted(x, problem.input_values(), room);
  dy = converted(dy, problem.output_values(), room);
  inner_.backward_weights(inner_problem(problem), x, dy, dw, room);
}

}  // namespace lungo
