// The cross-entropy of each assigned cell's mask: a mean within the object's box, and then over the
// cells. A pixel of the prototypes is to give the share of it that the object covers.
#include "boxes/packed_masks.hpp"
#include "layers/anchor_free/prototypes.hpp"
#include "layers/anchor_free/targets.hpp"
#include "layers/detection/ground_truth_rows.hpp"

namespace lungo::anchor_free {
namespace {

// An assigned cell, and its object's box in the prototypes' pixels.
struct MaskCrop {
  Index object;
  Index left, top, right, bottom;
  float weight;
};

struct MaskProblem {
  // An image's list of assigned cells starts with their count.
  constexpr int* assigned(Index image) const { return lists + image * (coefficients.cells + 1); }

  LUNGO_KERNEL MaskCrop crop(Index cell) const {
    const auto object = static_cast<Index>(targets[cell].object);
    const Box box = prototypes.in_cells(objects[object].box.clipped(), 0);
    const auto from = [](float edge) { return static_cast<Index>(std::ceil(edge)); };
    return {object,         from(box.xmin), from(box.ymin),
            from(box.xmax), from(box.ymax), 1 / std::max(box.area(), 1e-6F)};
  }

  constexpr float covered(Index object, const Cell& pixel) const {
    const PackedMask mask{masks + object * mask_height * row_values, row_values};
    return mask.share_of_square(pixel.row * ratio, pixel.column * ratio, ratio);
  }

  LUNGO_KERNEL float logit(const Cell& at, const Cell& pixel) const {
    return mask_logit(coefficients[at], prototypes[pixel], prototypes.channels);
  }
  LUNGO_KERNEL float slope(const Cell& at, const MaskCrop& crop, const Cell& pixel) const {
    return crop.weight * (sigmoid(logit(at, pixel)) - covered(crop.object, pixel));
  }

  Levels coefficients;
  Levels prototypes;
  const CellTarget* targets;
  const GroundTruthRow* objects;
  Index object_count;
  const float* masks;
  Index mask_height;
  Index row_values;
  Index ratio;  // Of the masks' sides to the prototypes'.
  int* lists;
};

LUNGO_KERNEL void list_assigned(Index image, const MaskProblem& p) {
  int* const list = p.assigned(image);
  list[0] = 0;
  for (int own = 0; own < p.coefficients.cells; ++own) {
    const CellTarget& target = p.targets[image * p.coefficients.cells + own];
    if (target.has_object() && target.object < static_cast<float>(p.object_count))
      list[++list[0]] = own;
  }
}

// Calls `visit(cell, crop, pixel)` for each pixel of one row of the prototypes, in each mask.
template <typename Visit>
LUNGO_KERNEL void along_masks_row(Index line, const MaskProblem& p, const Visit& visit) {
  Cell pixel = p.prototypes.cell(line * p.prototypes.list[0].width);
  const int* const list = p.assigned(pixel.image);
  for (int i = 1; i <= list[0]; ++i) {
    const Index cell = pixel.image * p.coefficients.cells + list[i];
    const MaskCrop crop = p.crop(cell);
    if (pixel.row < crop.top || pixel.row >= crop.bottom) continue;
    const Cell at = p.coefficients.cell(cell);
    for (pixel.column = crop.left; pixel.column < crop.right; ++pixel.column)
      visit(at, crop, pixel);
  }
}

LUNGO_KERNEL void mask_term(Index line, const MaskProblem& p, Terms terms) {
  float loss = 0;
  along_masks_row(line, p, [&](const Cell& at, const MaskCrop& crop, const Cell& pixel) {
    const float logit = p.logit(at, pixel);
    loss += crop.weight * (softplus(logit) - p.covered(crop.object, pixel) * logit);
  });
  const Index rows = p.prototypes.list[0].height;
  const int assigned = p.assigned(line / rows)[0];
  terms.values[line] = loss;
  terms.counts[line] = line % rows == 0 ? static_cast<float>(assigned) : 0;
}

LUNGO_KERNEL void add_scaled(Index count, float factor, Channels from, Channels to) {
  LUNGO_INDEPENDENT
  for (Index k = 0; k < count; ++k) to[k] += factor * from[k];
}

LUNGO_KERNEL void prototype_gradient(Index line, const MaskProblem& p, const float* term_gradient,
                                     const Levels& gradients) {
  along_masks_row(line, p, [&](const Cell& at, const MaskCrop& crop, const Cell& pixel) {
    add_scaled(p.prototypes.channels, *term_gradient * p.slope(at, crop, pixel), p.coefficients[at],
               gradients[pixel]);
  });
}

// `place` counts along the lists, which are nearly empty, so that threads share their images.
LUNGO_KERNEL void coefficient_gradient(Index place, const MaskProblem& p,
                                       const float* term_gradient, const Levels& gradients) {
  const Index image = place / p.coefficients.cells;
  const Index rank = place % p.coefficients.cells;
  if (rank >= p.assigned(image)[0]) return;
  const Index cell = image * p.coefficients.cells + p.assigned(image)[1 + rank];
  const Cell at = p.coefficients.cell(cell);
  if (!gradients.has_values(at)) return;
  const MaskCrop crop = p.crop(cell);
  for (Cell pixel{image, 0, crop.top}; pixel.row < crop.bottom; ++pixel.row) {
    for (pixel.column = crop.left; pixel.column < crop.right; ++pixel.column) {
      add_scaled(p.prototypes.channels, *term_gradient * p.slope(at, crop, pixel),
                 p.prototypes[pixel], gradients[at]);
    }
  }
}

class PrototypeMaskLoss : public Layer {
 public:
  explicit PrototypeMaskLoss(const LayerSpec& spec)
      : levels_(levels_in(spec, 1, kOthers,
                          "each one's coefficients, the prototypes, the targets, the labels and "
                          "the masks")) {}

  void declare(Declaration& d) const override {
    require_targets(d.inputs[levels_ + kTargets], coefficient_levels(d.inputs, levels_));
    require_rows(d.inputs[levels_ + kLabels], levels_ + kLabels, GroundTruthRow::kValues,
                 "labelled boxes");
    if (d.inputs[levels_ + kMasks].rank() != 3)
      throw Error("its last bottom must hold masks", "give the fourth top of AnnotatedData");
    const Shape& prototypes = d.inputs[levels_];
    // A batch of tall images has the bound of wide ones, turned.
    d.loss_output(prototypes[0] * std::max(prototypes[2], prototypes[3]));
    declare_over_levels(d, levels_ + kTargets);
  }

  void reserve(Reservation& r) const override {
    const Shape& targets = r.inputs[levels_ + kTargets];
    r.saved = {targets[0] * (targets[1] + 1)};
  }

  void forward(const Context& c) const override {
    const MaskProblem p = problem_of(c);
    const Shape& prototypes = c.inputs[levels_].shape;
    for (float* terms : {c.terms.values, c.terms.counts})
      c.device.zero(terms, prototypes[0] * std::max(prototypes[2], prototypes[3]));
    parallel_for<list_assigned>(c.device, Tasks{p.prototypes.images}, p);
    parallel_for<mask_term>(c.device, lines_of(p), p, c.terms);
  }

  void backward(const Context& c) const override {
    const MaskProblem p = problem_of(c);
    zero_gradients(c);
    parallel_for<coefficient_gradient>(c.device, Tasks{p.coefficients.batch_cells()}, p,
                                       c.term_gradient, p.coefficients.over(c.input_gradients));
    if (!c.input_gradients[levels_]) return;
    parallel_for<prototype_gradient>(c.device, lines_of(p), p, c.term_gradient,
                                     p.prototypes.over(c.input_gradients.subspan(levels_)));
  }

 private:
  enum AfterLevels { kPrototypes, kTargets, kLabels, kMasks, kOthers };

  static Tasks lines_of(const MaskProblem& p) {
    return {p.prototypes.images * p.prototypes.list[0].height};
  }

  MaskProblem problem_of(const Context& c) const {
    const Shape& prototypes = c.inputs[levels_].shape;
    const Tensor& labels = c.inputs[levels_ + kLabels];
    const Tensor& masks = c.inputs[levels_ + kMasks];
    const Index ratio = masks.shape[1] / prototypes[2];
    if (ratio == 0 || masks.shape[1] % prototypes[2] != 0 ||
        masks.shape[2] != PackedMask::values_in_row(ratio * prototypes[3])) {
      throw Error("the masks' sides are no multiple of the prototypes'",
                  "make the input's sides multiples of the net's largest stride");
    }
    return {{c.inputs.first(levels_), c.layout},
            {c.inputs.subspan(levels_, 1), c.layout},
            targets_in(c.inputs[levels_ + kTargets]),
            reinterpret_cast<const GroundTruthRow*>(labels.data),
            std::min(labels.count() / GroundTruthRow::kValues, masks.shape[0]),
            masks.data,
            masks.shape[1],
            masks.shape[2],
            ratio,
            reinterpret_cast<int*>(c.saved[0].data)};
  }

  int levels_;
};

const RegisterLayer<PrototypeMaskLoss> kPrototypeMaskLoss(
    {.name = "PrototypeMaskLoss",
     .summary = "The loss of masks that are sums of prototypes, from each level's coefficients, "
                "the prototypes, the top of TaskAlignedTargets, the labels and their masks.",
     .inputs = {5, Arity::kAny},
     .outputs = {0, 1},
     .cases = [](Cases& c) {
       c.add_layer("two_levels", "",
                   {normal({2, 9, 2, 2}), normal({2, 9, 1, 1}), normal({2, 9, 6, 8}),
                    positive({2, 5, 7}), objects(2, 2, 1), labels({2, 12, 1}, 65536)})
           .step = 0.05F;
     }});

}  // namespace
}  // namespace lungo::anchor_free
