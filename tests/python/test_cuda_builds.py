"""Which GPUs a build has code for, and where the wheel looks for NVIDIA's libraries."""

import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import lungo
import pytest
from conftest import BUILD, ROOT

pytestmark = pytest.mark.skipif(
    not (BUILD / "lib/liblungo_cuda.so").exists(), reason="the build has no CUDA"
)


def test_a_local_build_is_for_the_gpus_present_and_the_wheel_for_all(tmp_path):
    def architectures(listed, *options):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '{listed}'")
        (tmp_path / "nvidia-smi").chmod(0o755)
        variables = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CUDAARCHS": ""}
        configure = ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-DLUNGO_TESTS=OFF", *options]
        subprocess.run(configure, env=variables, check=True, capture_output=True)
        commands = (tmp_path / "build/compile_commands.json").read_text()
        return {int(number) for number in re.findall(r"arch=compute_(\d+)", commands)}

    assert architectures("") == {75}
    assert architectures(r"8.6\n8.6\n9.0\n6.1\n") == {86, 90}  # CUDA 13 has no sm_61.
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    of_wheel = [f"-D{k}={v}" for k, v in project["tool"]["scikit-build"]["cmake"]["define"].items()]
    assert architectures("8.6", *of_wheel) == {75, 80, 90, 100, 120}


def test_the_wheel_takes_the_libraries_that_pip_has_put_beside_it(tmp_path):
    def loaded(library):
        listing = subprocess.check_output(["ldd", library], text=True)
        found = re.findall(r"\t(libcu(?:dart|blas|dnn)\.so\S*) => (\S+)", listing)
        return {name: Path(os.path.normpath(file)) for name, file in found}

    module = shutil.copytree(Path(lungo.__file__).parent / "lib", tmp_path / "lungo/lib")
    module /= "liblungo_cuda.so"
    expected = {}
    for name, file in loaded(module).items():
        expected[name] = tmp_path / "nvidia" / ("cudnn" if "dnn" in name else "cu13") / "lib" / name
        expected[name].parent.mkdir(parents=True, exist_ok=True)
        expected[name].symlink_to(file)
    assert len(expected) == 3
    assert loaded(module) == expected
