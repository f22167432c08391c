#include "device/converting_convolver.hpp"

#include "device/elementwise.hpp"

namespace lungo {
namespace {

Index room_for_copy(Index count, Precision given, Precision wanted) {
  return given == wanted ? 0 : aligned(floats_for(count, wanted));
}

}  // namespace

// The input or the output, or the gradient of either, with room for its copy if it needs one.
class ConvertingConvolver::Side {
 public:
  Side(Device& device, Index count, Precision given, Precision wanted, const Tensor& room)
      : device_(device), count_(count), given_(given), wanted_(wanted), room_(room) {}

  bool converts() const { return given_ != wanted_; }
  Tensor rest_of_room() const {
    const Index taken = room_for_copy(count_, given_, wanted_);
    return {room_.data + taken, {room_.count() - taken}};
  }

  const float* to_read(const float* values) const {
    if (!converts()) return values;
    convert_precision(device_, count_, {values, given_}, room_.data);
    return room_.data;
  }
  float* to_write(float* values) const { return converts() ? room_.data : values; }
  void finish_writing(float* values) const {
    if (converts()) convert_precision(device_, count_, {room_.data, wanted_}, values);
  }

 private:
  Device& device_;
  Index count_;
  Precision given_;
  Precision wanted_;
  Tensor room_;
};

ConvertingConvolver::Side ConvertingConvolver::input_side(const Convolution& problem,
                                                          const Tensor& workspace) const {
  return {device_, problem.input_values(), problem.input_precision, precision_, workspace};
}

ConvertingConvolver::Side ConvertingConvolver::output_side(const Convolution& problem,
                                                           const Side& input) const {
  return {device_, problem.output_values(), problem.output_precision, precision_,
          input.rest_of_room()};
}

// The addend has the output's precision, so the whole tail waits until the output has it too.
Convolution ConvertingConvolver::inner_problem(Convolution problem) const {
  if (problem.output_precision != precision_) {
    problem.has_bias = problem.has_addend = false;
    problem.slope = 1;
  }
  problem.input_precision = problem.output_precision = precision_;
  return problem;
}

Index ConvertingConvolver::workspace_floats(const Convolution& problem, Direction direction) {
  return room_for_copy(problem.input_values(), problem.input_precision, precision_) +
         room_for_copy(problem.output_values(), problem.output_precision, precision_) +
         inner_.workspace_floats(inner_problem(problem), direction);
}

void ConvertingConvolver::forward(const Convolution& problem, const float* x, const float* w,
                                  Addends addends, float* y, const Tensor& workspace) {
  const Side in = input_side(problem, workspace);
  const Side out = output_side(problem, in);
  inner_.forward(inner_problem(problem), in.to_read(x), w, out.converts() ? Addends{} : addends,
                 out.to_write(y), out.rest_of_room());
  out.finish_writing(y);
  if (out.converts()) apply_tail(device_, problem, addends, y);
}

void ConvertingConvolver::backward_data(const Convolution& problem, const float* dy, const float* w,
                                        float* dx, const Tensor& workspace) {
  const Side in = input_side(problem, workspace);
  const Side out = output_side(problem, in);
  inner_.backward_data(inner_problem(problem), out.to_read(dy), w, in.to_write(dx),
                       out.rest_of_room());
  in.finish_writing(dx);
}

void ConvertingConvolver::backward_weights(const Convolution& problem, const float* x,
                                           const float* dy, float* dw, const Tensor& workspace) {
  const Side in = input_side(problem, workspace);
  const Side out = output_side(problem, in);
  inner_.backward_weights(inner_problem(problem), in.to_read(x), out.to_read(dy), dw,
                          out.rest_of_room());
}

}  // namespace lungo
