"""Python layers under the package's `lungo` command."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = [str(Path(sys.executable).with_name("lungo"))]
MODULE = """
import pathlib
import lungo

pathlib.Path("imported").touch()

class Source(lungo.Layer):
    def setup(self, bottom, top):
        pathlib.Path(f"worker_{lungo.solver_rank()}_of_{lungo.solver_count()}").touch()
        top[0].reshape(2, 1)

    def forward(self, bottom, top):
        top[0].data[...] = 1

def function():
    pathlib.Path("called").touch()
"""
NET = """
layer { name: "x" type: "Python" top: "x" python_param { module: "mine" layer: "Source" } }
layer { name: "y" type: "InnerProduct" bottom: "x" top: "y" inner_product_param { num_output: 1 } }
layer { name: "loss" type: "EuclideanLoss" bottom: "y" bottom: "x" top: "loss" }
"""
SOLVER = 'net: "net.prototxt" base_lr: 0.1 lr_policy: "fixed" max_iter: 1'
TRAIN = ["train", "--solver=solver.prototxt", "--gpu=none", "--threads=1"]


@pytest.fixture
def run(tmp_path):
    (tmp_path / "mine.py").write_text(MODULE)
    (tmp_path / "net.prototxt").write_text(NET)
    (tmp_path / "solver.prototxt").write_text(SOLVER)

    def in_folder(*command, **variables):
        return subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=False,
        )

    return in_folder


@pytest.mark.parametrize("command", [COMMAND, [sys.executable, "-m", "lungo"]])
def test_looking_at_a_net_imports_nothing_beside_it(command, run, tmp_path):
    for verb in ("check", "draw"):
        assert "PYTHONPATH" in run(*command, verb, "--model=net.prototxt").stderr
    assert not (tmp_path / "imported").exists()
    assert run(*command, "draw", "--model=net.prototxt", PYTHONPATH=".").returncode == 0


def test_a_net_can_call_nothing_but_a_layer(run, tmp_path):
    (tmp_path / "net.prototxt").write_text(NET.replace("Source", "function"))
    assert "`mine.function` is not a layer" in run(*COMMAND, *TRAIN).stderr
    assert not (tmp_path / "called").exists()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_layer_sees_its_workers_rank(workers, run, tmp_path):
    launcher = []
    if workers > 1:
        if not shutil.which("ompi_info"):
            pytest.skip("this test needs Open MPI")
        options = "--allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,vader"
        launcher = f"mpirun {options} --mca oob_tcp_if_include lo -n {workers}".split()
    done = run(*launcher, *COMMAND, *TRAIN)
    assert done.returncode == 0, done.stderr
    seen = sorted(file.name for file in tmp_path.glob("worker_*"))
    assert seen == [f"worker_{rank}_of_{workers}" for rank in range(workers)]
