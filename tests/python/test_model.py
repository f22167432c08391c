"""`lungo.train`, and the model that it gives."""

import json
import sys
import types

import lungo
import numpy as np
import onnx
import pytest
from PIL import Image


@pytest.fixture
def train(parts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda **more: lungo.train("yolo11n", data=parts, size=32, seed=1, **more)


def test_trains_as_the_command_does_and_tells_of_each_epoch(train, parts, tool, capsys):
    epochs = []
    model = train(epochs=2, on_epoch=epochs.append)
    assert [(one.epoch, one.epochs) for one in epochs] == [(1, 2), (2, 2)]
    assert "epoch 2/2  detection_eval" in capsys.readouterr().err

    flags = [f"--data={parts}", "--out=other", "--epochs=2", "--set=size=32", "--seed=1", "--json"]
    result = json.loads(tool("train", "yolo11n", *flags).stdout)
    assert (epochs[-1].iteration, epochs[-1].scores) == (result["iteration"], result["outputs"])
    assert model.test() == json.loads(tool("test", "other", "--json").stdout)
    assert model.report().read_text().startswith("<!DOCTYPE html>")
    notes = {one.key: one.value for one in onnx.load(model.export("m.onnx")).metadata_props}
    assert len(notes["thresholds"].split()) == len(notes["classes"].split()) == 4


@pytest.mark.parametrize("raises", [False, True])
def test_a_callback_stops_a_run_that_can_then_go_on(train, raises):
    def stop(epoch):
        if raises:
            raise KeyboardInterrupt
        return False

    if raises:
        with pytest.raises(KeyboardInterrupt):
            train(epochs=3, on_epoch=stop)
    else:
        train(epochs=3, on_epoch=stop)
    rest = []
    lungo.train("run", on_epoch=rest.append)
    assert [one.epoch for one in rest] == [2, 3]


def test_a_fault_is_raised_with_the_commands_words(train):
    with pytest.raises(lungo.Error, match=r"(?s)^error: .*`--epoch`.*`epochs`"):
        train(epoch=1)
    with pytest.raises(lungo.Error, match="nowhere"):
        lungo.train("yolo11n", data="nowhere")


def test_a_notebook_gets_a_bar(train, monkeypatch):
    shown = []
    cell = types.SimpleNamespace(update=lambda content, raw: shown.append(content["text/html"]))
    ipython = types.SimpleNamespace(
        get_ipython=lambda: types.SimpleNamespace(kernel=None),
        display=types.SimpleNamespace(display=lambda *_, **__: cell),
    )
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    train(epochs=1)
    assert shown[0].startswith("<progress value='1'")
    assert "epoch 1/1" in shown[-1]


def test_predicts_on_every_kind_of_picture_and_on_batches(parts, parts_run, tmp_path):
    model = lungo.Model(parts_run)
    options = {"threshold": 0, "max_detections": 3}
    files = sorted((parts / "images").iterdir())[:20]
    alone = [model.predict(file, **options) for file in files]
    assert len(alone[0]) == 3
    images = list(map(Image.open, files))
    for batch in (files, images, np.stack(images)):
        for found, expected in zip(model.predict(batch, **options), alone, strict=True):
            np.testing.assert_allclose(found.scores, expected.scores, rtol=1e-3)

    exif = Image.Exif()
    exif[0x0112] = 6  # As from a phone that is held upright.
    phone = tmp_path / "phone.png"
    images[0].save(phone, exif=exif)
    from_file, from_pil = model.predict(iter([phone, Image.open(phone)]), **options)
    np.testing.assert_array_equal(from_pil.boxes, from_file.boxes)

    with_palette = images[0].quantize()
    np.testing.assert_array_equal(
        model.predict(with_palette, **options).scores,
        model.predict(with_palette.convert("RGB"), **options).scores,
    )
    other = next(name for name in ("nut", "bolt") if name != alone[0].names[0])
    assert set(model.predict(files[0], keep=other, resize=96, **options).names) <= {other}
