"""Reads the tracer's record of kernels, copies and fills, and sums up one step of it."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

# Lungo has four kernels, each a template of the function that does the work.
OWN_KERNEL = re.compile(r"\brun_(?:items|values|sums|blocks)<(?:\d, )?(.*)")
WRAPPERS = re.compile(r"^(?:(?:Items|Cells|Elementwise|in_block)<&?\(?(?:void )?)*")
LAST_KERNEL_OF_A_STEP = "update_value"
TRACED_STEPS = 6  # By the last, the plans have been timed and the graphs made.
LONGEST_NAME = 100


@dataclass(frozen=True, order=True)
class Activity:
    start: int  # In nanoseconds.
    end: int
    kind: str  # "kernel", "copy" or "fill".
    stream: int
    name: str


def short_name(demangled: str) -> str:
    name = re.sub(r"\(anonymous namespace\)::|\b(lungo|detail)::", "", demangled)
    if own := OWN_KERNEL.search(name):
        name = "lungo " + re.sub(r"^(\w+)[,>].*", r"\1", WRAPPERS.sub("", own[1]))
    return name.removeprefix("void ").split("(")[0][:LONGEST_NAME]


def read_activities(record: str) -> list[Activity]:
    rows = (line.split("\t") for line in record.splitlines())
    return sorted(
        Activity(int(start), int(end), kind, int(stream), short_name(name))
        for kind, start, end, stream, name in rows
    )


def one_step(activities: list[Activity]) -> list[Activity]:
    """The last whole step of `lungo time`. Later ones wait after each layer."""
    ends = [each.end for each in activities if LAST_KERNEL_OF_A_STEP in each.name]
    if len(ends) < TRACED_STEPS:
        raise ValueError(f"the tracer saw {len(ends)} steps in {len(activities)} records")
    start, end = ends[TRACED_STEPS - 2 : TRACED_STEPS]
    return [each for each in activities if start <= each.start < end]


def busy_ns(activities: list[Activity]) -> int:
    """Time in which several streams work counts once."""
    busy = reached = 0
    for each in activities:
        busy += max(0, each.end - max(each.start, reached))
        reached = max(reached, each.end)
    return busy


def table(step: list[Activity]) -> str:
    """Each name's time, the longest first."""
    times: dict[str, list[int]] = defaultdict(list)
    for each in step:
        times[each.name].append(each.end - each.start)
    rows = sorted(times.items(), key=lambda row: -sum(row[1]))
    return "".join(f"{sum(ns) / 1e6:9.3f} ms {len(ns):5} x  {name}\n" for name, ns in rows)


def trace_events(step: list[Activity], title: str, process: int) -> list[dict[str, Any]]:
    """In Chrome's Trace Event Format, which counts microseconds."""
    events: list[dict[str, Any]] = [
        {"name": "process_name", "ph": "M", "pid": process, "args": {"name": title}}
    ]
    for each in step:
        times = {"ts": (each.start - step[0].start) / 1e3, "dur": (each.end - each.start) / 1e3}
        place = {"pid": process, "tid": each.stream}
        events.append({"name": each.name, "cat": each.kind, "ph": "X"} | times | place)
    return events
