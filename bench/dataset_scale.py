#!/usr/bin/env python3
"""How the time and memory of `lungo convert` and `lungo inspect` grow with a VOC dataset.

The dataset is multiplied in two ways: by other crops of its images, which look alike and are no
copies, and by copies at other sizes and qualities, which all have to be confirmed. It needs Pillow.
"""

import argparse
import os
import random
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from PIL import Image, ImageOps


def other_crop(image: Image.Image, dice: random.Random) -> Image.Image:
    share = dice.uniform(0.6, 0.9)
    width, height = share * image.width, share * image.height
    left, top = dice.uniform(0, image.width - width), dice.uniform(0, image.height - height)
    crop = image.resize(image.size, box=(left, top, left + width, top + height))
    return dice.choice([crop, ImageOps.mirror(crop), ImageOps.flip(crop)])


def other_size(image: Image.Image, dice: random.Random) -> Image.Image:
    share = dice.uniform(0.8, 1.2)
    return image.resize((round(share * image.width), round(share * image.height)))


def multiply(photo: Path, out: Path, kind: str, times: int) -> None:
    """Turn N of every photo goes in the folder N. The boxes need not fit, since nothing learns."""
    dice = random.Random(photo.name)
    image = Image.open(photo).convert("RGB")
    annotation = photo.parents[1] / "Annotations" / f"{photo.stem}.xml"
    for turn in range(times):
        changed = (other_crop if kind == "crops" else other_size)(image, dice)
        changed.save(out / str(turn) / photo.name, quality=dice.randint(60, 90))
        shutil.copy(annotation, out / str(turn))


def cost_of(command: list[str]) -> tuple[float, float]:
    """Seconds of CPU time, and MiB at the peak."""
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="with JPEGImages and Annotations, as BCCD")
    parser.add_argument("--lungo", default="build/bin/lungo")
    parser.add_argument("--times", type=int, nargs="+", default=[100, 10, 1])
    options = parser.parse_args()
    photos = sorted((options.dataset / "JPEGImages").glob("*.jpg"))
    multiples = sorted(options.times, reverse=True)

    print("kind    images  command   CPU s  ms each  peak MiB")
    for kind in ("crops", "copies"):
        with tempfile.TemporaryDirectory() as scratch:
            data, out = Path(scratch, "data"), Path(scratch, "out")
            for turn in range(multiples[0]):
                (data / str(turn)).mkdir(parents=True)
            with ProcessPoolExecutor() as pool:
                list(pool.map(partial(multiply, out=data, kind=kind, times=multiples[0]), photos))
            for times in multiples:
                for folder in data.iterdir():
                    if int(folder.name) >= times:
                        shutil.rmtree(folder)
                count = times * len(photos)
                for verb, *rest in (["convert", str(out), "--split=all"], ["inspect"]):
                    seconds, peak = cost_of([options.lungo, verb, str(data), *rest, "--threads=1"])
                    each = 1000 * seconds / count
                    print(f"{kind:7} {count:8}  {verb:7} {seconds:7.1f} {each:8.2f} {peak:9.0f}")
                shutil.rmtree(out)


if __name__ == "__main__":
    main()
