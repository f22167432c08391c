"""Scripts give the numbers that they give under pycaffe, with only the import changed."""

import json
import subprocess
import sys
from pathlib import Path

import lungo
import numpy as np
import pytest
from pycaffe_scripts import RECORDED, SCRIPTS, run_script


@pytest.mark.parametrize("name", SCRIPTS)
def test_gives_caffes_numbers(name, tmp_path):
    expected = json.loads(RECORDED.read_text())[name]
    found = run_script(name, sys.executable, tmp_path)
    assert list(found) == list(expected)
    for key, values in expected.items():
        is_float = isinstance(values, list) and isinstance(values[0], float)
        assert found[key] == (pytest.approx(values, rel=1e-4, abs=1e-5) if is_float else values), (
            key
        )


def test_the_packages_command_trains_python_layers_as_a_script_does(tmp_path, monkeypatch, tool):
    gain = run_script("python_layer", sys.executable, tmp_path)["gain"]
    arguments = ["train", "--solver=solver.prototxt", "--weights=first.caffemodel", "--gpu=none"]
    subprocess.run([Path(sys.executable).with_name("lungo"), *arguments], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    net = lungo.Net(tmp_path / "net.prototxt", tmp_path / "run_iter_7.caffemodel", lungo.TEST)
    np.testing.assert_allclose(net.params["gain"][0].data.ravel(), gain, rtol=1e-5)

    assert "docs/python.md" in tool(*arguments, cwd=tmp_path, status=1).stderr
