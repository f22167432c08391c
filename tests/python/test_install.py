"""An installed tree works wherever it is moved."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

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


def build(example, prefix, folder):
    source = prefix / "share/doc/lungo/examples" / example
    output_of(
        "cmake", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}", "-DLUNGO_CUDA=OFF"
    )
    output_of("cmake", "--build", folder)


def test_the_example_program_builds_and_predicts(prefix, tmp_path):
    build("embed", prefix, tmp_path)
    n = lungo.NetSpec()
    n.data = lungo.layers.Input(shape={"dim": [1, 3, 2, 2]})
    n.means = lungo.layers.Pooling(n.data, pool=lungo.params.Pooling.AVE, global_pooling=True)
    n.scores = lungo.layers.Scale(n.means)
    (tmp_path / "net.prototxt").write_text(str(n.to_proto()))
    lungo.Net(tmp_path / "net.prototxt", lungo.TEST).save(tmp_path / "net.caffemodel")
    Image.new("RGB", (6, 4), (200, 10, 30)).save(tmp_path / "red.png")
    printed = output_of("./detect", "net.prototxt", "net.caffemodel", "red.png", cwd=tmp_path)
    assert printed.splitlines()[:2] == ["2 200.0000 at 0,0 to 6,4", "0 30.0000 at 0,0 to 6,4"]


def test_the_runtime_alone_detects_in_threads_and_stays_small(prefix, shared, tool, tmp_path):
    build("runtime", prefix, tmp_path)
    tool("import", shared / "corpus/yolo/yolo11n.pt", "--out=model", cwd=tmp_path)
    photos = [tmp_path / f"{number}.png" for number in range(4)]
    for photo, source in zip(
        photos, sorted((shared / "data/pennfudan/images").iterdir()), strict=False
    ):
        image = Image.open(source).resize((320, 240))
        image.save(photo)
        (tmp_path / photo.stem).write_bytes(image.tobytes())
    expected = json.loads(tool("predict", tmp_path / "model", *photos, "--json").stdout)["pictures"]
    assert all(one["detections"] for one in expected)
    (tmp_path / "alone").mkdir()
    shutil.copy(next(prefix.glob("lib*/liblungo_runtime.so")), tmp_path / "alone")
    place = {"cwd": tmp_path, "env": {"LD_LIBRARY_PATH": "alone"}}
    counts = output_of("./count", "model", "320", "240", *(one.stem for one in photos), **place)
    assert list(map(int, counts.split())) == [len(one["detections"]) for one in expected]

    loaded = dict(re.findall(r"(\S+) => (\S+)", output_of("/usr/bin/ldd", "count", **place)))
    assert Path(loaded["liblungo_runtime.so"]).parent.name == "alone"
    # Those are CUDA's runtime, and the empty parts of glibc that it names.
    assert len([one for one in loaded if not re.match(r"lib(cudart|dl|pthread|rt)\.", one)]) <= 12

    (tmp_path / "yolo.pt").write_bytes(b"PK\3\4" + bytes(100))
    done = subprocess.run(
        ["./count", "yolo.pt", "1", "1", "x"], capture_output=True, check=False, **place
    )
    assert b"runtime cannot read a PyTorch checkpoint by itself" in done.stderr


@pytest.mark.parametrize("is_installed", [False, True])
def test_no_link_of_the_manual_is_dead(prefix, root, is_installed):
    top = prefix / "share/doc/lungo" if is_installed else root
    dead = []
    for page in [*top.glob("*.md"), *top.glob("docs/**/*.md"), top / "models/README.md"]:
        for file, anchor in re.findall(r"]\((?!https?:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
            target = page.parent / (file or page.name)
            titles = (
                re.findall(r"^#+ (.*)", target.read_text(), re.M)
                if anchor and target.exists()
                else []
            )
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            if not target.exists() or (anchor and anchor not in anchors):
                dead.append(f"{page.name}: {file}#{anchor}")
    assert dead == []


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
