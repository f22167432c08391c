"""`Predictor` finds what `lungo predict` does."""

import json

import lungo
import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def picture(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(pixels).resize((96, 72), Image.BICUBIC).save(tmp_path / "image é.png")
    return tmp_path / "image é.png"


def untrained(root, name, settings, folder):
    """A model of the zoo that takes images, with first weights and BatchNorms that pass on."""
    model = root / "models" / name / "net.prototxt"
    lungo.set_random_seed(1)
    net = lungo.Net(model, lungo.TRAIN, set=f"synthetic=true,batch=2,{settings}")
    net.forward()
    net.save(folder / "first.caffemodel")
    return model, folder / "first.caffemodel"


@pytest.mark.parametrize(
    ("name", "settings"),
    [("yolov3_tiny", "classes=2,size=64"), ("mask_rcnn_r18_fpn", "classes=2,size=64,max_size=96")],
)
def test_finds_the_commands_objects(name, settings, root, tool, picture, tmp_path):
    model, weights = untrained(root, name, settings, tmp_path)
    flags = [f"--model={model}", f"--weights={weights}", f"--set={settings}", "--threshold=0"]
    printed = tool("predict", *flags, f"--out={tmp_path / 'seen'}", "--json", picture).stdout
    expected = json.loads(printed)["pictures"][0]["detections"]
    assert expected

    predictor = lungo.Predictor(model, weights, set=settings, threshold=0)
    for found in map(predictor.predict, [picture, Image.open(picture)]):
        assert found.labels.tolist() == [each["label"] for each in expected]
        assert found.names == [each["name"] for each in expected]
        np.testing.assert_allclose(found.scores, [each["score"] for each in expected], atol=1e-4)
        np.testing.assert_allclose(found.boxes, [each["box"] for each in expected], atol=0.06)
        if name.startswith("mask"):
            assert found.masks.shape == (len(found), 72, 96)
            assert found.masks.any()
        else:
            assert found.masks is None


def test_classifies_as_a_net_does_and_names_what_it_cannot_take(picture, tmp_path):
    n = lungo.NetSpec()
    n.data = lungo.layers.Input(shape={"dim": [1, 3, 72, 96]})
    n.y = lungo.layers.InnerProduct(n.data, num_output=7, weight_filler={"type": "xavier"})
    model, weights = tmp_path / "net.prototxt", tmp_path / "net.caffemodel"
    model.write_text(str(n.to_proto()))
    net = lungo.Net(model, lungo.TEST)
    net.save(weights)
    data = lungo.io.load_image(picture).transpose(2, 0, 1)[np.newaxis]
    scores = net.forward(data=data)["y"]

    predictor = lungo.Predictor(model, weights, top=3, rgb=True, scale=1 / 255)
    assert predictor.predict(picture).labels.tolist() == np.argsort(-scores[0])[:3].tolist()
    np.testing.assert_allclose(predictor.run({"data": data})["y"], scores, atol=1e-5)
    with pytest.raises(lungo.Error, match="takes `data`, and got `x`"):
        predictor.run({"x": data})
    with pytest.raises(lungo.Error, match="weights"):
        predictor.run({"data": data[:, :, 1:]})
    assert len(predictor.predict(picture)) == 3
    with pytest.raises(TypeError, match="images or a list of them, not dict"):
        predictor.predict({})
    with pytest.raises(TypeError, match="`set` is text"):
        lungo.Predictor(model, weights, set={"size": 64})
    with pytest.raises(ValueError, match="uint8"):
        predictor.predict(data[0].transpose(1, 2, 0))
    with pytest.raises(lungo.Error, match=r"gone\.jpg"):
        predictor.predict(tmp_path / "gone.jpg")


def test_opens_a_run_or_its_model_file_and_saves_over_neither(tool, picture, tmp_path):
    for colour in ("red", "blue"):
        (tmp_path / "data" / colour).mkdir(parents=True)
        for number in range(5):
            Image.new("RGB", (16, 16), colour).save(tmp_path / "data" / colour / f"{number}.png")
    run = tmp_path / "run"
    tool("train", "lenet", f"--data={tmp_path / 'data'}", f"--out={run}", "--epochs=2")
    best = run / "best.caffemodel"
    expected = lungo.Predictor(run / "net.prototxt", best).predict(picture)
    assert sorted(expected.names) == ["blue", "red"]
    for model in (run, best):
        np.testing.assert_array_equal(
            lungo.Predictor(model).predict(picture).scores, expected.scores
        )

    net = lungo.Net(run / "net.prototxt", lungo.TEST, weights=best)
    with pytest.raises(lungo.Error, match="exists already"):
        net.save(best)
    net.save(best, overwrite=True)
    net.save(best)
