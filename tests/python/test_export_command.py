"""`lungo export` as a command: its flags, its refusals, and the pair for Caffe 1.0."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from exporting import Subject, infer, noise_for, require_same, write_weights, zoo_subject
from PIL import Image

NET = """
layer { name: "data" type: "ImageData" top: "data" top: "label"
        image_data_param { source: "absent.txt" batch_size: 4 new_height: 12 new_width: 14 }
        transform_param { crop_size: 9 rgb: true mean_value: [10, 20, 30]
                          std_value: [50, 60, 70] } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 2 kernel_size: 2 bias_term: false } }
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "norm" }
layer { name: "scale" type: "Scale" bottom: "norm" top: "norm" scale_param { bias_term: true } }
"""


@pytest.fixture
def small(tool, tmp_path):
    random = np.random.default_rng(0)
    shapes = {"conv": [(2, 3, 2, 2)], "norm": [2, 2, 1], "scale": [2, 2]}
    blobs = {name: [random.uniform(0.5, 1, s) for s in each] for name, each in shapes.items()}
    (tmp_path / "net.prototxt").write_text(NET)
    weights = write_weights(tmp_path / "net.caffemodel", blobs)
    return Subject(tool, tmp_path, tmp_path / "net.prototxt", weights)


def extend(subject, text):
    subject.model.write_text(NET + text)


def predict_picture(subject, pixels, blob, *flags):
    Image.fromarray(pixels[..., ::-1]).save(subject.folder / "picture.png")
    out = subject.folder / "seen"
    subject.run(
        "predict", f"--out={out}", f"--blobs={blob}", *flags, subject.folder / "picture.png"
    )
    return np.load(next(out.glob(f"*/{blob}.npy")))


@pytest.mark.parametrize("flags", [[], ["--mean=1,2,3", "--scale=0.02", "--resize=10x11"]])
def test_preprocessing_is_that_of_predict(small, flags):
    size = (11, 10) if flags else (12, 14)
    session = small.export("--preprocess", *flags)
    random = np.random.default_rng(0)
    pixels = random.integers(0, 256, (*size, 3), np.uint8)
    expected = predict_picture(small, pixels, "norm", *flags)
    require_same({"norm": expected}, infer(session, [pixels[None]]))

    # OpenCV resizes in fixed point, and so may be one level of 255 away.
    session = small.export("--preprocess", "--blobs=data", *flags)
    pixels = random.integers(0, 256, (31, 23, 3), np.uint8)
    expected = predict_picture(small, pixels, "data", *flags)
    np.testing.assert_allclose(infer(session, [pixels[None]])["data_2"], expected, atol=1.01 / 50)


def test_a_mean_picture_is_taken_off_pixel_by_pixel(tool, shared, tmp_path):
    folder = shared / "corpus/pretrained/cifar10_quick_v1format"
    files = [folder / "cifar10_quick_test.prototxt", folder / "cifar10_quick_iter_5000"]
    subject = Subject(tool, tmp_path, *files)
    pixels = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    got = infer(subject.export("--preprocess", "--blobs=ip2"), [pixels[None]])
    require_same({"ip2": predict_picture(subject, pixels, "ip2")}, got)


def test_mask_rcnn_zeroes_its_padding_and_can_find_nothing(tool, root, tmp_path):
    settings = "size=64,jitter=0,classes=30,channels=8,hidden=16,test_proposals=20,detections=5"
    subject = zoo_subject(tool, tmp_path, root / "models/mask_rcnn_r18_fpn/net.prototxt", settings)
    pixels = np.random.default_rng(0).integers(0, 256, (64, 80, 3), np.uint8)
    padded = np.pad(pixels, [(0, 0), (0, 16), (0, 0)], constant_values=200)
    session = subject.export("--preprocess", "--resize=80x64", "--blobs=data,detection_out")
    got = infer(session, [padded[None], np.array([[64, 80, 1]], np.float32)])["data_2"]
    np.testing.assert_allclose(got, predict_picture(subject, pixels, "data"), atol=1e-5)

    session = subject.export()
    no_room = [noise_for(session, 2)[0], np.zeros((2, 3), np.float32)]
    blobs, _ = subject.compare(session, no_room)
    assert (blobs["detection_out"][0, 0, :, 1] == -1).all()


def test_every_layer_without_a_translation_is_named(small):
    extend(
        small,
        'layer { name: "pyramid" type: "SPP" bottom: "norm" top: "a" '
        "spp_param { pyramid_height: 1 } }\n"
        'layer { name: "columns" type: "Im2col" bottom: "norm" top: "b" '
        "convolution_param { kernel_size: 1 } }",
    )
    said = small.run("export", f"--out={small.folder}/net.onnx", status=1).stderr
    assert all(part in said for part in ("`pyramid`", "`columns`", "net.prototxt:10", "--blobs"))
    assert not (small.folder / "net.onnx").exists()
    assert [port.name for port in small.export("--blobs=norm").get_outputs()] == ["norm"]


def test_a_net_that_needs_its_batch_keeps_it(small):
    reshape = "reshape_param { shape { dim: [1, 128] } }"
    extend(small, f'layer {{ name: "flat" type: "Reshape" bottom: "norm" top: "flat" {reshape} }}')
    session = small.export()
    assert session.get_inputs()[0].shape == [1, 3, 9, 9]
    small.compare(session, noise_for(session, 1))


def test_names_stay_text(small):
    name = 'a "b" \\ ü/Conv'
    quoted = json.dumps(name, ensure_ascii=False)
    extend(small, f'layer {{ name: "r" type: "ReLU" bottom: "norm" top: {quoted} }}')
    assert small.export().get_outputs()[0].name == name
    report = json.loads(small.run("export", f"--out={small.folder}/a.prototxt", "--json").stdout)
    pair = replace(small, model=report["model"], weights=report["weights"])
    assert list(pair.predict([np.zeros((1, 3, 9, 9))])) == [name]


@pytest.mark.parametrize("out", ["net.onnx", "pair.prototxt"])
def test_weights_that_lack_a_layer_are_refused(small, out):
    extend(small, 'layer { name: "new" type: "PReLU" bottom: "norm" top: "norm" }')
    said = small.run("export", f"--out={small.folder / out}", status=1).stderr
    assert "has no weights for `new`" in said
    assert not (small.folder / out).exists()


def test_no_input_is_replaced(small):
    before = small.weights.read_bytes()
    for flags in (
        [f"--out={small.model}"],
        [f"--out={small.weights}", "--format=onnx"],
        [f"--out={small.folder}/net", "--format=caffe"],
    ):
        assert "would replace the input" in small.run("export", *flags, status=1).stderr
    assert (small.model.read_text(), small.weights.read_bytes()) == (NET, before)


def test_wrong_flags(small):
    out = f"--out={small.folder}/x"
    assert "onnx or caffe" in small.run("export", out, "--format=tflite", status=2).stderr
    assert "is for ONNX" in small.run("export", out, "--format=caffe", "--rgb", status=2).stderr
    assert "an image could not" in small.run("export", out, "--mean=1,2", status=1).stderr
    assert "is a folder" in small.run("export", f"--out={small.folder}", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "folded"),
    [([], 0), (["--fold_batch_norm"], 2), (["--fold_batch_norm", "--blobs=conv,norm"], 0)],
)
def test_folding(small, flags, folded):
    out = f"--out={small.folder}/new/deploy.prototxt"
    report = json.loads(small.run("export", out, "--json", *flags).stdout)
    assert report["folded"] == folded
    assert ("BatchNorm" in (small.folder / "new/deploy.prototxt").read_text()) == (folded == 0)
    pair = replace(small, model=report["model"], weights=report["weights"])
    arrays = [np.random.default_rng(0).standard_normal((2, 3, 9, 9), np.float32)]
    require_same(small.predict(arrays), pair.predict(arrays))


def test_only_what_caffe_can_run_in_place_stays_so(small):
    pool = "pooling_param { kernel_size: 2 }"
    extend(small, f'layer {{ name: "pool" type: "Pooling" bottom: "norm" top: "norm" {pool} }}')
    small.run("export", f"--out={small.folder}/deploy.prototxt")
    text = " ".join((small.folder / "deploy.prototxt").read_text().split())
    assert '"Scale" bottom: "norm_2" top: "norm_2"' in text
    assert '"Pooling" bottom: "norm_2" top: "norm"' in text


def test_layers_that_caffe_lacks_are_listed(tool, root, tmp_path):
    model = root / "models/yolov3_tiny/net.prototxt"
    subject = zoo_subject(tool, tmp_path, model, "size=64,classes=2")
    done = subject.run("export", f"--out={tmp_path}/deploy", "--format=caffe", "--json")
    assert json.loads(done.stdout)["lacking"] == [{"name": "detection_out", "type": "YoloOutput"}]
    assert "YoloOutput: `detection_out`" in done.stderr
    assert "Deconvolution" in (tmp_path / "deploy.prototxt").read_text()


def test_a_quantised_model_exports_as_q_and_dq_and_gives_the_same(tool, tmp_path):
    random = np.random.default_rng(0)
    shapes = {"a": [(24, 8, 3, 3), (24,)], "b": [(5, 24, 2, 2), (5,)]}
    blobs = {name: [random.normal(0, 0.1, s) for s in each] for name, each in shapes.items()}
    layers = """
layer { name: "a" type: "Convolution" bottom: "x" top: "a"
        convolution_param { num_output: 24 kernel_size: 3 pad: 1 } }
layer { type: "SiLU" bottom: "a" top: "a" }
layer { name: "b" type: "Convolution" bottom: "a" top: "y"
        convolution_param { num_output: 5 kernel_size: 2 } }"""
    shape = "shape { dim: [2, 8, 9, 9] }"
    noise = f"""layer {{ type: "DummyData" top: "x"
                         dummy_data_param {{ {shape} data_filler {{ type: "gaussian" }} }} }}"""
    given = f'layer {{ type: "Input" top: "x" input_param {{ {shape} }} }}'
    model = tmp_path / "net.prototxt"
    model.write_text(noise + layers)
    exact = Subject(tool, tmp_path, model, write_weights(tmp_path / "net.caffemodel", blobs))
    exact.run("quantize", f"--out={tmp_path / 'small'}")
    model.write_text(given + layers)

    small = replace(exact, model=tmp_path / "small.prototxt", weights=tmp_path / "small")
    text = tool("expand", small.weights).stdout
    small.model.write_text(given + text[text.index('layer {\n  name: "a"') :])
    session = small.export()
    graph = onnx.load(tmp_path / "net.onnx").graph
    kinds = [node.op_type for node in graph.node]
    assert (kinds.count("QuantizeLinear"), kinds.count("DequantizeLinear")) == (2, 4)
    assert any(each.data_type == onnx.TensorProto.INT8 for each in graph.initializer)

    x = [random.standard_normal((2, 8, 9, 9), np.float32)]
    found = small.predict(x)["y"]
    rounding = np.abs(found - exact.predict(x)["y"]).mean()
    assert 0 < rounding < 0.03 * found.std()
    # A value at the border of two bytes may go either way.
    assert np.abs(infer(session, x)["y"] - found).mean() < rounding / 10
