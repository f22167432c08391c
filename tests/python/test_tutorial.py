"""The tutorial's commands, from the wheel in dist/, on a machine that has nothing else."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from conftest import ROOT, require
from tracks import idf1

LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def bare_machine():
    """A command's prefix. It leaves what Python and a shell need, and the C++ library."""
    programs = [sys.executable, *map(shutil.which, ("bash", "mkdir"))]
    programs += Path(sysconfig.get_path("stdlib"), "lib-dynload").glob("*.so")
    kept = {
        "libstdc++.so.6",
        "libgcc_s.so.1",
        *re.findall(r"(\S+) => ", output_of("ldd", *programs)),
    }
    kept |= {Path(file).name for file in output_of("dpkg", "--listfiles", "libc6").split()}
    prefix = [require(shutil.which("bwrap"), "bwrap"), "--dev-bind", "/", "/"]
    for folder in (
        LIBRARIES,
        ROOT,
        *Path("/usr/local").glob("cuda-*"),
        "/etc/fonts",
        "/usr/share/fonts",
    ):
        if os.path.isdir(folder):
            prefix += ["--tmpfs", os.path.realpath(folder)]
    for file in (LIBRARIES / name for name in kept if (LIBRARIES / name).is_file()):
        prefix += ["--ro-bind", file, file]
    return prefix


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The folder that it leaves, and all that it has printed."""
    wheel = require(max((ROOT / "dist").glob("*.whl"), key=os.path.getmtime, default=None), "wheel")
    home = tmp_path_factory.mktemp("tutorial")
    shutil.copytree(ROOT / "examples", home / "examples")
    install, *steps = re.findall(
        r"```(sh|python)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S
    )
    others = re.search(r"pip install dist/\S+ (.*)", install[1])[1].split()
    output_of(sys.executable, "-m", "venv", home / ".venv")
    output_of(home / ".venv/bin/pip", "install", wheel, *others)

    script = "".join(
        code if kind == "sh" else f"python <<'END'\n{code}END\n" for kind, code in steps
    )
    command = [*bare_machine(), "bash", "-e", "-c", f". .venv/bin/activate\n{script}"]
    done = subprocess.run(command, cwd=home, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    return home / "parts", done.stdout


def test_the_systems_libraries_are_hidden():
    done = subprocess.run([*bare_machine(), "protoc"], cwd="/", capture_output=True, check=False)
    assert b"error while loading shared libraries" in done.stderr


def test_it_finds_a_wrong_label_and_leaves_what_the_page_says(followed):
    folder, printed = followed
    assert re.search(
        r"images/\d[02468]7.jpg +labelled |images/\d[13579]3.jpg +\w+ without", printed
    )
    assert "That is more than the noise" in printed
    for name in ("run/report.html", "seen/0.drawn.jpg", "seen/belt.drawn.mp4", "parts.onnx"):
        assert (folder / name).stat().st_size > 10000
    assert (folder / "next/annotations/instances_default.json").exists()


def test_parts_keep_their_ids_as_they_cross(followed):
    folder, _ = followed
    assert idf1(folder / "seen/belt.jsonl", json.loads((folder / "belt.json").read_text())) > 0.9
