"""Ultralytics' turn in photos.py: it exports a checkpoint, or it finds the boxes in images."""

import json

from timing import read_job
from ultralytics import YOLO
from ultralytics.utils import torch_utils


def main() -> None:
    job = read_job()
    torch_utils.NUM_THREADS = job["threads"]  # Or it leaves a core idle.
    model = YOLO(job["model"], task="detect")
    if "export" in job:
        result = model.export(**job["export"])
    else:
        result = sum(len(model.predict(image, verbose=False)[0].boxes) for image in job["images"])
    with open(job["result"], "w") as file:
        json.dump(result, file)


if __name__ == "__main__":
    main()
