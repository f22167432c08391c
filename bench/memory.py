"""Measures peak resident memory, beside what `lungo check` plans and under `--memory_limit`."""

import argparse
import tempfile
from pathlib import Path

from bands import bands_lmdb
from crowd import crowd_lmdb
from processes import ROOT, run_for_json

MEBIBYTE = 2**20
FEW_STEPS = (
    "max_iter=2,display=0,test_iter=1,test_interval=2,test_initialization=true,snapshot=0,"
    "warmup_iter=0,base_lr=1e-7,random_seed=1"
)


class Bench:
    """Runs the tool, and keeps what it writes in `folder`."""

    def __init__(self, lungo: Path, folder: Path) -> None:
        self.lungo = str(lungo.resolve())
        self.folder = folder

    def prepare(self, *arguments: str | Path) -> None:
        """Runs a step whose memory does not matter."""
        run_for_json([self.lungo, *map(str, arguments), "--json", "--minloglevel=2"])

    def measure(self, title: str, verb: str, flags: list[str]) -> None:
        """Prints a row of the table."""
        flags = [*flags, "--gpu=none", "--json", "--minloglevel=2"]
        planned = run_for_json([self.lungo, "check", *flags])[0]["memory_bytes"]
        result, peak = run_for_json([self.lungo, verb, *flags])
        assert result.get("skipped_steps", 0) == 0
        print(f"| {title} | {planned / MEBIBYTE:,.0f} | {peak / MEBIBYTE:,.0f} |", flush=True)

    def zoo_flags(self, model: str, settings: str) -> list[str]:
        """For a test, two steps, a snapshot and another test."""
        return [
            f"--solver=models/{model}/solver.prototxt",
            f"--set={FEW_STEPS},snapshot_prefix={self.folder}/run,{settings}",
        ]

    def zoo(self) -> None:
        """Every model without a limit: detectors on an LMDB, and classifiers on noise."""
        data = self.images(640, 480)
        for solver in sorted(ROOT.glob("models/*/solver.prototxt")):
            model = solver.parent.name
            batch = 2 if model.startswith("mask_rcnn") else 8
            detects = model.startswith(("mask_rcnn", "ssd", "yolo"))
            source = f"train_data={data},test_data={data}" if detects else "synthetic=true"
            flags = self.zoo_flags(model, f"{source},batch={batch}")
            self.measure(f"`{model}`, batch {batch}", "train", flags)

    def images(self, width: int, height: int) -> Path:
        return crowd_lmdb(self.lungo, self.folder, width, height)

    def mask_rcnn(self) -> None:
        """With BatchNorm, the stem and the first stage frozen."""
        model = "mask_rcnn_r50_fpn"
        data = self.images(640, 480)
        settings = f"train_data={data},test_data={data},size=128,batch=1"
        self.prepare("train", *self.zoo_flags(model, settings))
        start = (self.folder / "run_iter_2.caffemodel").rename(self.folder / "start.caffemodel")
        for width, height, batch, limit in ((640, 480, 1, "1200MiB"), (1333, 800, 2, "3GiB")):
            data = self.images(width, height)
            settings = f"train_data={data},test_data={data},size={height},batch={batch}"
            flags = self.zoo_flags(model, f"{settings},pretrained=true")
            title = f"Mask R-CNN R50-FPN, batch {batch} at {width}x{height}, under {limit}"
            self.measure(title, "train", [*flags, f"--weights={start}", f"--memory_limit={limit}"])

    def yolo(self) -> None:
        """Also what the limit costs in time, and whether it changes the weights."""
        flags = self.zoo_flags("yolov3", "synthetic=true,batch=8,base_lr=1e-3,max_iter=1")
        limits: tuple[list[str], ...] = ([], ["--memory_limit=2GiB"])
        weights = []
        for limit in limits:
            title = f"YOLOv3, batch 8 at 416, {'under 2GiB' if limit else 'without a limit'}"
            self.measure(title, "train", flags + limit)
            weights.append((self.folder / "run_iter_1.caffemodel").read_bytes())
        print("The weights after a step are", "equal" if weights[0] == weights[1] else "DIFFERENT")
        command = [self.lungo, "time", *flags, "--iterations=2", "--gpu=none", "--json"]
        for _ in range(2):
            free, limited = (run_for_json(command + limit)[0]["step_ms"] for limit in limits)
            print(f"A step takes {limited / free:.2f} times as long", flush=True)

    def large_batch(self) -> None:
        """One test batch of 13,000 images."""
        big = bands_lmdb(self.lungo, self.folder, 13000)
        net = "bench/eight_convolutions.prototxt"
        solver = self.folder / "solver.prototxt"
        solver.write_text(f"net: '{net}' base_lr: 0 lr_policy: 'fixed' max_iter: 0")
        data = f"--set=data={big}"
        self.prepare("train", f"--solver={solver}", data, "--set=batch=1", "--gpu=none")
        weights = f"--weights={self.folder / 'solver_iter_0.caffemodel'}"
        flags = [f"--model={net}", data, weights, "--memory_limit=1GiB"]
        self.measure("Eight convolutions, a test of 13000x1x51x51, under 1GiB", "test", flags)


def main() -> None:
    """Runs the cases that the command line names, or all."""
    cases = ["mask_rcnn", "yolo", "large_batch", "zoo"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lungo", type=Path, default=ROOT / "build/bin/lungo")
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    options = parser.parse_args()
    print("| Case | Planned, MiB | Peak, MiB |")
    with tempfile.TemporaryDirectory() as folder:
        for case in options.cases:
            getattr(Bench(options.lungo, Path(folder)), case)()


if __name__ == "__main__":
    main()
