"""What the GPU does in one step of each benchmark model, as tracer.cpp records it."""

import json

from cases import Case
from processes import ROOT

from gpu.activity import (
    TRACED_STEPS,
    Activity,
    busy_ns,
    one_step,
    read_activities,
    table,
    trace_events,
)
from gpu.lab import Json, Lab, Unavailable, prefer_pips_libraries

TRACER = ROOT / "lungo/lib/liblungo_tracer.so"


def traced_step(lab: Lab, case: Case, precision: str) -> list[Activity]:
    record = lab.scratch / f"{case.model}-{precision}.tsv"
    flags = [*lab.contenders().solver_flags(case), "--gpu=0", f"--precision={precision}"]
    tracing = {"CUDA_INJECTION64_PATH": str(TRACER), "LUNGO_TRACER_FILE": str(record)}
    lab.lungo("time", *flags, f"--iterations={TRACED_STEPS - 1}", environment=tracing)
    return one_step(read_activities(record.read_text()))


def describe(step: list[Activity]) -> str:
    whole = (max(each.end for each in step) - step[0].start) / 1e6
    kernels, copies = (
        busy_ns([each for each in step if each.kind == kind]) / 1e6 for kind in ("kernel", "copy")
    )
    return f"kernels {kernels:.1f}, copies {copies:.1f}, gaps {whole - busy_ns(step) / 1e6:.1f}"


def run(lab: Lab) -> None:
    if not TRACER.exists():
        raise Unavailable("the pack was built without CUPTI's headers")
    if not any(any(folder.glob("libcupti.so.*")) for folder in prefer_pips_libraries()):
        raise Unavailable("this Python lacks CUPTI, which comes with torch")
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
