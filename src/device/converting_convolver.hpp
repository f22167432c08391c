// Lets a convolver that knows one type take activations in either.
#pragma once

#include "device/convolution.hpp"

namespace lungo {

/// What is in the other type passes through the start of the workspace.
class ConvertingConvolver : public Convolver {
 public:
  /// `writes_float32` says that `inner` can give that going forward, whatever its type.
  ConvertingConvolver(Device& device, Convolver& inner, DataType type, bool writes_float32 = false)
      : device_(device), inner_(inner), type_(type), writes_float32_(writes_float32) {}

  const char* name() const override { return inner_.name(); }
  Index workspace_floats(const Convolution& problem, Direction direction) override;
  Index prepared_floats(const Convolution& problem) override;
  void prepare(const Convolution& problem, const float* w, float* prepared) override;
  void forward(const Convolution& problem, ConstValues x, const float* w,
               const EpilogueOperands& epilogue, MutableValues y, const Tensor& workspace) override;
  void backward_data(const Convolution& problem, ConstValues dy, const float* w, MutableValues dx,
                     const Tensor& workspace) override;
  void backward_weights(const Convolution& problem, ConstValues x, ConstValues dy, float* dw,
                        const Tensor& workspace) override;

 private:
  /// `values` if they have the inner type, and otherwise room that it takes off the workspace.
  template <typename Values>
  Values stand_in(Values values, Index count, Tensor& workspace) const;
  ConstValues converted(ConstValues values, Index count, Tensor& workspace) const;
  Index room_for_copy(Index count, DataType given) const;
  bool writes(DataType type) const {
    return type == type_ || (writes_float32_ && type == DataType::kFloat32);
  }
  Convolution inner_problem(Convolution problem, Direction direction) const;

  Device& device_;
  Convolver& inner_;
  DataType type_;
  bool writes_float32_;
};

}  // namespace lungo
