"""The detectors' losses in PyTorch, without a loop over boxes. As in the zoo's synthetic data,
only the first image has objects."""

import torch
from nets import YOLO_VALUES
from torch.nn import functional
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
from torchvision.ops import box_convert, box_iou

YOLO_ANCHORS = (
    ((116, 90), (156, 198), (373, 326)),
    ((30, 61), (62, 45), (59, 119)),
    ((10, 13), (16, 30), (33, 23)),
)


def random_boxes() -> torch.Tensor:
    """Eight, by their corners, as shares of the image."""
    return torch.cat([torch.rand(8, 2) * 0.45, 0.55 + torch.rand(8, 2) * 0.45], 1)


def ssd300_priors(device: torch.device) -> torch.Tensor:
    """By their centres and sizes."""
    generator = DefaultBoxGenerator(
        [[2], [2, 3], [2, 3], [2, 3], [2], [2]], scales=[0.1, 0.2, 0.37, 0.54, 0.71, 0.88, 1.05]
    )
    grids = [[side, side] for side in (38, 19, 10, 5, 3, 1)]
    with torch.device("cpu"):  # Where the generator keeps its sizes.
        priors = generator._grid_default_boxes(grids, [300, 300])
    return priors.to(device)


def multibox_loss(
    offsets: torch.Tensor, scores: torch.Tensor, *, priors: torch.Tensor, boxes: torch.Tensor
) -> torch.Tensor:
    overlaps = box_iou(boxes, box_convert(priors, "cxcywh", "xyxy"))
    best, owner = overlaps.max(0)
    best[overlaps.argmax(1)] = 1
    positive = best >= 0.5
    truth, prior = box_convert(boxes, "xyxy", "cxcywh")[owner[positive]], priors[positive]
    centres = (truth[:, :2] - prior[:, :2]) / prior[:, 2:] / 0.1
    targets = torch.cat([centres, (truth[:, 2:] / prior[:, 2:]).log() / 0.2], 1)
    place = functional.smooth_l1_loss(offsets[0, positive], targets, reduction="sum")

    labels = scores.new_zeros(scores.shape[:2], dtype=torch.long)
    labels[0, positive] = 1
    costs = functional.cross_entropy(scores.flatten(0, 1), labels.flatten(), reduction="none")
    costs = costs.view_as(labels)
    found = len(targets)
    hardest = costs[0, ~positive].topk(3 * found).values.sum() + costs[1:].topk(8).values.sum()
    return (place + costs[0, positive].sum() + hardest) / found


def yolo_loss(heads: list[torch.Tensor], boxes: torch.Tensor, size: int) -> torch.Tensor:
    truth = box_convert(boxes, "xyxy", "cxcywh")
    anchors = boxes.new_tensor(YOLO_ANCHORS) / size
    shared = torch.minimum(truth[:, None, 2:], anchors.view(1, -1, 2)).prod(2)
    best = (shared / (truth[:, 2:].prod(1, True) + anchors.prod(2).view(1, -1) - shared)).argmax(1)

    def entropy(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")

    total = boxes.new_zeros(())
    for level, head in enumerate(heads):
        side = head.shape[2]
        values = head.permute(0, 2, 3, 1).unflatten(3, (3, YOLO_VALUES))
        with torch.no_grad():
            along = torch.arange(side, device=head.device)
            cells = torch.stack(torch.meshgrid([along] * 2, indexing="xy"), 2)
            centres = (cells[:, :, None] + values[0, ..., :2].sigmoid()) / side
            found = torch.cat([centres, anchors[level] * values[0, ..., 2:4].exp()], 3)
            overlaps = box_iou(box_convert(found.view(-1, 4), "cxcywh", "xyxy"), boxes)
            counted = head.new_ones(values.shape[:4])
            counted[0] = overlaps.amax(1).view(side, side, 3) <= 0.7

        own, anchor = truth[best // 3 == level], best[best // 3 == level] % 3
        column, row = (own[:, :2] * side).long().unbind(1)
        present = torch.zeros_like(counted)
        present[0, row, column, anchor] = counted[0, row, column, anchor] = 1
        chosen = values[0, row, column, anchor]
        place = entropy(chosen[:, :2], (own[:, :2] * side).frac())
        place = place + (chosen[:, 2:4] - (own[:, 2:] / anchors[level, anchor]).log()).square() / 2
        classes = functional.one_hot(torch.zeros_like(anchor), YOLO_VALUES - 5).float()
        total = total + (place * (2 - own[:, 2:].prod(1, True))).sum()
        total = total + entropy(chosen[:, 5:], classes).sum()
        total = total + (entropy(values[..., 4], present) * counted).sum()
    return total / len(heads[0])
