"""Ultralytics' turn in the comparison of loaders: what one of its workers does for a batch."""

import random
from pathlib import Path

import cv2
import yaml
from timing import read_job
from ultralytics.cfg import get_cfg
from ultralytics.data import build_yolo_dataset


def main() -> None:
    job = read_job()
    cv2.setNumThreads(0)
    folder = Path(job["folder"])
    names = yaml.safe_load((folder / "data.yaml").read_text())["names"]
    data = {"names": names, "nc": len(names), "channels": 3}
    settings = get_cfg(overrides={"imgsz": 640})
    dataset = build_yolo_dataset(settings, str(folder / "images"), job["batch"], data)
    order = random.Random(1).sample(range(len(dataset)), len(dataset))
    for first in range(0, job["batches"] * job["batch"], job["batch"]):
        dataset.collate_fn([dataset[order[(first + i) % len(order)]] for i in range(job["batch"])])


if __name__ == "__main__":
    main()
