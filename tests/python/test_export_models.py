"""ONNX Runtime against Lungo, on the zoo at small sizes and on published weights."""

import json

import numpy as np
import onnxruntime
import pytest
from exporting import (
    Subject,
    holds_detections,
    infer,
    noise_for,
    require_real_detections,
    require_same,
    zoo_subject,
)
from PIL import Image

SMALL_RCNN = "size=96,classes=4,channels=32,hidden=64,test_proposals=60,detections=20,anchor=16"
ZOO = {
    "lenet": "",
    "mask_rcnn_r18_fpn": SMALL_RCNN + ",jitter=0",
    "mask_rcnn_r50_fpn": SMALL_RCNN,
    "mobilenet_v1": "size=64,classes=10",
    "resnet18": "size=64,classes=10",
    "resnet20": "",
    "resnet50": "size=64,classes=10",
    "ssd300_vgg16": "size=96,classes=3",
    "ssd512_vgg16": "size=96,classes=3",
    "ssd_inception": "size=128,classes=3",
    "ssd_mobilenet": "size=96,classes=3",
    "ssd_resnet18": "size=96,classes=3",
    "yolo11": "size=96,classes=3,masks=true",
    "yolo26": "size=96,classes=3",
    "yolo_mobilenetv3": "size=96,classes=3",
    "yolo_resnet18": "size=96,classes=3",
    "yolov3": "size=64,classes=3",
    "yolov3_squeezenet": "size=96,classes=3",
    "yolov3_tiny": "size=96,classes=3",
    "yolov4_tiny": "size=96,classes=3",
    "yolov8": "size=96,classes=3",
}


def test_the_table_has_the_whole_zoo(root):
    assert sorted(net.parent.name for net in root.glob("models/*/net.prototxt")) == sorted(ZOO)


@pytest.mark.parametrize("name", ZOO)
def test_zoo_model(name, tool, root, tmp_path, record_property):
    subject = zoo_subject(tool, tmp_path, root / "models" / name / "net.prototxt", ZOO[name])
    session = subject.export()
    assert session.get_inputs()[0].shape[0] == "batch"
    blobs, difference = subject.compare(session, noise_for(session, 2))
    record_property("difference", difference)
    if any(map(holds_detections, blobs.values())):
        require_real_detections(blobs, 2)
        assert ("detection_masks" in blobs) == (name.startswith("mask") or "masks" in ZOO[name])
    else:
        (scores,) = blobs.values()
        assert np.abs(scores[0] - scores[1]).max() > 0.01
    for large in (subject.weights, tmp_path / "net.onnx"):
        large.unlink()


@pytest.mark.parametrize("name", ["yolov8n", "yolo11n-seg", "yolo26n"])
def test_yolo_checkpoint(name, tool, shared, tmp_path):
    """Prepared as the metadata says, a photo gives the boxes that `predict` finds in it."""
    checkpoint = shared / f"corpus/yolo/{name}.pt"
    photo = shared / "data/coco-sample/images/000000252219.jpg"
    tool("export", checkpoint, "--preprocess", f"--out={tmp_path / 'net.onnx'}")
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    notes = session.get_modelmeta().custom_metadata_map
    assert notes["letterbox"] == "640x640"
    pixels = np.asarray(Image.open(photo))[..., ::-1]
    top = (640 - len(pixels)) // 2
    padded = np.full((1, 640, 640, 3), int(notes["pad_value"]), np.uint8)
    padded[0, top : top + len(pixels)] = pixels
    rows = infer(session, [padded])["detection_out"][0, 0]
    rows = rows[rows[:, 2] > 0.25]

    seen = tool("predict", checkpoint, photo, "--set=rectangular=false", "--json").stdout
    found = json.loads(seen)["pictures"][0]["detections"]
    assert len(found) > 3
    classes = notes["classes"].split("\n")
    assert [classes[int(label)] for label in rows[:, 1]] == [each["name"] for each in found]
    boxes = rows[:, 3:] * 640 - [0, top, 0, top]
    np.testing.assert_allclose(boxes, [each["box"] for each in found], atol=0.5)


def test_a_letterbox_is_stated_without_any_data(tool, root, tmp_path):
    settings = "size=96,classes=3"
    subject = zoo_subject(tool, tmp_path, root / "models/yolov3_tiny/net.prototxt", settings)
    subject.model = tmp_path / "sourceless.prototxt"
    subject.model.write_text('import: "yolov3_tiny/net.prototxt" var { test_data: "" }')
    notes = subject.export().get_modelmeta().custom_metadata_map
    assert (notes["letterbox"], notes["pad_value"]) == ("96x96", "127.5")
    assert "centred and padded with 127.5, crop none, RGB" in notes["preparation"]


@pytest.fixture
def pretrained(shared):
    return shared / "corpus/pretrained"


@pytest.mark.parametrize(
    ("model", "weights", "given"),
    [
        ("mtcnn/det1.prototxt", "det1.caffemodel", "det1.input.npy"),
        ("mtcnn/det2.prototxt", "det2.caffemodel", "det2.input.npy"),
        ("mtcnn/det3.prototxt", "det3.caffemodel", "det3.input.npy"),
        ("cifar10_quick_v1format/cifar10_quick.prototxt", "cifar10_quick_iter_5000", "input.npy"),
        ("wechat_qr_superres/sr.prototxt", "sr.caffemodel", "input.npy"),
    ],
)
def test_published_net(model, weights, given, tool, pretrained, tmp_path, record_property):
    folder = (pretrained / model).parent
    subject = Subject(tool, tmp_path, pretrained / model, folder / weights)
    array = np.load(folder / given)
    session = subject.export(f"--resize={array.shape[3]}x{array.shape[2]}")
    record_property("difference", subject.compare(session, [array])[1])


@pytest.mark.parametrize(
    ("name", "stem", "mean", "scale", "objects"),
    [
        ("wechat_qr_detect", "detect", [0], 1 / 255, 2),
        ("yufacedetectnet_v1", "yufacedetectnet-open-v1", [103.94, 116.78, 123.68], 1, 18),
        ("yolo_fastest_1.1", "net", [0], 1 / 255, 8),
    ],
)
def test_published_detector(
    name, stem, mean, scale, objects, tool, pretrained, tmp_path, record_property
):
    folder = pretrained / name
    picture = Image.open(folder / "input.png")
    pixels = np.atleast_3d(picture.convert("L" if "qr" in name else "RGB"))[None, ..., ::-1].copy()
    is_yolo = name.startswith("yolo")
    if is_yolo:
        darknet = [folder / f"yolo-fastest-1.1.{kind}" for kind in ("cfg", "weights")]
        folder = tmp_path / "imported"
        tool("import", *darknet, f"--out={folder}")
    subject = Subject(tool, tmp_path, folder / f"{stem}.prototxt", folder / f"{stem}.caffemodel")
    prepared = ((pixels[..., ::-1] if is_yolo else pixels) - np.array(mean)) * scale
    prepared = prepared.transpose(0, 3, 1, 2).astype(np.float32)

    size = f"--resize={picture.width}x{picture.height}"
    blobs, difference = subject.compare(subject.export(size), [prepared])
    record_property("difference", difference)
    (rows,) = blobs.values()
    assert (rows[0, 0, :, 2] > (0.25 if is_yolo else 0)).sum() == objects

    flags = [f"--mean={','.join(map(str, mean))}", f"--scale={scale}"]
    session = subject.export(size, *(["--preprocess"] if is_yolo else flags))
    require_same(blobs, infer(session, [pixels]))
