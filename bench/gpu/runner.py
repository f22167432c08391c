"""Runs each stage in a process group of its own, and writes the results after each."""

import contextlib
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import textwrap
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from gpu.lab import Json, Lab, Unavailable
from gpu.sizes import TINY, Sizes
from gpu.stages import Stage

FILES = ("summary.txt", "results.json", "log.txt", "timeline.json", "kernels.txt")
SKIPPED = 77  # A stage's exit status.
SECONDS_TO_DIE = 2  # A process that is stuck in the driver outlives SIGKILL.
COLUMNS = 120
MOST_LINES = 5  # Of one stage's findings in the summary.


@dataclass(frozen=True)
class Outcome:
    stage: str
    verdict: str  # In capitals if it is a failure.
    seconds: float
    findings: list[Json]

    def summary(self) -> str:
        shown = self.findings
        if len(shown) > MOST_LINES:
            shown = sorted(shown, key=lambda finding: finding["ok"])[: MOST_LINES - 1]
            rest = len(self.findings) - len(shown)
            shown.append({"ok": True, "text": f"and {rest} more, in results.json"})
        lines = [f"{self.stage}: {self.verdict}, {self.seconds:.0f} s"]
        for finding in shown:
            text = textwrap.shorten(finding["text"], COLUMNS - 4)
            lines.append(f"  {' ' if finding['ok'] else '!'} {text}")
        return "\n".join(lines) + "\n"


def be_stage(stage: Stage, lab: Lab) -> None:
    """In the stage's own process."""
    os.setsid()
    with (lab.out / "log.txt").open("a") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    print(f"===== {stage.name}", flush=True)
    try:
        with lab.attempt("stopped"):
            stage.run(lab)
    except Unavailable as reason:
        lab.note(str(reason))
        sys.exit(SKIPPED)


def exit_status(stage: Stage, lab: Lab, limit: float) -> int | None:
    """None if it ran out of time. Nothing that it started outlives it."""
    process = multiprocessing.get_context("fork").Process(target=be_stage, args=(stage, lab))
    process.start()
    assert process.pid is not None
    try:
        process.join(limit)
        return process.exitcode
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join(SECONDS_TO_DIE)


def run_stage(stage: Stage, sizes: Sizes, out: Path, limit: float) -> Outcome:
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="lungo-card-", ignore_cleanup_errors=True) as folder:
        lab = Lab(sizes, Path(folder), out, Path(folder) / "findings.jsonl")
        lab.findings.touch()
        status = exit_status(stage, lab, limit)
        findings = [json.loads(line) for line in lab.findings.read_text().splitlines()]
    if status not in (0, SKIPPED, None) or not all(finding["ok"] for finding in findings):
        verdict = "FAILED"
    elif status is None:
        verdict = "out of time" if stage.optional else "TIMED OUT"
        findings.append({"ok": stage.optional, "text": "Unless it hung, raise --seconds"})
    else:
        verdict = "skipped" if status == SKIPPED else "passed"
    return Outcome(stage.name, verdict, time.monotonic() - began, findings)


def time_limit(stage: Stage, later: list[Stage], left: float, scale: float) -> float:
    """A stage may use the time that earlier ones have saved, but none of the later ones'."""
    return min(scale * stage.most, left - scale * sum(each.reserved for each in later))


def write_results(outcomes: list[Outcome], heading: str, out: Path) -> None:
    (out / "summary.txt").write_text(heading + "".join(each.summary() for each in outcomes))
    (out / "results.json").write_text(json.dumps(list(map(asdict, outcomes)), indent=1))


def run_stages(stages: list[Stage], sizes: Sizes, out: Path, seconds: int) -> bool:
    """Whether none failed. However this process ends, the files show which stages did not."""
    deadline = time.monotonic() + seconds
    scale = seconds / sum(stage.reserved for stage in stages)
    heading = "A rehearsal, at tiny sizes\n" if sizes is TINY else ""
    print(heading, end="", flush=True)
    outcomes = [Outcome(stage.name, "NOT FINISHED", 0, []) for stage in stages]
    write_results(outcomes, heading, out)
    for number, stage in enumerate(stages):
        limit = time_limit(stage, stages[number + 1 :], deadline - time.monotonic(), scale)
        outcomes[number] = run_stage(stage, sizes, out, max(limit, 0))
        write_results(outcomes, heading, out)
        print(outcomes[number].summary(), end="", flush=True)
    return not any(outcome.verdict.isupper() for outcome in outcomes)
