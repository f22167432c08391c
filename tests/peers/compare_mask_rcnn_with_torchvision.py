"""Holds the zoo's mask_rcnn_r50_fpn to torchvision's maskrcnn_resnet50_fpn.

Both get one seeded state and two generated images of different sizes. Detections, masks, the five
losses and every gradient must agree. There is room for all anchors and RoIs, so neither side's
sampler has a choice. Run this with a Python that has torchvision and safetensors.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

TOLERANCE = 1e-3
# Of millions of ReLUs, a few have an input so near 0 that rounding decides whether they pass a
# gradient. That shows in the weights before them, relative to gradients that are small.
RELU_TOLERANCE = 1e-2
ROOT = Path(__file__).resolve().parents[2]
CLASSES, HEIGHT, WIDTHS = 3, 150, (220, 200)
PROPOSALS, DETECTIONS, ROIS, ANCHORS = 40, 10, 192, 100_000
RATE = 1024  # Of one plain SGD step, which then shows each gradient with all its digits.
SETTINGS = (
    f"--set=classes={CLASSES},size={HEIGHT},pretrained=true,proposals={PROPOSALS},rois={ROIS},"
    f"test_proposals={PROPOSALS},detections={DETECTIONS},anchor_samples={ANCHORS},train_data=lmdb"
)
SOLVER = f"""
net: "train.prototxt" base_lr: {RATE} lr_policy: "fixed" max_iter: 1 display: 1
snapshot_prefix: "step"
"""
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


def seeded_model() -> MaskRCNN:
    """What maskrcnn_resnet50_fpn builds for trained weights, with values that tell parts apart."""
    torch.manual_seed(0)
    model = MaskRCNN(
        resnet_fpn_backbone(backbone_name="resnet50", weights=None, trainable_layers=3),
        num_classes=CLASSES + 1,
        min_size=HEIGHT,
        rpn_pre_nms_top_n_train=PROPOSALS,
        rpn_post_nms_top_n_train=PROPOSALS,
        rpn_pre_nms_top_n_test=PROPOSALS,
        rpn_post_nms_top_n_test=PROPOSALS,
        rpn_batch_size_per_image=ANCHORS,
        box_batch_size_per_image=ROIS,
        box_detections_per_img=DETECTIONS,
    )
    for name, values in model.state_dict().items():
        if name.endswith(("bias", "running_mean")):
            values.normal_(0, 0.05)
        elif values.dim() == 1:
            values.uniform_(0.7, 1.3).mul_(0.3 if name.endswith("bn3.weight") else 1)
        elif "cls_" in name:
            values.mul_(4)
    return model


def scene(index: int) -> tuple[np.ndarray, dict[str, torch.Tensor]]:
    draw = np.random.default_rng(index)
    pixels = draw.integers(0, 100, (HEIGHT, WIDTHS[index], 3), dtype=np.uint8)
    y, x = np.mgrid[:HEIGHT, : WIDTHS[index]] + 0.5
    masks = []
    for _, (left, top, right, bottom) in OBJECTS[index]:
        across = (2 * x - left - right) / (right - left)
        down = (2 * y - top - bottom) / (bottom - top)
        masks.append(across**2 + down**2 < 1)
        pixels[masks[-1]] = draw.integers(100, 256, 3)
    return pixels, {
        "labels": torch.tensor([label for label, _ in OBJECTS[index]]),
        "boxes": torch.tensor([box for _, box in OBJECTS[index]], dtype=torch.float32),
        "masks": torch.tensor(np.array(masks), dtype=torch.uint8),
    }


def write_coco(folder: Path, scenes: list) -> None:
    images, annotations = [], []
    for index, (pixels, target) in enumerate(scenes):
        Image.fromarray(pixels).save(folder / f"{index}.png")
        height, width, _ = pixels.shape
        images.append({"id": index, "file_name": f"{index}.png", "height": height, "width": width})
        for (label, box), mask in zip(OBJECTS[index], target["masks"].numpy(), strict=True):
            edges = np.flatnonzero(np.diff(mask.T.ravel(), prepend=0))
            runs = np.diff(edges, prepend=0, append=mask.size).tolist()
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": index,
                    "category_id": label,
                    "bbox": [box[0], box[1], box[2] - box[0], box[3] - box[1]],
                    "segmentation": {"size": [height, width], "counts": runs},
                }
            )
    categories = [{"id": label, "name": f"class{label}"} for label in range(1, CLASSES + 1)]
    dataset = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "scenes.json").write_text(json.dumps(dataset))


def fields(message: memoryview, wanted: int) -> Iterator[memoryview]:
    """The fields of one number in a protobuf message that holds only integers and byte strings."""
    at = 0

    def integer() -> int:
        nonlocal at
        value = shift = 0
        while True:
            value |= (message[at] & 127) << shift
            shift, at = shift + 7, at + 1
            if message[at - 1] < 128:
                return value

    while at < len(message):
        key, value = integer(), integer()
        if key & 7 == 2:
            at += value
            if key >> 3 == wanted:
                yield message[at - value : at]


def read_caffemodel(path: Path) -> dict[str, np.ndarray]:
    """The first two blobs of each layer, under PyTorch's names."""
    found = {}
    for layer in fields(memoryview(path.read_bytes()), 100):
        name = bytes(next(fields(layer, 1))).decode()
        for part, blob in zip(("weight", "bias"), fields(layer, 7), strict=False):
            found[f"{name}.{part}"] = np.frombuffer(next(fields(blob, 5)), np.float32)
    return found


class Comparison:
    def __init__(self, lungo: Path, flags: list[str], folder: Path) -> None:
        self.lungo = lungo
        self.flags = flags
        self.folder = folder
        self.failures = 0
        self.model = seeded_model()
        self.scenes = [scene(index) for index in range(len(WIDTHS))]
        self.pictures = [torch.tensor(pixels).permute(2, 0, 1) / 255 for pixels, _ in self.scenes]
        self.net = ROOT / "models/mask_rcnn_r50_fpn/net.prototxt"

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [self.lungo, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(f"error: lungo {' '.join(arguments)} failed:\n{done.stderr[-2000:]}")
        return done

    def report(self, what: str, gap: float, tolerance: float = TOLERANCE) -> None:
        self.failures += not gap <= tolerance
        print(f"{'ok' if gap <= tolerance else 'FAILED':6} {what}: within {gap:.1e}")

    def compare(self, what: str, ours: np.ndarray, theirs: torch.Tensor) -> None:
        same_shape = ours.shape == tuple(theirs.shape) and ours.size > 0
        gap = np.abs(ours - theirs.numpy()).max() if same_shape else np.inf
        self.report(f"{what}, {ours.shape}", gap)

    def save_state(self, renamings: tuple = ()) -> str:
        state = {}
        for name, values in self.model.state_dict().items():
            stored = name
            for pattern, replacement in renamings:
                stored = re.sub(pattern, replacement, stored)
            state[stored] = values
        save_file(state, self.folder / "model.safetensors")
        return "--weights=model.safetensors"

    @torch.no_grad()
    def check_detections(self) -> None:
        model = self.model.eval()
        batch, _ = model.transform(self.pictures)
        features = model.backbone(batch.tensors)
        found, _ = model.roi_heads(features, model.rpn(batch, features)[0], batch.image_sizes)
        theirs = {key: torch.cat([one[key] for one in found]) for key in found[0]}

        np.save(self.folder / "data.npy", batch.tensors.numpy())
        np.save(self.folder / "im_info.npy", [(*size, 1) for size in batch.image_sizes])
        weights = self.save_state(OLD_NAMES)
        arguments = [f"--model={self.net}", weights, SETTINGS, "--out=out", *self.flags]
        self.run("predict", *arguments, "data.npy", "im_info.npy")
        rows = np.load(self.folder / "out/detection_out.npy")[0, 0]
        height, width = batch.tensors.shape[2:]
        self.compare("labels", rows[:, 1], theirs["labels"])
        self.compare("scores", rows[:, 2], theirs["scores"])
        self.compare("boxes in pixels", rows[:, 3:] * ([width, height] * 2), theirs["boxes"])
        self.compare("masks", np.load(self.folder / "out/detection_masks.npy"), theirs["masks"])

    def check_training(self) -> None:
        losses = self.model.train()(self.pictures, [target for _, target in self.scenes])
        sum(losses.values()).backward()

        write_coco(self.folder, self.scenes)
        self.run("convert", "scenes.json", "lmdb")
        net = self.run("expand", SETTINGS, str(self.net)).stdout
        (self.folder / "train.prototxt").write_text(net.replace("mirror: true", "mirror: false"))
        (self.folder / "solver.prototxt").write_text(SOLVER)
        log = self.run("train", "--solver=solver.prototxt", self.save_state(), *self.flags).stderr
        for name, loss in losses.items():
            ours = float(re.search(rf"{name} = (\S+)", log)[1])
            self.report(f"{name} of {loss.item():.4f}, relative", abs(ours / loss.item() - 1))

        stepped = read_caffemodel(self.folder / "step_iter_1.caffemodel")
        gaps, shares, moved = [], [], []
        for name, values in self.model.named_parameters():
            step = values.detach().numpy().ravel() - stepped[name.removeprefix("backbone.body.")]
            if values.grad is None:
                moved.append(np.abs(step).max())
                continue
            gradient = values.grad.numpy().ravel()
            gaps.append(np.abs(step / RATE - gradient).max())
            shares.append(np.linalg.norm(step / RATE - gradient) / np.linalg.norm(gradient))
        self.report(f"gradients of {len(gaps)} weights", np.max(gaps))
        self.report("the same relative to their norms, the median", np.median(shares))
        self.report("the same relative to their norms, the worst", np.max(shares), RELU_TOLERANCE)
        self.report(f"{len(moved)} frozen weights", max(moved))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to the tool.")
    parser.add_argument("--lungo", type=Path, default=ROOT / "build/bin/lungo", help="the tool")
    options, flags = parser.parse_known_args()
    if not options.lungo.is_file():
        parser.error(f"there is no {options.lungo}")

    with tempfile.TemporaryDirectory() as folder:
        comparison = Comparison(options.lungo.resolve(), flags, Path(folder))
        comparison.check_detections()
        comparison.check_training()
    sys.exit(1 if comparison.failures else 0)


if __name__ == "__main__":
    main()
