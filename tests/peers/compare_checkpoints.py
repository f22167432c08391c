"""Saves checkpoints of several kinds with Ultralytics, and compares Lungo's outputs for each.

YOLO_OFFLINE=1 PYTHON_WITH_ULTRALYTICS tests/peers/compare_checkpoints.py build/bin/lungo
"""

import copy
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from record_ultralytics import randomize, raw_outputs
from ultralytics.nn.tasks import DetectionModel, SegmentationModel

OWN = {
    "nc": 2,
    "activation": "torch.nn.Hardswish()",
    "backbone": [
        [-1, 1, "Conv", [8, 5, 2]],
        [-1, 1, "nn.MaxPool2d", [2, 2, 0]],
        [-1, 2, "C3", [16]],
        [-1, 1, "DWConv", [16, 3, 2]],
        [-1, 2, "Bottleneck", [16]],
        [-1, 1, "Conv", [128, 3, 2]],
        [-1, 1, "C2PSA", [128]],
        [-1, 1, "SPPF", [24, 3]],
    ],
    "head": [[[4, 7], 1, "Detect", ["nc"]]],
}


def released(model):
    return {"model": model}


def in_training(model):
    """As a last.pt is."""
    ema = copy.deepcopy(model).to(memory_format=torch.channels_last)
    state = torch.optim.AdamW(model.parameters()).state_dict()
    return {"epoch": 3, "model": None, "ema": ema, "optimizer": state, "fitness": np.float64(0.5)}


def fused(model):
    return {"model": copy.deepcopy(model).fuse(verbose=False)}


# The last changes the activation of every later model.
CASES = (
    ("yolov8s.yaml", 3, released),
    ("yolov8m-seg.yaml", 3, in_training),
    ("yolo11s.yaml", 3, fused),
    ("yolo11m-seg.yaml", 3, torch.nn.Module.state_dict),
    ("yolo11l.yaml", 1, released),
    ("yolo26s.yaml", 3, torch.nn.Module.state_dict),
    ("yolo26m.yaml", 3, fused),
    ("yolov5n.yaml", 3, released),
    ("yolov8n-p2.yaml", 3, released),
    ("yolov8n-p6.yaml", 3, released),
    (OWN, 3, released),
)


def difference(lungo, folder, config, channels, saved):
    kind = SegmentationModel if "-seg" in str(config) else DetectionModel
    model = kind(config, ch=channels, nc=7, verbose=False).eval()
    randomize(model)
    images = torch.rand(2, channels, 128, 192)
    theirs, _ = raw_outputs(model, images)
    torch.save(saved(model), folder / "model.pt")
    np.save(folder / "images.npy", images.numpy())
    quiet = ["--json", "--minloglevel=2"]
    subprocess.check_output([lungo, "import", "model.pt", "--out=own", *quiet], cwd=folder)
    predict = [lungo, "predict", "own", "images.npy", "--out=out", f"--blobs={','.join(theirs)}"]
    blobs = json.loads(subprocess.check_output(predict + quiet, cwd=folder))["blobs"]
    return max(
        np.abs(np.load(folder / blobs[name]["file"]) - values.numpy()).max()
        for name, values in theirs.items()
    )


def main():
    worst = 0
    for config, channels, saved in CASES:
        with tempfile.TemporaryDirectory() as folder:
            found = difference(Path(sys.argv[1]).resolve(), Path(folder), config, channels, saved)
        print(f"{config if config is not OWN else 'own':20}{saved.__name__:14}{found:.1e}")
        worst = max(worst, found)
    return int(not worst < 1e-3)


if __name__ == "__main__":
    sys.exit(main())
