"""Each translation to ONNX, and each rewriting for Caffe 1.0, on a net of one layer."""

import json
import subprocess

import numpy as np
import pytest
from conftest import BUILD
from exporting import Subject, require_real_detections, write_weights

X = [2, 4, 7, 8]
CONV = "convolution_param { num_output: 6 group: 2 kernel_h: 3 kernel_w: 2 stride: 2 pad: 1 "
YOLO = "classes: 3 anchor: [10, 14, 23, 27] head { mask: [1, 0] stride: 8 scale_x_y: 1.2 }"
ADDENDS = [X, [2, 3, 7, 8], [2, 6, 7, 8]]
SHORTCUT = "shortcut_param { weights: PER_CHANNEL "
ALIGN = "roi_align_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.5 "


def case(kind, options="", weights=(), bottoms=(X,), tops=1):
    return pytest.param(kind, options, weights, bottoms, tops, id=f"{kind} {options}"[:70])


# Weights are positive, so that they can be variances.
LAYERS = [
    *map(case, ["AbsVal", "BNLL", "Mish", "Sigmoid", "TanH", "ReLU", "ReLU6", "Flatten", "MVN"]),
    case("ArgMax", "argmax_param { top_k: 2 out_max_val: true }"),
    case("ArgMax", "argmax_param { axis: 1 }"),
    case("Axpy", bottoms=[[2, 4, 1, 1], X, X]),
    case("BatchNorm", weights=[[4], [4], [1]]),
    case("BatchNorm", "batch_norm_param { scale_bias: true eps: 0.1 }", [[4], [4], [1], [4], [4]]),
    case("BN", weights=[[1, 4, 1, 1]] * 4),
    case("Bias", "bias_param { axis: 1 num_axes: 2 }", [[4, 7]]),
    case("Clip", "clip_param { min: -0.5 max: 1 }"),
    case("Concat", "concat_param { axis: -1 }", bottoms=[X, X]),
    case("Convolution", CONV + "dilation: 2 }", [[6, 2, 3, 2], [6]]),
    case(
        "Convolution",
        "convolution_param { num_output: 3 kernel_size: 2 }",
        [[3, 4, 2], [3]],
        [X[:3]],
    ),
    case("ConvolutionDepthwise", "convolution_param { kernel_size: 3 }", [[4, 1, 3, 3], [4]]),
    case("Crop", "crop_param { offset: [1, 2] }", bottoms=[X, [2, 1, 4, 5]]),
    case("Deconvolution", CONV + "}", [[4, 3, 3, 2], [6]]),
    case("Dropout", "dropout_param { dropout_ratio: 0.3 scale_train: false }"),
    case("ELU", "elu_param { alpha: 0.5 }"),
    case("Eltwise", "eltwise_param { coeff: [2, -1] }", bottoms=[X, X]),
    case("Eltwise", "eltwise_param { operation: MAX }", bottoms=[X, X, X]),
    case("Eltwise", "eltwise_param { operation: PROD }", bottoms=[X, X]),
    case("Embed", "embed_param { num_output: 3 input_dim: 9 }", [[9, 3], [3]], [[2, 5]]),
    case("Exp", "exp_param { base: 2 scale: 0.3 shift: 1 }"),
    case(
        "InnerProduct",
        "inner_product_param { num_output: 3 axis: 2 transpose: true }",
        [[56, 3], [3]],
    ),
    case("Interp", "interp_param { zoom_factor: 3 pad_beg: -1 }"),
    case("LRN", "lrn_param { local_size: 3 k: 2 }"),
    case("LRN", "lrn_param { local_size: 3 norm_region: WITHIN_CHANNEL }"),
    case("Log", "log_param { base: 10 scale: 0.5 shift: 9 }"),
    case("MVN", "mvn_param { across_channels: true normalize_variance: false }"),
    case("Normalize", weights=[[]]),
    case("Normalize", "norm_param { across_spatial: false channel_shared: false }", [[4]]),
    case("PReLU", weights=[[4]]),
    case("Permute", "permute_param { order: [2, 0] }"),
    case("Pooling", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }"),
    case("Pooling", "pooling_param { pool: AVE kernel_size: 3 stride: 2 }"),
    case(
        "Pooling", "pooling_param { pool: AVE round_mode: FLOOR kernel_size: 3 stride: 2 pad: 1 }"
    ),
    case("Pooling", "pooling_param { kernel_size: 2 stride: 2 pad: 1 }"),
    case("Pooling", "pooling_param { ceil_mode: false kernel_size: 2 stride: 2 }"),
    case("Pooling", "pooling_param { global_pooling: true }"),
    case("Power", "power_param { power: 2 scale: 0.5 shift: 1 }"),
    case("ReLU6", "relu6_param { negative_slope: 0.1 }"),
    case("Reduction", "reduction_param { axis: 2 coeff: 0.5 }"),
    case("Reduction", "reduction_param { operation: SUMSQ axis: 3 }"),
    case("Reduction", "reduction_param { operation: MEAN }"),
    case("Reorg", "reorg_param { stride: 2 }", bottoms=[[2, 8, 4, 6]]),
    case("Reorg", "reorg_param { stride: 2 reverse: true }", bottoms=[[2, 8, 4, 6]]),
    case("Reorg", "reorg_param { stride: 2 space_to_depth: true }", bottoms=[[2, 3, 4, 6]]),
    case("Reshape", "reshape_param { shape { dim: [-1, 14] } }"),
    case("ROIAlign", ALIGN + "}", bottoms=[X, [3, 5]]),
    case(
        "ROIAlign", ALIGN + "aligned: true canonical_size: 20 }", bottoms=[X, [2, 4, 4, 4], [3, 5]]
    ),
    case("Scale", "scale_param { axis: 0 }", bottoms=[X, [2, 4]]),
    case("Scale", "scale_param { bias_term: true }", [[4], [4]]),
    case("DarknetShortcut", bottoms=ADDENDS),
    case("DarknetShortcut", "shortcut_param { weights: PER_BOTTOM }", [[3, 1]], ADDENDS),
    case("DarknetShortcut", SHORTCUT + "normalization: RELU }", [[3, 4]], ADDENDS),
    case("DarknetShortcut", SHORTCUT + "normalization: SOFTMAX }", [[3, 4]], ADDENDS),
    case("ShuffleChannel", "shuffle_channel_param { group: 2 }", bottoms=[[2, 6, 3, 2]]),
    case("Slice", "slice_param { axis: 2 slice_point: [1, 5] }", tops=3),
    case("Slice", "slice_param { axis: 0 }", tops=2),
    case("Softmax", "softmax_param { axis: 2 }"),
    case("Split", tops=2),
    case("Swish", "swish_param { beta: 2 }"),
    case("Threshold", "threshold_param { threshold: 0.2 }"),
    case("Tile", "tile_param { axis: 2 tiles: 3 }"),
    case("Upsample", "upsample_param { scale_h: 3 scale_w: 2 }"),
]


def one_layer(tool, folder, kind, options, weights, bottoms, tops=1):
    """The net also has a scale of 1, since a weights file must match some layer."""
    random = np.random.default_rng(0)
    names = [f"x{i}" for i in range(len(bottoms))]
    text = "".join(
        f'layer {{ name: "{name}" type: "Input" top: "{name}" '
        f"input_param {{ shape {{ dim: {shape} }} }} }}\n"
        for name, shape in zip(names, bottoms, strict=True)
    )
    text += (
        'layer { name: "one" type: "Scale" bottom: "x0" top: "x0" scale_param { num_axes: 0 } }\n'
    )
    text += f'layer {{ name: "it" type: "{kind}" bottom: {names} '
    text += f"top: {[f'y{i}' for i in range(tops)]} {options} }}\n"
    (folder / "net.prototxt").write_text(text)
    blobs = {"one": [np.ones(())], "it": [random.uniform(0.5, 1.5, shape) for shape in weights]}
    path = write_weights(folder / "net.caffemodel", blobs)
    arrays = [3 * random.standard_normal(shape, np.float32) for shape in bottoms]
    return Subject(tool, folder, folder / "net.prototxt", path), arrays


@pytest.mark.parametrize(("kind", "options", "weights", "bottoms", "tops"), LAYERS)
def test_layer(kind, options, weights, bottoms, tops, tool, tmp_path):
    subject, arrays = one_layer(tool, tmp_path, kind, options, weights, bottoms, tops)
    if kind == "Embed":
        arrays[0] = np.abs(arrays[0]).round() % 9
    if kind == "ROIAlign":
        arrays[-1] = np.array([[1, 0, 1, 13, 12], [-1, 0, 0, 4, 4], [0, 3, 2, 6, 7]], np.float32)
    blobs, _ = subject.compare(subject.export(), arrays)
    assert len(blobs) == tops

    rewritten = ("BatchNorm", "BN", "ConvolutionDepthwise", "Dropout", "Pooling", "Upsample")
    if kind not in rewritten:
        return
    report = json.loads(subject.run("export", f"--out={tmp_path}/pair.prototxt", "--json").stdout)
    assert report["lacking"] == []
    text = (tmp_path / "pair.prototxt").read_text()
    assert not any(
        word in text for word in ("round_mode", "ceil_mode", "scale_bias", "scale_train")
    )
    pair = Subject(tool, tmp_path, report["model"], report["weights"])
    np.testing.assert_allclose(pair.predict(arrays)["y0"], blobs["y0"], atol=1e-4)


def test_layer_of_a_plugin(tool, tmp_path):
    plugin = BUILD / "lib/libsoftsign_plugin.so"
    subprocess.run(["cmake", "--build", BUILD, "--target", "softsign_plugin"], check=True)
    subject, arrays = one_layer(tool, tmp_path, "Softsign", "softsign_param { gain: 3 }", [], [X])
    subject.flags = [f"--plugin={plugin}"]
    blobs, _ = subject.compare(subject.export(), arrays)
    np.testing.assert_allclose(blobs["y0"], 3 * arrays[0] / (1 + np.abs(arrays[0])), rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "slots", "refined"),
    [
        ("code_type: CORNER background_label_id: 1", 1, False),
        ("code_type: CORNER_SIZE share_location: false keep_top_k: 30", 3, False),
        (
            "code_type: CENTER_SIZE variance_encoded_in_target: true nms_param { top_k: 9 }",
            1,
            False,
        ),
        ("code_type: CENTER_SIZE objectness_score: 0.4 confidence_threshold: 0.3", 1, True),
    ],
)
def test_detection_output(options, slots, refined, tool, tmp_path):
    priors = 40
    bottoms = [[2, priors * 4 * slots], [2, priors * 3], [2, 2, priors * 4]]
    bottoms += [[2, priors * 2], [2, priors * 4]] * refined
    options = f"detection_output_param {{ num_classes: 3 {options} }}"
    subject, arrays = one_layer(tool, tmp_path, "DetectionOutput", options, [], bottoms)
    random = np.random.default_rng(2)
    arrays = [random.random(shape, np.float32) for shape in bottoms]
    arrays[0] = 2 * arrays[0] - 1
    corners = random.random((priors, 2)) / 2
    arrays[2][0] = [np.hstack([corners, corners + 0.3]).ravel(), np.full(priors * 4, 0.2)]
    blobs, _ = subject.compare(subject.export(), arrays)
    assert require_real_detections(blobs, 2) < 2 * 2 * priors


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("YoloOutput", f"yolo_param {{ {YOLO} softmax: true first_label: 0 }}"),
        ("YoloOutput", f"yolo_param {{ {YOLO} diou_beta: 0.6 nms_threshold: 0.05 }}"),
        ("YoloOutput", f"yolo_param {{ {YOLO} diou_beta: 1 nms_threshold: 0.1 keep_top_k: 30 }}"),
        (
            "Yolov3DetectionOutput",
            "yolov3_detection_output_param { num_classes: 3 biases: [10, 14, 23, 27] "
            "anchors_scale: 8 mask_group_num: 1 mask: [0, 1] }",
        ),
    ],
)
def test_yolo_output(kind, options, tool, tmp_path):
    subject, arrays = one_layer(tool, tmp_path, kind, options, [], [[2, 16, 5, 6]])
    session = subject.export()
    require_real_detections(subject.compare(session, [arrays[0] / 3])[0], 2)

    nothing = np.full((3, 16, 5, 6), -20, np.float32)
    placeholders = subject.compare(session, [nothing])[0]["y0"][0, 0]
    assert placeholders.tolist() == [[image] + [-1] * 6 for image in range(3)]
    nothing[1] = arrays[0][0] / 3
    assert set(subject.compare(session, [nothing])[0]["y0"][0, 0, :, 0]) == {1}


@pytest.mark.parametrize(("option", "channels"), [("new_coords", 8), ("gaussian", 12)])
def test_yolo_head(option, channels, tool, tmp_path):
    head = f"head {{ mask: 0 stride: 8 stride_y: 7 scale_x_y: 2 {option}: true }}"
    options = f"yolo_param {{ classes: 3 anchor: [10, 14] {head} }}"
    shape = [2, channels, 5, 6]
    subject, _ = one_layer(tool, tmp_path, "YoloOutput", options, [], [shape])
    values = np.random.default_rng(1).random(shape, np.float32)
    require_real_detections(subject.compare(subject.export(), [values])[0], 2)
