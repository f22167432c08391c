#!/usr/bin/env python3
"""Runs exported models of the zoo at their full sizes, in ONNX Runtime or in Caffe 1.0.

    compare_exports.py build/bin/lungo [MODEL...]
    compare_exports.py build/bin/lungo --caffe=DIR/bin/python [MODEL...]

It needs numpy, onnx and onnxruntime. The Python that --caffe names needs pycaffe.
Weights are random.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/python"))

import exporting  # noqa: E402

FOR_CAFFE = ["resnet18", "resnet50", "resnet20", "mobilenet_v1", "lenet", "yolov3_tiny"]
# Caffe 1.0 has no layer that makes detections, so these nets end at their heads.
HEADS = {"yolov3_tiny": ["--blobs=layer15,layer22"]}

RUN_IN_CAFFE = """
import sys, caffe, numpy
model, weights, given, results = sys.argv[1:]
net = caffe.Net(model, caffe.TEST, weights=weights)
numpy.savez(results, **net.forward(**{net.inputs[0]: numpy.load(given)}))
"""


def in_onnx_runtime(subject):
    session = subject.export()
    blobs, difference = subject.compare(session, exporting.noise_for(session, 1))
    shape = "x".join(map(str, session.get_inputs()[0].shape[1:]))
    if not any(map(exporting.holds_detections, blobs.values())):
        return f"{shape}  {difference:.1e}"
    return f"{shape}  {difference:.1e}  {exporting.require_real_detections(blobs, 1)} detections"


def in_caffe(subject, python):
    ends = HEADS.get(subject.model.parent.name, [])
    arrays = exporting.noise_for(subject.export(), 1)
    expected = subject.predict(arrays, *ends)
    given, results = subject.folder / "given.npy", subject.folder / "results.npz"
    np.save(given, arrays[0])
    figures = []
    for flags in ([], ["--fold_batch_norm"]):
        done = subject.run(
            "export", f"--out={subject.folder}/deploy.prototxt", "--json", *ends, *flags
        )
        report = json.loads(done.stdout)
        assert report["lacking"] == [], report
        command = [python, "-c", RUN_IN_CAFFE, report["model"], report["weights"], given, results]
        subprocess.run(command, check=True, env={**os.environ, "GLOG_minloglevel": "2"})
        with np.load(results) as got:
            difference = exporting.require_same(expected, {name: got[name] for name in expected})
        figures.append(f"{difference:.1e} with {report['folded']} layers folded")
    return ", ".join(figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("lungo")
    parser.add_argument("models", nargs="*")
    parser.add_argument("--caffe", metavar="PYTHON")
    options = parser.parse_intermixed_args()

    def tool(*arguments, status=0):
        command = [options.lungo, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done

    zoo = sorted(net.parent.name for net in ROOT.glob("models/*/net.prototxt"))
    failed = False
    for name in options.models or (FOR_CAFFE if options.caffe else zoo):
        with tempfile.TemporaryDirectory() as folder:
            subject = exporting.zoo_subject(
                tool, Path(folder), ROOT / "models" / name / "net.prototxt"
            )
            try:
                line = (
                    in_caffe(subject, options.caffe) if options.caffe else in_onnx_runtime(subject)
                )
            except AssertionError as error:
                failed, line = True, f"FAILED {error}"
        print(f"{name:20}{line}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
