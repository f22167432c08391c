"""Records a run's detections on its test set, and what other programs make of them.

    python record_analysis.py LUNGO RUN tests/eval/recorded_analysis.json

It needs pycocotools and tidecv. The committed record is of the tutorial's data, after 8 epochs.
LUNGO_ANALYSIS_RECORD makes the test read another.
"""

import collections
import contextlib
import io
import json
import pathlib
import subprocess
import sys
import tempfile

import numpy as np
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from tidecv import TIDE
from tidecv.data import Data

THRESHOLD = 0.3
KINDS = {
    "Cls": "wrong_class",
    "Loc": "poor_box",
    "Both": "class_and_box",
    "Dupe": "duplicate",
    "Bkg": "background",
    "Miss": "miss",
}


def detect(lungo, run, folder):
    subprocess.run([lungo, "convert", f"{run}/test_lmdb", folder / "set", "--to=coco"], check=True)
    truth = COCO(next((folder / "set/annotations").iterdir()))
    files = [next((folder / "set/images").rglob(one["file_name"])) for one in truth.imgs.values()]
    command = [lungo, "predict", run, *files, "--threshold=0.02", "--max_detections=100", "--json"]
    found = []
    for id, one in zip(
        truth.imgs, json.loads(subprocess.check_output(command))["pictures"], strict=True
    ):
        for each in one["detections"]:
            left, top, right, bottom = each["box"]
            box = [left, top, round(right - left, 2), round(bottom - top, 2)]
            found.append(
                {"image_id": id, "category_id": each["label"], "bbox": box, "score": each["score"]}
            )
    return truth, truth.loadRes(found)


def tide_of(truth, found):
    labels, predictions = Data("labels", 1000), Data("predictions", 1000)
    for one in truth.anns.values():
        labels.add_ground_truth(one["image_id"], one["category_id"], one["bbox"])
    for one in found.anns.values():
        predictions.add_detection(one["image_id"], one["category_id"], one["score"], one["bbox"])
    run = TIDE().evaluate(labels, predictions, mode=TIDE.BOX)
    counts = run.count_errors()
    gains = run.fix_main_errors().items()
    return {
        KINDS[kind.short_name]: {"count": counts[kind], "gain": gain / 100} for kind, gain in gains
    }


def interval_of(scorer):
    """Each resampled set is scored whole, by COCO's own accumulation."""
    matched = np.array(scorer.evalImgs, object).reshape(len(scorer.params.catIds), -1)
    draws = np.random.default_rng(0).integers(matched.shape[1], size=(2000, matched.shape[1]))
    values = []
    for drawn in [np.arange(matched.shape[1]), *draws]:
        scorer.evalImgs = matched[:, drawn].ravel().tolist()
        scorer.accumulate()
        precision = scorer.eval["precision"]
        values.append(precision[precision > -1].mean())
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return {"value": values[0], "low": low, "high": high}


def classes_of(scorer):
    scorer.accumulate()
    classes = {}
    for place, label in enumerate(scorer.params.catIds):
        own = [one for one in scorer.evalImgs if one and one["category_id"] == label]
        scores = np.concatenate([one["dtScores"] for one in own])
        right = np.concatenate([one["dtMatches"][0] > 0 for one in own])
        objects = sum(len(one["gtIds"]) for one in own)
        f1 = {
            cut: 2 * right[scores >= cut].sum() / ((scores >= cut).sum() + objects)
            for cut in sorted(scores, reverse=True)
        }
        best = max(f1, key=f1.get)
        classes[int(label)] = {
            "best_f1": f1[best],
            "best_between": [scores[scores < best].max(initial=0), best],
            "precision": right[scores >= THRESHOLD].mean(),
            "recall": right[scores >= THRESHOLD].sum() / objects,
            "precision_by_recall": scorer.eval["precision"][0, :, place, 0, 0].round(6).tolist(),
        }
    return classes


def confusion_of(scorer, truth, found):
    """COCO's matches are the diagonal. What they leave is paired across classes, best first."""
    matches = {
        d: g
        for one in filter(None, scorer.evalImgs)
        for d, g in zip(one["dtIds"], one["dtMatches"][0], strict=True)
    }
    cells = collections.Counter()
    for image in truth.imgs:
        given = [one for one in found.imgToAnns[image] if one["score"] >= THRESHOLD]
        taken = {matches[one["id"]] for one in given}
        left = [one for one in truth.imgToAnns[image] if one["id"] not in taken]
        for one in given:
            labelled = one["category_id"] if matches[one["id"]] else -1
            if labelled < 0 and left:
                overlaps = mask.iou([one["bbox"]], [o["bbox"] for o in left], [0] * len(left))[0]
                if overlaps.max() >= 0.5:
                    labelled = left.pop(overlaps.argmax())["category_id"]
            cells[labelled, one["category_id"]] += 1
        cells.update((one["category_id"], -1) for one in left)
    return sorted([*cell, count] for cell, count in cells.items())


def main():
    lungo, run, out = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        truth, found = detect(lungo, run, pathlib.Path(folder))
        scorer = COCOeval(truth, found, "bbox")
        scorer.params.areaRng, scorer.params.maxDets = [[0, 1e10]], [100]
        scorer.evaluate()
        record = {
            "images": [
                {
                    "labels": [[o["category_id"], *o["bbox"]] for o in truth.imgToAnns[image]],
                    "found": [
                        [o["category_id"], *o["bbox"], o["score"]] for o in found.imgToAnns[image]
                    ],
                }
                for image in sorted(truth.imgs)
            ],
            "threshold": THRESHOLD,
            "errors": tide_of(truth, found),
            "classes": classes_of(scorer),
            "confusion": confusion_of(scorer, truth, found),
            "interval": interval_of(scorer),
        }
    pathlib.Path(out).write_text(json.dumps(record, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
