"""Trains Lungo and Ultralytics from one checkpoint, and compares their AP against time.

Each has its own defaults, and is given the size and the epochs. pycocotools scores both.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from compare import count
from matplotlib.figure import Figure
from processes import ROOT
from trainings import Dataset, Point, Training

LUNGO, PEER, FREE = "Lungo", "Ultralytics", "Lungo, no AGPL"
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
TITLES = {"bbox": "box AP", "segm": "mask AP"}
Curves = dict[str, list[list[Point]]]  # Each contender's, for each seed.


def datasets_in(shared: Path, out: Path) -> dict[str, Dataset]:
    data, weights = shared / "data", shared / "corpus/yolo"
    return {
        "bccd": Dataset(
            data / "bccd", "trainval", "test", weights / "yolo11n.pt", ("bbox",), out / "bccd"
        ),
        "pennfudan": Dataset(
            data / "pennfudan",
            "train",
            "val",
            weights / "yolo11n-seg.pt",
            ("bbox", "segm"),
            out / "pennfudan",
        ),
        # No default was chosen with these in view.
        "scenes": Dataset(
            out / "composed", "train", "test", weights / "yolo11n.pt", ("bbox",), out / "scenes"
        ),
    }


def compose_scenes(folder: Path, options: argparse.Namespace) -> None:
    train_images, test_images = "120", "200"
    composer = options.lungo.with_name("lungo_scenes")
    command = [composer, options.fashion, folder, train_images, test_images]
    subprocess.run(command, check=True, stdout=sys.stderr)


def train_all(dataset: Dataset, options: argparse.Namespace) -> Curves:
    """The contenders take turns, so that a change in the machine's load falls on all of them."""
    contenders: dict[str, Callable[[Training], list[Point]]] = {
        PEER: Training.with_ultralytics,
        LUNGO: lambda training: training.with_lungo(options.lungo, [str(dataset.checkpoint)]),
    }
    if dataset.measures == ("bbox",) and options.free_epochs > 0:
        contenders[FREE] = lambda training: replace(
            training, epochs=options.free_epochs
        ).with_lungo(options.lungo, [])
    dataset.write_copies(options.lungo)
    curves: Curves = {name: [] for name in contenders}
    for seed in range(options.seeds):
        for turn, (name, train) in enumerate(contenders.items()):
            folder = dataset.folder / f"seed{seed}_{turn}"
            folder.mkdir()
            curve = train(
                Training(dataset, options.size, options.epochs, seed, options.threads, folder)
            )
            print(f"{dataset.source.name}, seed {seed}, {name}: {curve[-1]}", file=sys.stderr)
            curves[name].append(curve)
    return curves


def mean_curve(seeds: list[list[Point]], measure: str) -> list[tuple[float, float]]:
    return [
        (
            statistics.mean(point.seconds for point in points),
            statistics.mean(point.scores[measure] for point in points),
        )
        for points in zip(*seeds, strict=True)
    ]


def print_table(results: dict[str, Curves], datasets: dict[str, Dataset]) -> None:
    print("| Data | Contender | Last AP | Seeds | Seconds | Reaches the peer's last AP at |")
    print("| --- " * 6 + "|")
    for data, curves in results.items():
        for measure in datasets[data].measures:
            peer_seconds, peer_score = mean_curve(curves[PEER], measure)[-1]
            for name, seeds in curves.items():
                curve = mean_curve(seeds, measure)
                times = [seconds for seconds, score in curve if score >= peer_score]
                reaches = f"{times[0] / peer_seconds:.2f} of its time" if times else "never"
                last = ", ".join(f"{points[-1].scores[measure]:.3f}" for points in seeds)
                print(
                    f"| {data}, {TITLES[measure]} | {name} | {curve[-1][1]:.3f} | {last} "
                    f"| {curve[-1][0]:.0f} | {'' if name == PEER else reaches} |"
                )


def plot(results: dict[str, Curves], datasets: dict[str, Dataset], path: Path) -> None:
    panels = [(data, measure) for data in results for measure in datasets[data].measures]
    figure = Figure(figsize=(4 * len(panels), 3.2), layout="constrained")
    for axes, (data, measure) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
    ):
        for name, seeds in results[data].items():
            (line,) = axes.plot(*zip(*mean_curve(seeds, measure), strict=True), "o-", label=name)
            points = [(point.seconds, point.scores[measure]) for each in seeds for point in each]
            axes.plot(*zip(*points, strict=True), ".", color=line.get_color(), alpha=0.35)
        axes.set(title=data, xlabel="Seconds", ylabel=TITLES[measure], xlim=(0, None))
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    figure.savefig(path, dpi=90)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--datasets", default="bccd,pennfudan,scenes", help="with commas")
    parser.add_argument("--seeds", type=count, default=3, help="runs of each contender")
    parser.add_argument("--size", type=count, default=320, help="of the input")
    parser.add_argument("--epochs", type=count, default=15, help="of both tools")
    parser.add_argument(
        "--free_epochs", type=int, default=12, help="of the default model, for boxes; 0 for none"
    )
    parser.add_argument("--threads", type=count, default=len(os.sched_getaffinity(0)), help="CPU")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="the data")
    parser.add_argument("--fashion", type=Path, default=FASHION, help="the scenes' items")
    parser.add_argument("--out", type=Path, default=ROOT / "build/accuracy", help="a new folder")
    parser.add_argument("--lungo", type=Path, default=ROOT / "build/bin/lungo", help="the tool")
    return parser.parse_args()


def main() -> None:
    options = read_options()
    options.lungo = options.lungo.resolve()
    known = datasets_in(options.shared.resolve(), options.out.resolve())
    names = options.datasets.split(",")
    if not set(names) <= set(known):
        sys.exit(f"error: the datasets are {', '.join(known)}")
    if options.out.exists():
        sys.exit(f"error: {options.out} exists\nhelp: remove it, or choose another --out")
    if "scenes" in names:
        compose_scenes(known["scenes"].source, options)
    results = {name: train_all(known[name], options) for name in names}
    (options.out / "curves.json").write_text(json.dumps(results, default=asdict))
    print_table(results, known)
    plot(results, known, options.out / "accuracy.png")
    print(f"The plot is {options.out / 'accuracy.png'}", file=sys.stderr)


if __name__ == "__main__":
    main()
