"""What a stage works with: the tool, a scratch folder, and a record of its findings."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from contenders import Conditions, Contenders
from processes import ROOT

from gpu.sizes import Sizes

TOOL = ROOT / "lungo/bin/lungo"
MEBIBYTE = 2**20
Item = TypeVar("Item")
Result = TypeVar("Result")
Json = dict[str, Any]


class CommandFailed(Exception):
    """Its text is the line of the command's output that says why."""

    def __init__(self, done: subprocess.CompletedProcess[str]) -> None:
        errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
        if done.returncode < 0:
            super().__init__(f"crashed: {signal.strsignal(-done.returncode)}")
        else:
            super().__init__(errors[0] if errors else f"exit status {done.returncode}")


class Unavailable(Exception):
    """The machine lacks what the stage needs, so it is skipped."""


@dataclass(frozen=True)
class Lab:
    """Each finding goes to the file `findings` at once, so that a stage that dies keeps its own."""

    sizes: Sizes
    scratch: Path
    out: Path
    findings: Path
    _log_lock = threading.Lock()

    def note(self, text: str, **figures: object) -> None:
        """`text` is a line of the summary, and `figures` go with it in results.json."""
        self.check(True, text, **figures)

    def check(self, holds: bool, text: str, **figures: object) -> None:
        """Fails the stage unless it holds, and goes on."""
        with self.findings.open("a") as file:
            file.write(json.dumps({"ok": holds, "text": text} | figures) + "\n")

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """A fault inside it fails the stage, which goes on after it."""
        try:
            yield
        except Unavailable:
            raise
        except (Exception, SystemExit) as fault:  # The benchmark's modules exit on a fault.
            traceback.print_exc()
            self.check(False, f"{what}: {fault}")

    def run(
        self, *command: str | Path, environment: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Logs the command before it starts, so that the log shows what hung."""
        line = shlex.join(map(str, command))
        print(f"$ {line}", flush=True)
        began = time.monotonic()
        variables = os.environ | dict(environment or {})
        done = subprocess.run(
            command, cwd=ROOT, env=variables, capture_output=True, errors="replace", check=False
        )
        with self._log_lock:
            print(f"Status {done.returncode} after {time.monotonic() - began:.1f} s: {line}")
            print(done.stderr, flush=True)
        return done

    def lungo(self, *arguments: str | Path, environment: Mapping[str, str] | None = None) -> Json:
        done = self.run(TOOL, *arguments, "--json", environment=environment)
        if done.returncode != 0:
            raise CommandFailed(done)
        return json.loads(done.stdout)

    def contenders(self, bf16: bool = False, compiled: bool = False) -> Contenders:
        threads = len(os.sched_getaffinity(0))
        precision = "bf16" if bf16 else "float32"
        return Contenders(Conditions(TOOL, threads, 0, precision, compiled), self.scratch)


def prefer_pips_libraries() -> list[Path]:
    """Has what this stage starts use the libraries that PyTorch does. Returns their folders."""
    folders = [
        each for entry in filter(None, sys.path) for each in Path(entry).glob("nvidia/*/lib")
    ]
    listed = [*map(str, folders), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, listed))
    return folders


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """For work that is not timed. Most of a short run goes on starting CUDA, on a core."""
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // 2)) as pool:
        return list(pool.map(work, items))
