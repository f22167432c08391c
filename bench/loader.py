"""Counts the training pictures that one core makes for YOLO11n, in Lungo and in Ultralytics.

Both make 640x640 mosaics from JPEGs, with their default augmentation and caches. The photos are
repeated until they are too many for those. A figure is the pictures that a long turn makes more
than a short one, over the seconds of CPU that its process takes more.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from compare import count
from processes import ROOT

BATCH = 16
SHORT_TURN = 20  # Batches, which fill the caches.
LEAST_PHOTOS = 1500
DATASETS = {"BCCD": "data/bccd", "COCO": "data/coco-sample/instances.json"}
NET = """
import: "blocks/anchor_free.prototxt"
var { train_data: "train_lmdb"  batch: 16  size: 640 }
layer { name: "data" type: "AnchorFreeImages" }
layer { name: "unused" type: "Silence" bottom: "data" }
layer { name: "loss" type: "Reduction" bottom: "label" top: "loss" loss_weight: 1 }
"""


class Loaders:
    """Writes the same photos into `folder` in each one's format."""

    def __init__(self, tool: Path, data: Path, folder: Path) -> None:
        self.tool = tool.resolve()
        self.folder = folder
        self.run(self.tool, "convert", data.resolve(), "yolo", "--to=yolo")
        files = [path for path in folder.glob("yolo/*/**/*") if path.is_file()]
        for copy in range(2 * LEAST_PHOTOS // len(files)):
            for path in files:
                shutil.copy(path, path.with_stem(f"{path.stem}_{copy}"))
        self.run(self.tool, "convert", "yolo", "train_lmdb")
        (folder / "net.prototxt").write_text(NET)
        (folder / "solver.prototxt").write_text(
            'net: "net.prototxt" base_lr: 0 lr_policy: "fixed" snapshot_after_train: false'
        )

    def run(self, *command: object) -> float:
        """Returns its seconds of CPU."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(
            list(map(str, command)), cwd=self.folder, capture_output=True, text=True
        )
        if done.returncode != 0:
            sys.exit(done.stderr)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def by_lungo(self, batches: int) -> float:
        flags = (
            "--solver=solver.prototxt",
            f"--set=max_iter={batches}",
            "--gpu=none",
            "--threads=1",
        )
        return self.run(self.tool, "train", *flags)

    def by_ultralytics(self, batches: int) -> float:
        job = {"folder": "yolo", "batch": BATCH, "batches": batches}
        return self.run(sys.executable, ROOT / "bench/peers/ultralytics_loader.py", json.dumps(job))


def pictures_per_second(load: Callable[[int], float], batches: int) -> float:
    return BATCH * batches / (load(batches + SHORT_TURN) - load(SHORT_TURN))


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--rounds", type=count, default=3, help="turns for each contender")
    parser.add_argument("--batches", type=count, default=60, help="that a long turn has more")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="the data")
    parser.add_argument("--lungo", type=Path, default=ROOT / "build/bin/lungo", help="the tool")
    return parser.parse_args()


def main() -> None:
    options = read_options()
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", OMP_NUM_THREADS="1")
    print(
        "| Pictures a second on one core | Lungo | Ultralytics | Ratio |\n| --- | --- | --- | --- |"
    )
    for name, data in DATASETS.items():
        with tempfile.TemporaryDirectory() as folder:
            loaders = Loaders(options.lungo, options.shared / data, Path(folder))
            contenders = (loaders.by_lungo, loaders.by_ultralytics)
            turns = [
                [pictures_per_second(load, options.batches) for load in contenders]
                for _ in range(options.rounds)
            ]
            ours, theirs = map(statistics.median, zip(*turns, strict=True))
            print(f"| {name} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
