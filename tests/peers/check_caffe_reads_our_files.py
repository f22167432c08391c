"""Checks, with the real Caffe 1.0, that it reads what Lungo writes.

Lungo converts random images, takes their mean, trains and saves. Caffe then scores the weights,
and resumes from the solver state. Run this with any Python 3; Caffe's own one reads the results.
"""

import argparse
import json
import random
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

TOLERANCE = 1e-5
RECORDS, HEIGHT, WIDTH = 20, 10, 12

SOLVER_TYPES = {
    "SGD": "base_lr: 0.01 momentum: 0.9",
    "Nesterov": "base_lr: 0.01 momentum: 0.9",
    "AdaGrad": "base_lr: 0.01",
    "RMSProp": "base_lr: 0.002 rms_decay: 0.9",
    "AdaDelta": "base_lr: 1 momentum: 0.9 delta: 1e-6",
    "Adam": "base_lr: 0.005 momentum: 0.9",
}

# Caffe resumes at the first record, so the snapshot falls at the end of an epoch.
SOLVER = """
net: "raw.prototxt" solver_mode: CPU random_seed: 1 weight_decay: 0.004
lr_policy: "multistep" gamma: 0.5 stepvalue: 6 stepvalue: 15 max_iter: 20 snapshot: 10
"""

NET = """
layer { name: "data" type: "Data" top: "data" top: "label"
        data_param { source: "SOURCE" backend: LMDB batch_size: 4 }
        transform_param { mean_file: "mean.binaryproto" scale: 0.015625 } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 4 kernel_size: 3 bias_term: false
                            weight_filler { type: "xavier" } } }
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "conv" }
layer { name: "scale" type: "Scale" bottom: "conv" top: "conv" scale_param { bias_term: true } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool"
        pooling_param { pool: MAX kernel_size: 3 stride: 2 } }
layer { name: "scores" type: "InnerProduct" bottom: "pool" top: "scores"
        param { lr_mult: 1 } param { lr_mult: 2 decay_mult: 0 }
        inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
layer { name: "accuracy" type: "Accuracy" bottom: "scores" bottom: "label" top: "accuracy"
        include { phase: TEST } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" top: "loss" }
"""

PRINT_VALUES = """
import json, sys
from caffe.proto import caffe_pb2 as pb
def values(path):
    with open(path, "rb") as file:
        if path.endswith(".binaryproto"):
            return list(pb.BlobProto.FromString(file.read()).data)
        net = pb.NetParameter.FromString(file.read())
    return [value for layer in net.layer for blob in layer.blobs for value in blob.data]
print(json.dumps([values(path) for path in sys.argv[1:]]))
"""


class Comparison:
    def __init__(self, lungo: Path, caffe: Path, folder: Path) -> None:
        self.lungo = lungo
        self.caffe_bin = caffe / "bin"
        self.folder = folder
        self.failures = 0

    def run(self, program: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [program, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(f"error: {program} {' '.join(arguments)} failed:\n{done.stderr[-2000:]}")
        return done

    def report(self, what: str, ours: list[float], theirs: list[float]) -> None:
        gaps = [abs(a - b) for a, b in zip(ours, theirs, strict=True)]
        agrees = all(gap <= TOLERANCE for gap in gaps)
        self.failures += not agrees
        print(f"{'ok' if agrees else 'FAILED':6} {what}: {len(gaps)} values within {max(gaps):.1e}")

    def compare_files(self, what: str, ours: str, theirs: str) -> None:
        printed = self.run(self.caffe_bin / "python", "-c", PRINT_VALUES, ours, theirs).stdout
        self.report(what, *json.loads(printed))

    def write_data(self) -> None:
        """Two LMDBs of the same images, one raw and one of PNG files, and a net for each."""
        draw = random.Random(0)
        header = struct.pack("<2sI4xIIiiHH24x", b"BM", 0, 54, 40, WIDTH, HEIGHT, 1, 24)
        for i in range(RECORDS):
            (self.folder / f"{i}.bmp").write_bytes(header + draw.randbytes(3 * HEIGHT * WIDTH))
        (self.folder / "list.txt").write_text("".join(f"{i}.bmp {i % 3}\n" for i in range(RECORDS)))
        for source, flags in (("raw", []), ("png", ["--encode=png"])):
            self.run(self.lungo, "convert", *flags, "list.txt", source)
            (self.folder / f"{source}.prototxt").write_text(NET.replace("SOURCE", source))
        self.run(self.lungo, "mean", "raw", "mean.binaryproto")

    def check_mean(self, source: str) -> None:
        self.run(self.caffe_bin / "compute_image_mean", source, "caffe.binaryproto")
        self.compare_files(f"mean of the {source} LMDB", "mean.binaryproto", "caffe.binaryproto")

    def check_resuming(self, kind: str) -> None:
        for program in ("lungo", "caffe"):
            (self.folder / f"{program}.prototxt").write_text(
                f'type: "{kind}" snapshot_prefix: "{program}" {SOLVER_TYPES[kind]} {SOLVER}'
            )
        self.run(self.lungo, "train", "--solver=lungo.prototxt")
        state = "--snapshot=lungo_iter_10.solverstate"
        self.run(self.caffe_bin / "caffe", "train", "--solver=caffe.prototxt", state)
        self.compare_files(
            f"weights after resuming {kind}", "lungo_iter_20.caffemodel", "caffe_iter_20.caffemodel"
        )

    def check_scores(self, source: str) -> None:
        test = ["test", f"--model={source}.prototxt", "--weights=lungo_iter_10.caffemodel"]
        ours = json.loads(self.run(self.lungo, *test, "--json").stdout)["outputs"]
        log = self.run(self.caffe_bin / "caffe", *test, "--iterations=5").stderr
        theirs = dict(re.findall(r"\] (accuracy|loss) = (\S+)", log))
        what = f"scores on the {source} LMDB, {theirs}"
        self.report(what, list(ours.values()), [float(theirs[name]) for name in ours])


def main() -> None:
    built = Path(__file__).resolve().parents[2] / "build/bin/lungo"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("caffe", type=Path, help="the conda environment that holds Caffe 1.0")
    parser.add_argument("--lungo", type=Path, default=built, help="the tool")
    options = parser.parse_args()
    for program in (options.caffe / "bin/caffe", options.lungo):
        if not program.is_file():
            parser.error(f"there is no {program}")

    with tempfile.TemporaryDirectory() as folder:
        comparison = Comparison(options.lungo.resolve(), options.caffe.resolve(), Path(folder))
        comparison.write_data()
        for kind in SOLVER_TYPES:
            comparison.check_resuming(kind)
        for source in ("raw", "png"):
            comparison.check_mean(source)
            comparison.check_scores(source)
    sys.exit(1 if comparison.failures else 0)


if __name__ == "__main__":
    main()
