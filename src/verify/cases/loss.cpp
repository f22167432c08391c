#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

std::vector<LayerCase> loss_cases() {
  return {
      {"Accuracy/best", "", {normal({23, 3}), labels({23}, 3)}},
      {"Accuracy/top_k", "accuracy_param { top_k: 3 }", {normal({23, 7}), labels({23, 1}, 7)}},
      {"Accuracy/ignored",
       "accuracy_param { ignore_label: -1 }",
       {normal({2, 3, 4, 5}), labels({2, 1, 4, 5}, 3, -1)}},
      {"Accuracy/axis", "accuracy_param { axis: -1 }", {normal({5, 7, 3}), labels({5, 7}, 3)}},
      {"Accuracy/each_class",
       "accuracy_param { ignore_label: 1 }",
       {normal({41, 4}), labels({41}, 4, 1)},
       2},
      {"Accuracy/ties", "accuracy_param { top_k: 2 }", {labels({41, 4}, 2), labels({41}, 4)}},

      {"EuclideanLoss/rows", "", {normal({3, 7}), normal({3, 7})}},
      {"EuclideanLoss/other_shape", "loss_weight: 0.3", {normal({2, 3, 2, 2}), normal({2, 12})}},
      {"EuclideanLoss/one_axis", "", {normal({5}), normal({5})}},

      {"SoftmaxWithLoss/weighted", "loss_weight: -2.5", {normal({3, 4}), labels({3, 1, 1, 1}, 4)}},
      {"SoftmaxWithLoss/rows", "", {normal({5, 7}), labels({5}, 7)}},
      {"SoftmaxWithLoss/wide", "", {normal({2, 521}), labels({2}, 521)}, 1, Phase::kTrain, 0.04F},
      {"SoftmaxWithLoss/axis",
       "softmax_param { axis: -1 }",
       {normal({2, 3, 5}), labels({2, 3}, 5)}},
      {"SoftmaxWithLoss/probabilities",
       "loss_weight: [2.5, 0]",
       {normal({2, 3, 2, 2}), labels({2, 2, 2}, 3)},
       2},
      {"SoftmaxWithLoss/valid",
       "loss_param { ignore_label: 255 }",
       {normal({2, 4, 2, 3}), labels({2, 1, 2, 3}, 4, 255)}},
      {"SoftmaxWithLoss/full",
       "loss_param { ignore_label: 0 normalization: FULL }",
       {normal({2, 4, 3}), labels({2, 3}, 4, 0)}},
      {"SoftmaxWithLoss/batch_size",
       "loss_param { ignore_label: -1 normalization: BATCH_SIZE }",
       {normal({2, 4, 3}), labels({2, 3}, 4, -1)}},
      {"SoftmaxWithLoss/none",
       "loss_param { normalization: NONE }",
       {normal({2, 4, 3}), labels({2, 3}, 4)}},
      {"SoftmaxWithLoss/normalize",
       "loss_param { ignore_label: 9 normalize: true }",
       {normal({2, 4, 3}), labels({2, 3}, 4, 9)}},
      {"SoftmaxWithLoss/do_not_normalize",
       "loss_param { normalize: false }",
       {normal({2, 4, 3}), labels({2, 3}, 4)}},
      {"SoftmaxWithLoss/all_ignored",
       "loss_param { ignore_label: 0 }",
       {normal({3, 4}), labels({3}, 1)}},

      {"ContrastiveLoss/pairs",
       "contrastive_loss_param { margin: 4.3 }",
       {normal({12, 9}), normal({12, 9}), labels({12}, 2)},
       1,
       Phase::kTrain,
       0.02F},
      {"ContrastiveLoss/legacy",
       "contrastive_loss_param { margin: 5 legacy_version: true }",
       {normal({9, 3, 1, 1}), normal({9, 3, 1, 1}), labels({9, 1, 1, 1}, 2)}},

      {"HingeLoss/plain", "", {separated({5, 7}), labels({5}, 7)}},
      {"HingeLoss/squared",
       "hinge_loss_param { norm: L2 } loss_weight: 0.3",
       {separated({3, 2, 2, 3}), labels({3, 1}, 12)}},

      {"InfogainLoss/rows", "", {normal({5, 4}), labels({5}, 4), positive({1, 1, 4, 4})}},
      {"InfogainLoss/axis",
       "infogain_loss_param { axis: -1 } loss_param { ignore_label: 7 }",
       {normal({2, 4, 3}), labels({2, 4}, 3, 7), positive({3, 3})}},
      {"InfogainLoss/pixels",
       "loss_param { normalization: BATCH_SIZE }",
       {normal({2, 3, 2, 2}), labels({2, 2, 2}, 3), positive({3, 3})}},
      {"InfogainLoss/probabilities",
       "loss_weight: [2, 0]",
       {normal({5, 4}), labels({5}, 4), positive({4, 4})},
       2},

      {"MultinomialLogisticLoss/rows", "", {positive({5, 7}), labels({5}, 7)}},

      {"SigmoidCrossEntropyLoss/soft", "", {normal({3, 2, 2, 2}), positive({3, 8})}},
      {"SigmoidCrossEntropyLoss/valid",
       "loss_param { ignore_label: -1 normalization: VALID }",
       {normal({3, 7}), labels({3, 7}, 2, -1)}},
      {"SigmoidCrossEntropyLoss/full",
       "loss_param { ignore_label: 255 normalization: FULL }",
       {normal({3, 7}), labels({3, 7}, 2, 255)}},
      {"SigmoidCrossEntropyLoss/normalize",
       "loss_param { normalize: true } loss_weight: 3",
       {normal({3, 7}), labels({3, 7}, 2)}},
  };
}

const RegisterCases kLossCases(loss_cases);

}  // namespace
}  // namespace lungo::verify
