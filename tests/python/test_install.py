"""An installed tree works wherever it is moved."""

import subprocess
import sys

import lungo
import pytest
from conftest import BUILD
from PIL import Image


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    output_of("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_the_example_program_builds_and_predicts(prefix, root, tmp_path):
    output_of(
        "cmake",
        "-S",
        root / "examples/embed",
        "-B",
        tmp_path,
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DLUNGO_CUDA=OFF",
    )
    output_of("cmake", "--build", tmp_path)
    n = lungo.NetSpec()
    n.data = lungo.layers.Input(shape={"dim": [1, 3, 2, 2]})
    n.means = lungo.layers.Pooling(n.data, pool=lungo.params.Pooling.AVE, global_pooling=True)
    n.scores = lungo.layers.Scale(n.means)
    (tmp_path / "net.prototxt").write_text(str(n.to_proto()))
    lungo.Net(tmp_path / "net.prototxt", lungo.TEST).save(tmp_path / "net.caffemodel")
    Image.new("RGB", (6, 4), (200, 10, 30)).save(tmp_path / "red.png")
    printed = output_of("./detect", "net.prototxt", "net.caffemodel", "red.png", cwd=tmp_path)
    assert printed.splitlines()[:2] == ["2 200.0000 at 0,0 to 6,4", "0 30.0000 at 0,0 to 6,4"]


@pytest.mark.parametrize(
    ("typed", "offered"), [("tr", "train"), ("train --sol", "--solver"), ("train sol", "")]
)
def test_bash_completes_verbs_and_flags(prefix, typed, offered):
    script = f"""source "$1/share/bash-completion/completions/lungo"
        COMP_WORDS=(lungo {typed}) COMP_CWORD={len(typed.split())}
        _lungo "$1/bin/lungo"; echo "${{COMPREPLY[@]}}" """
    assert output_of("bash", "-c", script, "bash", prefix).strip() == offered


def test_both_commands_find_their_zoo(prefix, tmp_path):
    for command in ([prefix / "bin/lungo"], [sys.executable, "-m", "lungo"]):
        assert "ssd_mobilenet" in output_of(*command, "new", cwd=tmp_path)
