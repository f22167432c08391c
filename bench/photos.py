"""Times YOLO11n from JPEGs on disk to boxes, in Lungo and with each of Ultralytics' back ends.

A cold start is a whole process for one photo. The time for each photo is what a process takes more
for many, over how many more they are.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from compare import count
from processes import ROOT, run_for_json

# With `dynamic`, an export pads a photo no more than PyTorch and Lungo do.
EXPORTS: dict[str, dict[str, Any]] = {
    "ONNX Runtime": {"format": "onnx", "dynamic": True, "simplify": False},
    "OpenVINO": {"format": "openvino"},
    "OpenVINO, dynamic": {"format": "openvino", "dynamic": True},
    "OpenVINO, int8": {"format": "openvino", "int8": True},
    "OpenVINO, int8, dynamic": {"format": "openvino", "int8": True, "dynamic": True},
}

Detector = Callable[[list[str]], int]  # It returns how many boxes it has found.


class Detectors:
    """Makes each contender's model in `folder`, with int8 calibrated on the photos."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.tool = str(options.lungo.resolve())
        self.threads = options.threads
        self.checkpoint = options.shared.resolve() / "corpus/yolo/yolo11n.pt"
        self.dataset = options.shared.resolve() / "data/coco-sample"
        self.folder = folder

    def lungo(self, *arguments: object) -> dict[str, Any]:
        return run_for_json([self.tool, *map(str, arguments), "--json", "--minloglevel=2"])[0]

    def ultralytics(self, **job: object) -> Any:
        result = self.folder / "result.json"
        job |= {"threads": self.threads, "result": str(result)}
        command = [sys.executable, f"{ROOT}/bench/peers/ultralytics_photos.py", json.dumps(job)]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
        return json.loads(result.read_text())

    def by_lungo(self, model: Path, images: list[str]) -> int:
        found = self.lungo("predict", model, *images, f"--threads={self.threads}", "--gpu=none")
        return sum(len(picture["detections"]) for picture in found["pictures"])

    def by_ultralytics(self, model: str, images: list[str]) -> int:
        return int(self.ultralytics(model=model, images=images))

    def all(self) -> dict[str, Detector]:
        small = self.folder / "small.caffemodel"
        data = self.dataset / "instances.json"
        self.lungo("quantize", self.checkpoint, f"--data={data}", f"--out={small}", "--max_drop=1")
        found: dict[str, Detector] = {
            "Lungo": partial(self.by_lungo, self.checkpoint),
            "Lungo, int8": partial(self.by_lungo, small),
            "Ultralytics: PyTorch": partial(self.by_ultralytics, str(self.checkpoint)),
        }
        shutil.copytree(self.dataset / "images", self.folder / "images")
        listed = self.folder / "data.yaml"
        listed.write_text("train: images\nval: images\nnc: 80\n")
        for number, (name, export) in enumerate(EXPORTS.items()):
            copy = shutil.copy(self.checkpoint, self.folder / f"copy{number}.pt")
            calibration = {"data": str(listed)} if "int8" in export else {}
            model = self.ultralytics(model=str(copy), export=export | calibration)
            found[f"Ultralytics: {name}"] = partial(self.by_ultralytics, model)
        return found


def timed(detect: Detector, images: list[str]) -> tuple[float, int]:
    began = time.perf_counter()
    boxes = detect(images)
    return 1000 * (time.perf_counter() - began), boxes


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--rounds", type=count, default=3, help="turns for each contender")
    parser.add_argument("--repeats", type=count, default=8, help="of the photos, in one turn")
    parser.add_argument("--threads", type=count, default=len(os.sched_getaffinity(0)), help="CPU")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="the data")
    parser.add_argument("--lungo", type=Path, default=ROOT / "build/bin/lungo", help="the tool")
    return parser.parse_args()


def main() -> None:
    options = read_options()
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false")
    with tempfile.TemporaryDirectory() as folder:
        maker = Detectors(options, Path(folder))
        detectors = maker.all()
        photos = sorted(map(str, (maker.dataset / "images").iterdir())) * options.repeats
        turns: dict[str, list[tuple[float, float, float]]] = {name: [] for name in detectors}
        for _ in range(options.rounds):
            for name, detect in detectors.items():
                cold, _ = timed(detect, photos[:1])
                many, boxes = timed(detect, photos)
                turns[name].append((cold, (many - cold) / (len(photos) - 1), boxes / len(photos)))
    print("| | Cold start, ms | Each photo, ms | Boxes in each |\n| --- | --- | --- | --- |")
    for name, own in turns.items():
        start, each, found = map(statistics.median, zip(*own, strict=True))
        print(f"| {name} | {start:.0f} | {each:.1f} | {found:.1f} |")


if __name__ == "__main__":
    main()
