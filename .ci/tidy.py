#!/usr/bin/env python3
"""Runs clang-tidy on the project's C++, skipping what has passed before.

It takes the build's batches as they are, and checks that each file in one also compiles alone.

A pass is remembered by the content of the file and of all that it includes, the compiler flags,
the configuration and clang-tidy's version. No path of the checkout is part of that, so one cache
serves every checkout.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Compiler warnings are GCC's business, and the build has dealt with them.
TIDY = ["clang-tidy", "--quiet", "--extra-arg=-w"]


class Verdict(Enum):
    CLEAN = "clean"
    CACHED = "clean before"
    FAULTY = "with findings"


@dataclass(frozen=True)
class Unit:
    """A source file or a batch of them, and the command that compiles it, less its output."""

    source: Path
    folder: Path
    command: list[str]

    def is_batch(self) -> bool:
        return self.source.parent.name == "batches"

    def files(self) -> set[Path]:
        if not self.is_batch():
            return {self.source}
        names = re.findall(r'"(.*)"', self.source.read_text())
        return {(self.source.parent / name).resolve() for name in names}


def read_units(build: Path) -> list[Unit]:
    """The project's own sources, without Protobuf's, which end in .cc."""
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source.suffix != ".cpp":
            continue
        command = shlex.split(entry["command"])
        output = command.index("-o")
        del command[output : output + 2]
        command[command.index(entry["file"])] = str(source)
        units.append(Unit(source, Path(entry["directory"]), command))
    return units


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def tidy_version() -> str:
    lines = subprocess.check_output(["clang-tidy", "--version"], text=True).splitlines()
    return next(line for line in lines if "version" in line)


def inputs_of(unit: Unit) -> list[Path] | None:
    """The source and every file that it includes, or None if the preprocessor fails."""
    result = subprocess.run(
        [*unit.command, "-M"], cwd=unit.folder, capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        return None
    names = re.findall(r"(?:\\ |\S)+", result.stdout.replace("\\\n", " "))[1:]
    return [unit.folder / name.replace("\\ ", " ") for name in names]


def cache_key(unit: Unit, build: Path) -> str | None:
    inputs = inputs_of(unit)
    if inputs is None:
        return None
    configs = [folder / ".clang-tidy" for file in sorted(unit.files()) for folder in file.parents]
    inputs += [config for config in configs if config.is_relative_to(ROOT) and config.exists()]
    flags = [
        word.replace(str(build), "BUILD").replace(str(ROOT), "ROOT") for word in TIDY + unit.command
    ]
    facts = [tidy_version(), flags, [digest(path) for path in inputs]]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def lint(unit: Unit, build: Path, cache: Path) -> Verdict:
    key = cache_key(unit, build)
    if key and (cache / key).exists():
        return Verdict.CACHED
    commands = [[*TIDY, f"-p={build}", str(unit.source)]]
    if unit.is_batch():
        compiler = [word for word in unit.command if word != str(unit.source)]
        commands += [[*compiler, "-fsyntax-only", "-O0", str(file)] for file in unit.files()]
    for command in commands:
        result = subprocess.run(
            command, cwd=unit.folder, capture_output=True, text=True, check=False
        )
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return Verdict.FAULTY
    if key:
        (cache / key).touch()
    return Verdict.CLEAN


def main() -> int:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="sources to check (default: all)")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a build without CUDA")
    parser.add_argument("--cache", type=Path, default=user_cache / "lungo" / "tidy")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    build = options.build.resolve()
    if not (build / "compile_commands.json").exists():
        parser.error(f"{build} holds no build; make one with -DLUNGO_CUDA=OFF")
    units = read_units(build)
    if wanted := {file.resolve() for file in options.files}:
        if unknown := wanted - {file for unit in units for file in unit.files()}:
            parser.error(f"{build} does not compile {', '.join(map(str, sorted(unknown)))}")
        units = [unit for unit in units if unit.files() & wanted]

    options.cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = list(pool.map(lambda unit: lint(unit, build, options.cache), units))
    print("clang-tidy:", ", ".join(f"{verdicts.count(kind)} {kind.value}" for kind in Verdict))
    return 1 if Verdict.FAULTY in verdicts else 0


if __name__ == "__main__":
    sys.exit(main())
