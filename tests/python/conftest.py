"""What the Python tests share. LUNGO_BUILD names the build that they test."""

import os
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


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        message = f"there is no {folder}"
        pytest.fail(message) if os.environ.get("LUNGO_REQUIRE_SHARED") else pytest.skip(message)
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
