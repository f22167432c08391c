"""Records what Ultralytics' models give, for tests/layers/ultralytics_test.cpp.

The models are the checkpoints in ../shared/corpus/yolo, and the s and m scales with weights from a
table of noise that the test makes again. They run in float64, so that the record has no rounding
of its own. Run this with a Python that has Ultralytics, and YOLO_OFFLINE=1.
"""

import json
import re
import zlib
from pathlib import Path

import numpy as np
import torch
from record_mask_rcnn import noise
from ultralytics.cfg import get_cfg
from ultralytics.nn.tasks import DetectionModel, SegmentationModel
from ultralytics.utils.nms import non_max_suppression

ROOT = Path(__file__).resolve().parents[2]
CHECKPOINTS = ("yolov8n", "yolo11n", "yolo11n-seg", "yolo26n")
RANDOM = ("yolov8s", "yolov8m-seg", "yolo11s-seg", "yolo11m", "yolo26s", "yolo26m")
HEIGHT, WIDTH, CLASSES = 160, 192, 5
MASK_RATIO, DETECTIONS, BUCKETS, SAMPLES = 4, 8, 3, 12
# Image, class from 0, and box. Some overlap, one is at an edge, and two are smaller than two cells.
OBJECTS = (
    (0, 0, (10.5, 21, 71, 141.5)),
    (0, 2, (41, 50.5, 150.5, 131)),
    (0, 4, (161, 13, 166.5, 24)),
    (1, 1, (33, 9, 192, 121.5)),
    (1, 0, (45.5, 25, 181, 113)),
    (1, 3, (9, 129, 21.5, 143)),
)


def rounded(values):
    return [float(f"{value:.6g}") for value in np.ravel(values).tolist()]


def sketch(values):
    """The length, and a few random sums. Two tensors' sums differ by about as much as they do."""
    flat = values.detach().numpy().ravel()
    sums = np.bincount(np.arange(flat.size) % BUCKETS, flat * noise(0, flat.size), BUCKETS)
    return rounded([np.linalg.norm(flat), *sums])


def blob_of(name):
    """The layer and the number of the blob that hold a tensor in Lungo."""
    module, _, part = name.rpartition(".")
    if part.startswith("running_"):
        return module, int(part == "running_var")
    return module + ("/scale" if re.search(r"\bbn\d?$", module) else ""), int(part == "bias")


def randomize(model):
    for name, tensor in model.state_dict().items():
        if not tensor.is_floating_point() or ".dfl." in name:
            continue
        layer, blob = blob_of(name)
        values = noise(zlib.crc32(layer.encode()) % 10007 + blob, tensor.numel())
        if tensor.dim() > 1:
            values = values * np.float32(np.sqrt(5 / tensor[0].numel()))
        else:
            is_box_bias = "cv2" in name and ".bn." not in name
            is_factor = is_box_bias or name.endswith(("running_var", ".weight"))
            values = np.float32(is_factor) + np.float32(0.25) * values
        tensor.copy_(torch.from_numpy(values).view_as(tensor))


def batch():
    """Ellipses on noise. A mask has whole pixels of the prototypes."""
    # Another seed may leave two values of a pooling so close that rounding picks the maximum.
    images = torch.from_numpy(noise(2, 6 * HEIGHT * WIDTH) / 4 + 0.25).view(2, 3, HEIGHT, WIDTH)
    y, x = torch.meshgrid(torch.arange(HEIGHT), torch.arange(WIDTH), indexing="ij")
    y, x = y // MASK_RATIO * MASK_RATIO + 2.0, x // MASK_RATIO * MASK_RATIO + 2.0
    masks = []
    for image, label, (left, top, right, bottom) in OBJECTS:
        across = (2 * x - left - right) / (right - left)
        down = (2 * y - top - bottom) / (bottom - top)
        inside = across**2 + down**2 < 1
        images[image, label % 3] += 0.25 * inside
        masks.append(inside[::MASK_RATIO, ::MASK_RATIO])
    corners = torch.tensor([box for _, _, box in OBJECTS]) / torch.tensor([WIDTH, HEIGHT] * 2)
    near, far = corners[:, :2], corners[:, 2:]
    return {
        "img": images.double(),
        "batch_idx": torch.tensor([float(image) for image, _, _ in OBJECTS]),
        "cls": torch.tensor([[float(label)] for _, label, _ in OBJECTS]),
        "bboxes": torch.cat([(near + far) / 2, far - near], 1),
        "masks": torch.stack(masks).double(),
    }


def raw_outputs(model, images):
    """By the names of Lungo's blobs, and then what the model makes of them."""
    head = model.model[-1]
    one_to_one = hasattr(head, "one2one_cv2")
    if one_to_one:
        model.end2end = True
    prefix = "one2one_" if one_to_one else ""
    ends = {f"{prefix}cv{kind}.{level}" for kind in (2, 3, 4) for level in range(5)} | {"proto"}
    raw = {}
    hooks = [
        module.register_forward_hook(lambda _, __, out, name=name: raw.update({name: out}))
        for name, module in head.named_modules()
        if name in ends
    ]
    with torch.no_grad():
        decoded = model.eval()(images)[0]
    for hook in hooks:
        hook.remove()
    named = {f"model.{head.i}.{name}": values for name, values in sorted(raw.items())}
    return named, decoded[0] if isinstance(decoded, tuple) else decoded


def record_prediction(model, images):
    raw, decoded = raw_outputs(model, images)
    head = model.model[-1]
    one_to_one = hasattr(head, "one2one_cv2")
    found = decoded if one_to_one else non_max_suppression(decoded, 0.001, 0.7, nc=head.nc)
    scale = torch.tensor([WIDTH, HEIGHT] * 2)
    return {
        "outputs": {
            name: {
                "sketch": sketch(values),
                "samples": rounded(values.numpy().ravel()[:: values.numel() // SAMPLES + 1]),
            }
            for name, values in raw.items()
        },
        "detections": [
            rounded([image, row[5] + 1, row[4], *(row[:4] / scale).clip(0, 1)])
            for image, rows in enumerate(found)
            for row in rows[:DETECTIONS]
            if row[4] > 0.001
        ],
    }


def assigned_in(result):
    """The image, the cell, the object's row and the score of each cell that has one."""
    _, _, scores, has_object, own_row = result
    first_rows = [[image for image, _, _ in OBJECTS].index(image) for image in (0, 1)]
    return [
        [image, cell, first_rows[image] + int(own_row[image, cell]), *rounded(score)]
        for image, cell in has_object.nonzero().tolist()
        if (score := scores[image, cell].sum().item()) > 0
    ]


def record_training(model, inputs):
    model.args = get_cfg(overrides={"overlap_mask": False})
    model.train()
    for name, weight in model.named_parameters():
        weight.requires_grad_(".dfl." not in name)
    criterion = model.init_criterion()
    heads = {"loss": getattr(criterion, "one2many", criterion)}
    if hasattr(criterion, "one2one"):
        heads["one2one_loss"] = criterion.one2one
    predictions = model(inputs["img"])
    record = {"assigned": {}, "losses": {}}
    for name, own in heads.items():
        own.assigner.register_forward_hook(
            lambda _, __, out, name=name: record["assigned"].update({name: assigned_in(out)})
        )
        part = {"loss": "one2many", "one2one_loss": "one2one"}[name]
        terms = own(predictions.get(part, predictions), inputs)[0].detach() / 2
        box, *mask, classes, distances = terms[: 4 if "proto" in predictions else 3].tolist()
        record["losses"] |= {f"{name}_box": (box + distances) / 7.5, f"{name}_class": classes / 0.5}
        record["losses"] |= {f"{name}_mask": value / 7.5 for value in mask}
    (criterion(predictions, inputs)[0].sum() / 2).backward()
    gradients = {}
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            own = torch.zeros_like(weight) if weight.grad is None else weight.grad
            gradients.setdefault(blob_of(name)[0], []).append(sketch(own))
    return record | {"gradients": gradients}


def main():
    torch.set_default_dtype(torch.float64)
    inputs = batch()
    folder = ROOT / "tests/layers/ultralytics"
    folder.mkdir(exist_ok=True)
    for name in CHECKPOINTS + RANDOM:
        if name in CHECKPOINTS:
            path = ROOT.parent / f"shared/corpus/yolo/{name}.pt"
            model = torch.load(path, weights_only=False)["model"]
        else:
            kind = SegmentationModel if name.endswith("-seg") else DetectionModel
            model = kind(f"{name}.yaml", nc=CLASSES, verbose=False)
            randomize(model)
        model.double()
        record = {"objects": OBJECTS} | record_prediction(model, inputs["img"])
        if hasattr(model.model[-1], "one2one_cv2"):
            model.end2end = False
        record |= record_training(model, inputs)
        (folder / f"{name}.json").write_text(json.dumps(record, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
