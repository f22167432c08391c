"""Times a training step, or inference, in Lungo and in its peers.

A step is forward, loss, backward, and SGD with momentum and weight decay. The contenders take
turns, each in a process of its own, so that a change in the machine's load falls on all of them.
"""

import argparse
import json
import math
import os
import statistics
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from cases import CASES, POSITIVE_ROIS, Case
from contenders import Conditions, Contenders, Turn
from processes import ROOT

LEAST_LOSS = 0.1
PRECISIONS = ("float32", "bf16", "int8")
AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",  # Lungo's own kernels follow it too.
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def require_same_work(case: Case, turns: dict[str, Turn]) -> None:
    counts = {name: turn.learnable for name, turn in turns.items()}
    if len(set(counts.values())) > 1:
        sys.exit(f"error: the contenders' {case.name} differ in their weight counts: {counts}")
    for name, turn in turns.items():
        if turn.loss is not None and not LEAST_LOSS < turn.loss < math.inf:
            sys.exit(f"error: {name}'s {case.name} ended at a loss of {turn.loss}: no fair timing")
        if case.model.startswith("mask_rcnn") and turn.positives != POSITIVE_ROIS * case.batch:
            sys.exit(f"error: {name}'s {case.name} had {turn.positives} positive RoIs")


def compare(case: Case, contenders: Contenders, count: int) -> dict[str, Any]:
    runners = contenders.of(case)
    order = list(runners)
    rounds: list[dict[str, Turn]] = []
    peaks = []
    for number in range(1, count + 1):
        peaks.append(contenders.peak_gflops())
        turns = {name: runners[name](case) for name in order}
        require_same_work(case, turns)
        rounds.append(turns)
        order.reverse()
        times = ", ".join(f"{name} {turn.step_ms:.1f} ms" for name, turn in turns.items())
        title = f"{case.name} in {contenders.options.precision}, round {number}"
        print(f"{title} at {peaks[-1]:.0f} GFLOP/s: {times}", file=sys.stderr)

    medians = {name: statistics.median(each[name].step_ms for each in rounds) for name in order}
    results = {
        name: {
            "step_ms": medians[name],
            "over_lungo": medians[name] / medians["Lungo"],
            "peak_bytes": max(each[name].peak_bytes for each in rounds),
            "rounds": [asdict(each[name]) for each in rounds],
        }
        for name in runners
    }
    return {"batch": case.batch, "machine_gflops": peaks, "contenders": results}


# By case, and then by precision. None is for one that this machine lacks.
Results = dict[str, dict[str, dict[str, Any] | None]]


def print_times(results: Results) -> None:
    print("| Case | Batch | Machine, GFLOP/s | Contender | ms | Rounds | Over Lungo's | Peak, MB |")
    print("| --- " * 8 + "|")
    for case, rows in results.items():
        for precision, row in rows.items():
            if row is None:
                continue
            peaks = row["machine_gflops"]
            for name, result in row["contenders"].items():
                times = [turn["step_ms"] for turn in result["rounds"]]
                print(
                    f"| {case}, {precision} | {row['batch']} "
                    f"| {min(peaks):.0f} to {max(peaks):.0f} | {name} "
                    f"| {result['step_ms']:.1f} | {min(times):.1f} to {max(times):.1f} "
                    f"| {result['over_lungo']:.2f} | {result['peak_bytes'] / 1e6:.0f} |"
                )


def ratio_in(row: dict[str, Any] | None) -> str:
    if row is None:
        return "unmeasured"
    peers = {name: each["over_lungo"] for name, each in row["contenders"].items()}
    del peers["Lungo"]
    fastest = min(peers, key=peers.__getitem__, default=None)
    return "no peer" if fastest is None else f"{peers[fastest]:.2f}, {fastest}"


def print_ratios(results: Results, precisions: list[str]) -> None:
    print(f"| The fastest peer's time over Lungo's | {' | '.join(precisions)} |")
    print("| --- " * (1 + len(precisions)) + "|")
    for case, rows in results.items():
        ratios = [ratio_in(rows[each]) if each in rows else "" for each in precisions]
        print(f"| {case} | {' | '.join(ratios)} |")


def case_list(text: str) -> list[Case]:
    try:
        return [CASES[name.strip()] for name in text.split(",")]
    except KeyError as unknown:
        raise argparse.ArgumentTypeError(f"{unknown} is none of {', '.join(CASES)}") from None


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--models", type=case_list, default=",".join(CASES), help="with commas")
    parser.add_argument("--rounds", type=count, default=3, help="turns for each contender")
    parser.add_argument("--threads", type=count, default=len(os.sched_getaffinity(0)), help="CPU")
    parser.add_argument("--batch_times", type=count, default=1, help="multiplies each batch")
    parser.add_argument("--avx2", action="store_true", help="use no wider vectors, in training")
    for precision in PRECISIONS:
        parser.add_argument(f"--{precision}", action="store_true", help="in place of all three")
    parser.add_argument("--compile", action="store_true", help="give PyTorch torch.compile")
    parser.add_argument("--caffe", type=Path, help="a Python that has Caffe 1.0")
    parser.add_argument("--gpu", type=int, help="a GPU to use; the peaks are still the host's")
    parser.add_argument("--lungo", type=Path, default=ROOT / "build/bin/lungo", help="the tool")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    if not options.lungo.is_file():
        sys.exit(f"error: there is no {options.lungo}\nhelp: build it with ./run build")
    return options


def conditions_in(options: argparse.Namespace, precision: str) -> Conditions:
    return Conditions(
        options.lungo,
        options.threads,
        options.gpu,
        precision,
        options.compile,
        options.caffe,
        has_runtimes=not options.avx2,  # ONNX Runtime cannot be held to AVX2.
    )


def main() -> None:
    options = read_options()
    os.environ.update(
        {"OMP_NUM_THREADS": str(options.threads)} | (AVX2_ONLY if options.avx2 else {})
    )
    precisions = [each for each in PRECISIONS if getattr(options, each)] or list(PRECISIONS)
    results: Results = {case.name: {} for case in options.models}
    with tempfile.TemporaryDirectory() as folder:
        for precision in precisions:
            contenders = Contenders(conditions_in(options, precision), Path(folder))
            is_there = precision != "bf16" or contenders.has_bf16()
            for case in options.models:
                if precision == "int8" and (case.trains or options.gpu is not None):
                    continue
                times = options.batch_times
                sized = replace(case, batch=case.batch * times, steps=math.ceil(case.steps / times))
                row = compare(sized, contenders, options.rounds) if is_there else None
                results[case.name][precision] = row
    if options.json:
        print(json.dumps(results))
        return
    print_times(results)
    print()
    print_ratios(results, precisions)


if __name__ == "__main__":
    main()
