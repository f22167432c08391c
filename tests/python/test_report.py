"""A run's events, report and drawing, as TensorBoard, an HTML parser and Graphviz read them."""

import base64
import io
import json
import math
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

NAME = "<script>alert('猫')</script> &amp; \"\\N\" {}"
QUOTED = json.dumps(NAME, ensure_ascii=False)
NET = f"""name: {QUOTED}
layer {{ name: "data" type: "ImageData" top: "data" top: "label"
        image_data_param {{ source: "list.txt" batch_size: 2 }} transform_param {{ scale: 0.01 }} }}
layer {{ name: {QUOTED} type: "InnerProduct" bottom: "data" top: "scores"
        inner_product_param {{ num_output: 2 }} }}
layer {{ name: "accuracy" type: "Accuracy" bottom: "scores" bottom: "label" top: {QUOTED}
        include {{ phase: TEST }} }}
layer {{ name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" top: "loss" }}
layer {{ name: "log" type: "Log" bottom: "label" top: "log" include {{ phase: TEST }} }}
"""
SOLVER = """net: "net.prototxt" base_lr: 0.01 lr_policy: "step" gamma: 0.5 stepsize: 4 max_iter: 8
display: 2 test_iter: 1 test_interval: 4 snapshot: 4 snapshot_prefix: "run" solver_mode: CPU
"""
FILES = {"<b>red&.png": (255, 0, 0), "blue'.png": (0, 0, 255)}


@pytest.fixture
def run(tool, tmp_path):
    for name, colour in FILES.items():
        Image.new("RGB", (4, 4), colour).save(tmp_path / name)
    lines = [f"{name} {label}\n" for label, name in enumerate(FILES)]
    (tmp_path / "list.txt").write_text("".join(lines))
    (tmp_path / "net.prototxt").write_text(NET, encoding="utf-8")
    (tmp_path / "solver.prototxt").write_text(SOLVER)
    tool("train", "--solver=solver.prototxt", cwd=tmp_path)
    return tmp_path


def curve(events, tag):
    return {event.step: event.value for event in events.Scalars(tag)}


def steps(events, tag):
    return [event.step for event in events.Scalars(tag)]


def test_tensorboard_reads_what_the_log_holds(run):
    events = EventAccumulator(str(run / "run.logs")).Reload()
    lines = [json.loads(line) for line in (run / "run.logs/log.jsonl").read_bytes().splitlines()]
    losses = {line["iteration"]: line["loss"] for line in lines if "loss" in line}
    assert curve(events, "loss") == pytest.approx(losses)
    assert losses[0] == pytest.approx(math.log(2))
    assert curve(events, "lr") == pytest.approx({0: 0.01, 2: 0.01, 4: 0.005, 6: 0.005, 8: 0.0025})
    assert curve(events, f"test/{NAME}")[8] == lines[-1]["outputs"][NAME] == 1
    assert events.Scalars("loss")[0].wall_time == pytest.approx(lines[1]["time"], abs=1e-3)

    # The logarithm of label 0.
    assert lines[-1]["outputs"]["log"] == [None, 0]
    assert math.isnan(curve(events, "test/log/0")[8])


def test_a_resumed_run_doubles_no_curve(tool, run):
    watching = EventAccumulator(str(run / "run.logs")).Reload()
    resume = ["--snapshot=run_iter_4.solverstate", "--set=max_iter=10"]
    tool("train", "--solver=solver.prototxt", *resume, cwd=run)
    for events in [watching, EventAccumulator(str(run / "run.logs"))]:
        events.Reload()
        assert steps(events, "loss") == [0, 2, 4, 6, 8, 10]
        assert steps(events, "test/loss") == [0, 4, 8, 10]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.sources = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in {"src", "href"}]

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_report_keeps_names_as_text_and_holds_its_pictures(tool, run):
    tool("report", run)
    page = Page(run / "report.html")
    assert "script" not in page.tags
    assert {NAME, f"test/{NAME}", *FILES} <= set(page.texts)
    for source, colour in zip(page.sources, FILES.values(), strict=True):
        jpeg = base64.b64decode(source.removeprefix("data:image/jpeg;base64,"), validate=True)
        assert Image.open(io.BytesIO(jpeg)).getpixel((1, 1)) == pytest.approx(colour, abs=4)


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_keeps_names_as_text(tool, run):
    dot = tool("draw", "--model=net.prototxt", cwd=run).stdout.encode()
    svg = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, check=True).stdout
    texts = [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]
    assert texts.count(NAME) == 2
    assert {f"{NAME}: scalar", "data: 2x3x4x4", "98 weights"} <= set(texts)
