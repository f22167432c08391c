"""What the tests of `lungo export` share: random weights, and running a net both ways."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

TOLERANCE = 1e-3


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, payload):
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def write_weights(path, layers):
    """Writes {name: [array]} as a .caffemodel."""
    with open(path, "wb") as file:
        for name, arrays in layers.items():
            layer = _field(1, name.encode())
            for array in arrays:
                shape = _field(7, _field(1, b"".join(map(_varint, array.shape))))
                layer += _field(7, shape + _field(5, array.astype("<f4").tobytes()))
            file.write(_field(100, layer))
    return path


def random_blobs(random, kind, shapes, gain):
    """Weights that keep activations near 1, so that scores are neither all alike nor saturated."""

    def normal(shape, deviation):
        return random.standard_normal(shape, np.float32) * np.float32(deviation)

    def near(shape, value):
        return random.uniform(0.8, 1.2, shape) * value

    if kind == "BatchNorm":
        return [normal(shapes[0], 0.2), near(shapes[1], 2), np.full(1, 2.0)]
    biases = [normal(shape, 0.1) for shape in shapes[1:]]
    if kind in ("Scale", "Normalize"):
        return [near(shapes[0], gain if kind == "Scale" else 10), *biases]
    return [normal(shapes[0], np.sqrt(2 / np.prod(shapes[0][1:]))), *biases]


@dataclass
class Subject:
    """A net with its weights, and a folder to work in."""

    tool: object
    folder: Path
    model: Path
    weights: Path
    flags: list = field(default_factory=list)

    def run(self, verb, *flags, status=0):
        named = [f"--model={self.model}", f"--weights={self.weights}"]
        return self.tool(verb, *named, *self.flags, *flags, status=status)

    def export(self, *flags):
        """The ONNX Runtime session of the model, which the checker has accepted."""
        path = str(self.folder / "net.onnx")
        self.run("export", f"--out={path}", *flags)
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def predict(self, arrays, *flags):
        files = [self.folder / f"input{i}.npy" for i in range(len(arrays))]
        for file, array in zip(files, arrays, strict=True):
            np.save(file, array)
        done = self.run("predict", f"--out={self.folder / 'out'}", "--json", *flags, *files)
        blobs = json.loads(done.stdout)["blobs"]
        return {name: np.load(blob["file"]) for name, blob in blobs.items()}

    def compare(self, session, arrays, *flags):
        """Lungo's blobs and the largest difference, once ONNX Runtime has given the same."""
        expected = self.predict(arrays, *flags)
        return expected, require_same(expected, infer(session, arrays))


def infer(session, arrays):
    feed = {port.name: array for port, array in zip(session.get_inputs(), arrays, strict=True)}
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def holds_detections(blob):
    return blob.ndim == 4 and blob.shape[:2] == (1, 1) and blob.shape[3] == 7


def require_same(expected, got):
    """Only detections whose scores agree within rounding may change places, with their masks."""
    assert list(got) == list(expected)
    order = slice(None)
    worst = 0.0
    for name, wanted in expected.items():
        found = got[name]
        assert found.shape == wanted.shape, name
        if holds_detections(wanted):
            rows = wanted[0, 0]
            np.testing.assert_allclose(found[0, 0, :, 2], rows[:, 2], rtol=0, atol=1e-4)
            order = np.abs(rows[:, None] - found[0, 0][None]).max(2).argmin(1)
            assert len(set(order)) == len(rows), name
            found = found[:, :, order]
        elif name == "detection_masks":
            found = found[order]
        assert np.isfinite(wanted).all(), name
        np.testing.assert_allclose(found, wanted, rtol=0, atol=TOLERANCE, err_msg=name)
        worst = max(worst, float(np.abs(found - wanted).max()))
    return worst


def require_real_detections(blobs, images):
    """Fails where agreement would prove little. Returns how many there are."""
    rows = next(blob for blob in blobs.values() if holds_detections(blob))[0, 0]
    assert (rows[:, 1] >= 0).all()
    assert set(rows[:, 0]) == set(range(images))
    assert len(set(rows[:, 2])) >= max(10, len(rows) // 2)
    if "detection_masks" in blobs:
        masks = blobs["detection_masks"]
        assert len(masks) == len(rows)
        assert masks.std(axis=(1, 2, 3)).min() > 10 * TOLERANCE
    return len(rows)


def zoo_subject(tool, folder, model, settings=""):
    """A model of the zoo with random weights, whose shapes come from a run of no iterations."""
    given = f"--set={settings}" if settings else None
    solver = folder / "solver.prototxt"
    solver.write_text(
        f'train_net: "{model}" base_lr: 0 lr_policy: "fixed" max_iter: 0 solver_mode: CPU '
        f'snapshot_prefix: "{folder}/fresh"'
    )
    tool("train", f"--solver={solver}", "--set=synthetic=true,batch=1", *filter(None, [given]))
    fresh = folder / "fresh_iter_0.caffemodel"
    layers = json.loads(tool("inspect", "--json", fresh).stdout)["layers"]
    fresh.unlink()

    # Residual sums and max pooling add to the variance, which smaller scales take back.
    name = model.parent.name
    deep = name in ("resnet50", "yolov3", "yolo_mobilenetv3") or "rcnn" in name
    gain = 0.65 if deep else 0.8 if "resnet" in name or "tiny" in name else 0.95
    random = np.random.default_rng(0)
    weights = {}
    for layer in layers:
        if layer["blobs"]:
            weights[layer["name"]] = random_blobs(random, layer["type"], layer["blobs"], gain)
        # Each stage samples where the last one's boxes lie, and wild offsets magnify rounding.
        if "bbox_pred" in layer["name"]:
            weights[layer["name"]][0] *= 0.05
        if "cls_score" in layer["name"]:  # Or the best scores are all 1.
            weights[layer["name"]][0] *= 0.25
        if layer["name"].endswith("proto.cv3.conv"):  # Or the masks are nearly flat.
            weights[layer["name"]][0] *= 20
    path = write_weights(folder / "random.caffemodel", weights)
    return Subject(tool, folder, model, path, [given] if given else [])


def noise_for(session, images):
    """Pictures of noise and, for Mask R-CNN, sizes that differ from one to the next."""
    random = np.random.default_rng(1)
    shape = session.get_inputs()[0].shape[1:]
    arrays = [random.standard_normal((images, *shape), np.float32)]
    if len(session.get_inputs()) == 2:
        sizes = [[shape[1] - 9 * i, shape[2] - 5 * i, 1] for i in range(images)]
        arrays.append(np.array(sizes, np.float32))
    return arrays
