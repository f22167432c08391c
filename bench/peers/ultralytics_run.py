"""Ultralytics' turn in the comparison of accuracy: it trains, or it predicts with given weights."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask
from timing import read_job
from ultralytics import YOLO
from ultralytics.utils import torch_utils


def train(job: dict[str, Any]) -> None:
    def keep_some(trainer: Any) -> None:
        done = trainer.epoch + 1
        if done % job["kept_every"] == 0 or done == job["epochs"]:
            shutil.copy(trainer.last, Path(job["folder"]) / f"kept_{done}.pt")

    model = YOLO(job["checkpoint"])
    model.add_callback("on_model_save", keep_some)
    model.train(
        data=job["data"],
        imgsz=job["size"],
        epochs=job["epochs"],
        batch=job["batch"],
        seed=job["seed"],
        device="cpu",
        project=job["folder"],
        plots=False,
    )


def detections_in(result: Any) -> list[dict[str, Any]]:
    found = []
    for index, (*box, score, label) in enumerate(result.boxes.data.tolist()):
        found.append({"name": result.names[int(label)], "score": score, "box": box})
        if result.masks is not None:
            runs = coco_mask.encode(np.asfortranarray(result.masks.data[index].byte().numpy()))
            found[-1]["mask"] = {"size": runs["size"], "counts": runs["counts"].decode()}
    return found


def predict(job: dict[str, Any]) -> None:
    """Writes, for each of the weights, what `lungo predict --json` would print."""
    for weights in job["weights"]:
        results = YOLO(weights).predict(
            job["images"], conf=job["threshold"], retina_masks=True, stream=True, verbose=False
        )
        images = [{"file": each.path, "detections": detections_in(each)} for each in results]
        Path(weights).with_suffix(".json").write_text(json.dumps({"pictures": images}))


def main() -> None:
    job = read_job()
    torch_utils.NUM_THREADS = job["threads"]  # Or it leaves a core idle.
    (predict if "weights" in job else train)(job)


if __name__ == "__main__":
    main()
