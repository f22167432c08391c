"""Records what torchvision's Mask R-CNN gives, for tests/layers/mask_rcnn_test.cpp.

The model is maskrcnn_resnet50_fpn with a narrower pyramid and heads. Its weights and two images of
different sizes come from a table of noise that the test makes again. There is room for all anchors
and RoIs, so neither side's sampler has a choice. Run this with a Python that has torchvision.
"""

import json
import re
from pathlib import Path

import numpy as np
import torch
import torchvision
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import FrozenBatchNorm2d

RECORD = Path(__file__).resolve().parents[1] / "layers/mask_rcnn_torchvision.json"
CLASSES, HEIGHT, WIDTHS = 3, 150, (220, 200)
CHANNELS, HIDDEN = 32, 64
PROPOSALS, DETECTIONS, ROIS, ANCHORS = 40, 10, 192, 100_000
SETTINGS = (
    f"classes={CLASSES},size={HEIGHT},channels={CHANNELS},hidden={HIDDEN},pretrained=true,"
    f"proposals={PROPOSALS},test_proposals={PROPOSALS},rois={ROIS},detections={DETECTIONS},"
    f"anchor_samples={ANCHORS}"
)
# The class, and the box that an ellipse fills. Two reach their image's edge.
OBJECTS = (
    ((1, (10, 20, 70, 140)), (3, (90, 5, 220, 150)), (2, (60, 60, 85, 80))),
    ((2, (30, 10, 200, 120)), (1, (5, 100, 45, 145))),
)
# The names in the published COCO checkpoint.
OLD_NAMES = (
    (r"(rpn\.head\.conv)\.0\.0", r"\1"),
    (r"(fpn\.\w+_blocks\.\d)\.0", r"\1"),
    (r"mask_head\.(\d)\.0", lambda found: f"mask_head.mask_fcn{int(found[1]) + 1}"),
)
# Primes, so that neither falls in step with a tensor's axes.
PERIOD, BUCKETS = 65521, 31


def noise(seed: int, count: int) -> np.ndarray:
    """Values in [-1, 1) that are exact in float32."""
    bits = np.arange(PERIOD, dtype=np.uint32)
    for _ in range(3):
        bits = (bits ^ (bits >> 15)) * np.uint32(0x9E3779B1)
    table = (bits >> 16).astype(np.float32) / 32768 - 1
    return table[(seed * 7919 + np.arange(count)) % PERIOD]


def rounded(values: np.ndarray | torch.Tensor) -> list[float]:
    return [float(f"{value:.7g}") for value in values.ravel().tolist()]


def sketch(values: torch.Tensor) -> list[float]:
    """A few random sums. Two tensors' sketches differ by about the share that they do."""
    flat = values.double().numpy().ravel()
    return rounded(np.bincount(np.arange(flat.size) % BUCKETS, flat * noise(0, flat.size), BUCKETS))


def build_model() -> MaskRCNN:
    body = torchvision.models.resnet50(norm_layer=FrozenBatchNorm2d)
    for name, values in body.named_parameters():
        values.requires_grad_(name.startswith(("layer2", "layer3", "layer4")))
    stages = {f"layer{level + 1}": str(level) for level in range(4)}
    return MaskRCNN(
        BackboneWithFPN(body, stages, [256, 512, 1024, 2048], CHANNELS),
        box_head=TwoMLPHead(CHANNELS * 7 * 7, HIDDEN),
        box_predictor=FastRCNNPredictor(HIDDEN, CLASSES + 1),
        mask_head=MaskRCNNHeads(CHANNELS, [CHANNELS] * 4, 1),
        mask_predictor=MaskRCNNPredictor(CHANNELS, CHANNELS, CLASSES + 1),
        min_size=HEIGHT,
        rpn_pre_nms_top_n_train=PROPOSALS,
        rpn_post_nms_top_n_train=PROPOSALS,
        rpn_pre_nms_top_n_test=PROPOSALS,
        rpn_post_nms_top_n_test=PROPOSALS,
        rpn_batch_size_per_image=ANCHORS,
        box_batch_size_per_image=ROIS,
        box_detections_per_img=DETECTIONS,
    )


def centre_and_spread(name: str, values: torch.Tensor) -> list[float]:
    """They keep every layer's output near 1, so that no score saturates."""
    if name.endswith(("bias", "running_mean")):
        return [0, 0.08]
    if values.dim() == 1:
        return [0.2, 0.06] if name.endswith("bn3.weight") else [1, 0.3]
    gain = 0.1 if "bbox_pred" in name else 0.4 if "fpn" in name else 1
    return [0, round(gain * (6 / values[0].numel()) ** 0.5, 4)]


def seed_weights(model: MaskRCNN) -> dict[str, dict]:
    tensors = {}
    for seed, (name, values) in enumerate(model.state_dict().items()):
        centre, spread = centre_and_spread(name, values)
        values.view(-1).copy_(torch.tensor(centre + spread * noise(seed, values.numel())))
        stored = name
        for pattern, replacement in OLD_NAMES:
            stored = re.sub(pattern, replacement, stored)
        tensors[name] = {"name": stored, "shape": list(values.shape), "range": [centre, spread]}
    return tensors


def scene(index: int) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
    shape = (HEIGHT, WIDTHS[index], 3)
    pixels = (noise(index, np.prod(shape)).reshape(shape) * 64 + 64).astype(np.uint8)
    y, x = np.mgrid[:HEIGHT, : WIDTHS[index]] + 0.5
    masks = []
    for label, (left, top, right, bottom) in OBJECTS[index]:
        across = (2 * x - left - right) / (right - left)
        down = (2 * y - top - bottom) / (bottom - top)
        masks.append(across**2 + down**2 < 1)
        pixels[masks[-1], label - 1] |= 128
    return torch.tensor(pixels).permute(2, 0, 1) / 255, {
        "labels": torch.tensor([label for label, _ in OBJECTS[index]]),
        "boxes": torch.tensor([box for _, box in OBJECTS[index]], dtype=torch.float32),
        "masks": torch.tensor(np.array(masks), dtype=torch.uint8),
    }


@torch.no_grad()
def detect(model: MaskRCNN, images: list[torch.Tensor]) -> list[dict]:
    batch, _ = model.eval().transform(images)
    features = model.backbone(batch.tensors)
    found, _ = model.roi_heads(features, model.rpn(batch, features)[0], batch.image_sizes)
    return [
        {
            "image": image,
            "label": label.item(),
            "score": rounded(score)[0],
            "box": rounded(box),
            "mask": sketch(mask - 0.5),
        }
        for image, one in enumerate(found)
        for label, score, box, mask in zip(
            one["labels"], one["scores"], one["boxes"], one["masks"], strict=True
        )
    ]


def main() -> None:
    model = build_model()
    tensors = seed_weights(model)
    images, targets = zip(*map(scene, range(len(WIDTHS))), strict=True)
    detections = detect(model, list(images))
    losses = model.train()(list(images), list(targets))
    sum(losses.values()).backward()
    for name, values in model.named_parameters():
        tensors[name]["layer"] = name.removeprefix("backbone.body.").rpartition(".")[0]
        if values.grad is not None:
            tensors[name]["gradient"] = sketch(values.grad)
    record = {
        "torchvision": torchvision.__version__,
        "settings": SETTINGS,
        "images": [
            {"width": width, "height": HEIGHT, "objects": objects}
            for width, objects in zip(WIDTHS, OBJECTS, strict=True)
        ],
        "losses": {name: rounded(loss)[0] for name, loss in losses.items()},
        "detections": detections,
        "tensors": list(tensors.values()),
    }
    RECORD.write_text(json.dumps(record, separators=(",", ":")).replace('{"', '\n{"')[1:] + "\n")


if __name__ == "__main__":
    main()
