"""What the GPU does in one step of each benchmark model, as tracer.cpp records it."""

import json
import os
import sys
from pathlib import Path

from cases import Case
from processes import ROOT

from gpu.activity import Activity, busy_ns, one_step, read_activities, table, trace_events
from gpu.lab import Json, Lab, Unavailable

TRACER = ROOT / "lungo/lib/liblungo_tracer.so"


def tracer_environment(record: Path) -> dict[str, str]:
    """The tracer needs CUPTI, which PyTorch brings."""
    if not TRACER.exists():
        raise Unavailable("the pack was built without CUPTI's headers")
    found = [file for entry in sys.path for file in Path(entry).glob("nvidia/*/lib/libcupti.so.*")]
    if not found:
        raise Unavailable("this Python lacks CUPTI, which comes with torch")
    folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), *(f.parent for f in found)]
    return {
        "CUDA_INJECTION64_PATH": str(TRACER),
        "LUNGO_TRACER_FILE": str(record),
        "LD_LIBRARY_PATH": ":".join(str(folder) for folder in folders if folder),
    }


def traced_step(lab: Lab, case: Case, precision: str) -> list[Activity]:
    record = lab.scratch / f"{case.model}-{precision}.tsv"
    flags = [*lab.contenders().solver_flags(case), "--gpu=0", f"--precision={precision}"]
    lab.lungo("time", *flags, "--iterations=2", environment=tracer_environment(record))
    return one_step(read_activities(record.read_text()))


def describe(step: list[Activity]) -> str:
    whole = (max(each.end for each in step) - step[0].start) / 1e6
    parts = []
    for kind, plural in (("kernel", "kernels"), ("copy", "copies")):
        own = [each for each in step if each.kind == kind]
        parts.append(f"{len(own)} {plural} {busy_ns(own) / 1e6:.1f}")
    return f"{', '.join(parts)}, gaps {whole - busy_ns(step) / 1e6:.1f}"


def run(lab: Lab) -> None:
    events: list[Json] = []
    tables: list[str] = []
    for case in lab.sizes.benchmarks:
        with lab.attempt(case.model):
            texts = []
            for label, precision in (("TF32", "float32"), ("bf16", "bf16")):
                step = traced_step(lab, case, precision)
                title = f"{case.model} at {case.batch} in {label}"
                texts.append(f"{label} {describe(step)}")
                tables.append(f"{title}, ms: {describe(step)}\n{table(step)}")
                events += trace_events(step, title, process=len(tables))
                (lab.out / "timeline.json").write_text(json.dumps({"traceEvents": events}))
                (lab.out / "kernels.txt").write_text("\n".join(tables))
            lab.note(f"{case.model}, ms: {'; '.join(texts)}")
