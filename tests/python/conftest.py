"""What the Python tests share. LUNGO_BUILD names the build that they test."""

import os
import random
import runpy
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("LUNGO_BUILD", "build")

# A shell's background job ignores Ctrl-C, and the tests that send it would train for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def root():
    return ROOT


def require(thing, name):
    """Skips the test if it is missing, except in CI."""
    if not thing:
        message = f"there is no {name}"
        pytest.fail(message) if os.environ.get("LUNGO_REQUIRE_SHARED") else pytest.skip(message)
    return thing


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    require(folder.is_dir(), folder)
    return folder


@pytest.fixture(scope="session")
def tool():
    """Runs the `lungo` command, and fails the test unless it exits with `status`."""

    def run(*arguments, status=0, cwd=None):
        command = [BUILD / "bin/lungo", *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def parts(tmp_path_factory):
    """A few of the tutorial's labelled photos."""
    folder = tmp_path_factory.mktemp("parts") / "photos"
    script = runpy.run_path(ROOT / "examples/tutorial/make_parts.py")
    script["write_photos"](folder, 30, random.Random(0))
    return folder


@pytest.fixture(scope="session")
def parts_run(tool, parts):
    """A detector that has barely trained on them."""
    run = parts.parent / "run"
    tool(
        "train",
        "yolo11n",
        f"--data={parts}",
        f"--out={run}",
        "--epochs=1",
        "--set=size=64,random_seed=1",
    )
    return run
