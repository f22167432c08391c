"""One training of Lungo or of Ultralytics, and pycocotools' scores of its weights along the way."""

import contextlib
import io
import json
import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from processes import ROOT, run_for_json
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

LOWEST_SCORE = 0.001
POINTS_ON_CURVE = 5  # As many as a run of Lungo has snapshots.
PEER_BATCH = 8


@dataclass(frozen=True)
class Dataset:
    """Lungo trains on `source` as it is. `folder` gets the copies that the others read."""

    source: Path
    train_split: str
    test_split: str
    checkpoint: Path
    measures: tuple[str, ...]  # By pycocotools' names: "bbox", and perhaps "segm".
    folder: Path

    @property
    def test_images(self) -> Path:
        return self.folder / "coco/images" / self.test_split

    def write_copies(self, tool: Path) -> None:
        train, test = self.train_split, self.test_split
        for name, split, form in (
            ("train", train, "yolo"),
            ("test", test, "yolo"),
            ("coco", test, "coco"),
        ):
            command = [str(tool), "convert", str(self.source), str(self.folder / name)]
            run_for_json(
                [*command, f"--split={split}", f"--to={form}", "--json", "--minloglevel=2"]
            )
        names = (self.folder / "train/data.yaml").read_text().partition("names:")[2]
        (self.folder / "data.yaml").write_text(
            f"train: train/images/{train}\nval: test/images/{test}\nnames:{names}"
        )


@dataclass(frozen=True)
class Point:
    """Weights, by when they were on disk, counted from the start of the process."""

    seconds: float
    scores: dict[str, float]


@dataclass(frozen=True)
class Training:
    dataset: Dataset
    size: int
    epochs: int
    seed: int
    threads: int
    folder: Path

    def run(self, command: list[str]) -> None:
        offline = os.environ | {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": str(self.folder.parent)}
        with (self.folder / "log.txt").open("a") as log:
            if subprocess.run(command, cwd=ROOT, env=offline, stdout=log, stderr=log).returncode:
                sys.exit(f"error: a training failed\nhelp: read {log.name}")

    def score(self, predicted: dict[str, Any]) -> dict[str, float]:
        with contextlib.redirect_stdout(io.StringIO()):
            truth = COCO(next(self.dataset.folder.glob("coco/annotations/*.json")))
            return {
                measure: average_precision(truth, predicted, measure)
                for measure in self.dataset.measures
            }

    def with_lungo(self, tool: Path, model: list[str]) -> list[Point]:
        threads = f"--threads={self.threads}"
        flags = [f"--data={self.dataset.source}", f"--split={self.dataset.train_split}"]
        flags += [f"--out={self.folder}/run", threads]
        flags += [f"--epochs={self.epochs}", f"--set=size={self.size},keep_last=0"]
        began = time.time()
        self.run([str(tool), "train", *model, *flags, f"--seed={self.seed}", "--gpu=none"])
        points = []
        for weights in in_order_written(self.folder, "run/*.average.caffemodel"):
            predict = [str(tool), "predict", str(weights), str(self.dataset.test_images), threads]
            predict += [f"--threshold={LOWEST_SCORE}", "--json", "--minloglevel=2"]
            predicted, _ = run_for_json(predict)
            points.append(Point(weights.stat().st_mtime - began, self.score(predicted)))
        return points

    def with_ultralytics(self) -> list[Point]:
        def peer(**job: object) -> None:
            job |= {"threads": self.threads}
            self.run([sys.executable, "bench/peers/ultralytics_run.py", json.dumps(job)])

        began = time.time()
        peer(
            checkpoint=str(self.dataset.checkpoint),
            data=f"{self.dataset.folder}/data.yaml",
            folder=str(self.folder),
            size=self.size,
            epochs=self.epochs,
            batch=PEER_BATCH,
            seed=self.seed,
            kept_every=math.ceil(self.epochs / POINTS_ON_CURVE),
        )
        kept = in_order_written(self.folder, "kept_*.pt")
        images = str(self.dataset.test_images)
        peer(weights=list(map(str, kept)), images=images, threshold=LOWEST_SCORE)
        return [
            Point(
                weights.stat().st_mtime - began,
                self.score(json.loads(weights.with_suffix(".json").read_text())),
            )
            for weights in kept
        ]


def in_order_written(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern), key=lambda path: path.stat().st_mtime)


def average_precision(truth: COCO, predicted: dict[str, Any], measure: str) -> float:
    image_ids = {Path(image["file_name"]).name: image["id"] for image in truth.imgs.values()}
    class_ids = {category["name"]: category["id"] for category in truth.cats.values()}
    results = []
    for image in predicted["pictures"]:
        for found in image["detections"]:
            left, top, right, bottom = found["box"]
            box = {"bbox": [left, top, right - left, bottom - top]}
            results.append(
                {
                    "image_id": image_ids[Path(image["file"]).name],
                    "category_id": class_ids[found["name"]],
                    "score": found["score"],
                }
                | (box if measure == "bbox" else {"segmentation": found["mask"]})
            )
    if not results:
        return 0.0
    evaluation = COCOeval(truth, truth.loadRes(results), measure)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return float(evaluation.stats[0])
