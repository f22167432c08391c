#!/usr/bin/env python3
"""Tests and measures Lungo on this machine's first GPU, in stages that each have a time limit.

It writes summary.txt and the details into OUT, and exits with status 1 if a stage failed.
`./run card` makes the pack that it runs from, and in that pack
lungo/share/doc/lungo/docs/internals/gpu-tests.md says more.
"""

import argparse
import os
import signal
import sys
from pathlib import Path

from gpu.lab import TOOL
from gpu.runner import FILES, run_stages
from gpu.sizes import FULL, TINY
from gpu.stages import SECONDS, STAGES, Stage


def stage_list(text: str) -> list[Stage]:
    known = [stage.name for stage in STAGES]
    names = [name.strip() for name in text.split(",")]
    if unknown := [name for name in names if name not in known]:
        raise argparse.ArgumentTypeError(f"`{unknown[0]}` is none of {', '.join(known)}")
    return [stage for stage in STAGES if stage.name in names]


def seconds(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("it must be a whole number, 1 or more")
    return int(text)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT", help="a folder for the results")
    names = ", ".join(stage.name for stage in STAGES)
    parser.add_argument("--stages", type=stage_list, default=STAGES, help=f"some of {names}")
    parser.add_argument("--seconds", type=seconds, default=SECONDS, help="for all: %(default)s")
    parser.add_argument("--tiny", action="store_true", help="rehearse at sizes that prove little")
    return parser.parse_args()


def prepare_folder(out: Path) -> None:
    if earlier := [name for name in FILES if (out / name).exists()]:
        sys.exit(f"error: {out / earlier[0]} is there already\nhelp: name a new folder")
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / "log.txt").touch()
    except OSError as fault:
        sys.exit(f"error: cannot write in {out}: {fault.strerror}\nhelp: name another folder")


def main() -> int:
    options = read_options()
    if not TOOL.exists():
        sys.exit(f"error: there is no {TOOL}\nhelp: run this from the pack that `./run card` makes")
    prepare_folder(options.out)
    # Lungo asks the `python3` on PATH where pip's libraries are.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    sizes = TINY if options.tiny else FULL
    try:
        return 0 if run_stages(options.stages, sizes, options.out.resolve(), options.seconds) else 1
    except KeyboardInterrupt:
        sys.exit(
            f"Stopped. What there is so far is in {options.out}; another run needs a new folder"
        )


if __name__ == "__main__":
    sys.exit(main())
