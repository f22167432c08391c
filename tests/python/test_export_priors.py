"""OpenCV's forms of PriorBox, in ONNX."""

import numpy as np
from test_export_layers import one_layer


def test_offsets_and_sizes(tool, tmp_path):
    options = "prior_box_param { width: 4 height: 2 offset_h: [0.3, 0.5] offset_w: [0.2, 0.7] }"
    bottoms = [[1, 1, 1, 1], [1, 1, 10, 20]]
    subject, arrays = one_layer(tool, tmp_path, "PriorBox", options, [], bottoms)
    blobs, _ = subject.compare(subject.export(), arrays)
    expected = [0.1, 0.2, 0.3, 0.4, 0.6, 0.4, 0.8, 0.6]
    np.testing.assert_allclose(blobs["y0"][0, 0], expected, atol=1e-6)
