"""The stages, in the order of their worth."""

from collections.abc import Callable
from dataclasses import dataclass

from gpu import alignment, benchmark, detector, memory, selftest, timeline, versions
from gpu.lab import Lab

SECONDS = 550


@dataclass(frozen=True)
class Stage:
    """`reserved` seconds are kept for it whatever earlier stages do. It never gets over `most`."""

    name: str
    run: Callable[[Lab], None]
    reserved: int
    most: int
    optional: bool = False  # Running out of time is no failure.


STAGES = [
    Stage("versions", versions.run, 20, 50),
    Stage("selftest", selftest.run, 30, 90),
    Stage("plans", selftest.run_plans, 50, 150),
    Stage("alignment", alignment.run, 60, 120),
    Stage("detector", detector.run, 60, 120),
    Stage("sanitizer", selftest.run_sanitized, 50, 100),
    Stage("benchmark", benchmark.run, 200, 330),
    Stage("timeline", timeline.run, 40, 80),
    Stage("memory", memory.run, 30, 60),
    Stage("compile", benchmark.run_compiled, 10, SECONDS, optional=True),
]
