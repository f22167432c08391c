"""Plants wrong labels in a run's test set, and counts those among `lungo test`'s first suspects."""

import argparse
import collections
import json
import pathlib
import random
import subprocess
import tempfile
from typing import Any

KINDS = ("wrong class", "moved box", "removed label", "label on nothing")
PLANTED = 20
LOOKED_AT = 40

Json = dict[str, Any]


def iou(a: list[float], b: list[float]) -> float:
    """Of boxes as COCO has them."""
    sides = (min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]) for i in (0, 1))
    width, height = (max(side, 0) for side in sides)
    return width * height / (a[2] * a[3] + b[2] * b[3] - width * height)


def plant(kind: str, dataset: Json, image: Json, draws: random.Random) -> list[list[float]]:
    """Spoils a random label of the image, and gives the boxes at which that may be pointed out."""
    labels = [one for one in dataset["annotations"] if one["image_id"] == image["id"]]
    label = draws.choice(labels)
    box = label["bbox"]
    if kind == "wrong class":
        others = [one["id"] for one in dataset["categories"] if one["id"] != label["category_id"]]
        label["category_id"] = draws.choice(others)
    elif kind == "moved box":  # By half of its width, which leaves an IoU of a third.
        shift = box[2] / 2 if box[0] + box[2] / 2 < image["width"] / 2 else -box[2] / 2
        label["bbox"] = [box[0] + shift, *box[1:]]
    elif kind == "removed label":
        dataset["annotations"].remove(label)
    else:
        spare = (image["width"] - box[2], image["height"] - box[3])
        places = [[*(draws.uniform(0, side) for side in spare), *box[2:]] for _ in range(100)]
        place = next((p for p in places if all(iou(p, o["bbox"]) < 0.1 for o in labels)), places[0])
        new_id = max(one["id"] for one in dataset["annotations"]) + 1
        dataset["annotations"].append({**label, "id": new_id, "bbox": place})
        return [place]
    return [box, label["bbox"]]


def points_at(suspect: Json, file: str, boxes: list[list[float]]) -> bool:
    shown = (suspect[side]["box"] for side in ("labelled", "predicted") if suspect[side])
    return suspect["file"] == file and any(
        iou([left, top, right - left, bottom - top], box) >= 0.5
        for left, top, right, bottom in shown
        for box in boxes
    )


def trial(lungo: str, run: str, path: pathlib.Path, whole: str, seed: int) -> list[str]:
    """The kinds of those that are found."""
    dataset, draws = json.loads(whole), random.Random(seed)
    planted = []
    for number, image in enumerate(draws.sample(dataset["images"], PLANTED)):
        kind = KINDS[number % len(KINDS)]
        planted.append((kind, image["file_name"], plant(kind, dataset, image, draws)))
    path.write_text(json.dumps(dataset))
    command = [lungo, "test", run, f"--data={path}", "--json"]
    result = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    first = result["analysis"]["suspects"][:LOOKED_AT]
    return [kind for kind, file, at in planted if any(points_at(one, file, at) for one in first)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a detector's run, with two classes or more")
    parser.add_argument("--lungo", default="build/bin/lungo")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        convert = ["convert", f"{options.run}/test_lmdb", f"{folder}/set", "--to=coco"]
        subprocess.run([options.lungo, *convert], check=True, capture_output=True)
        path = next(pathlib.Path(folder, "set/annotations").iterdir())
        whole = path.read_text()
        for seed in options.seeds:
            found = trial(options.lungo, options.run, path, whole, seed)
            print(f"seed {seed}: {len(found)} of {PLANTED}", dict(collections.Counter(found)))


if __name__ == "__main__":
    main()
