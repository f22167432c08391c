"""The ONNX forms of MatMul, the norms of one sample and attention, at any batch size."""

import numpy as np
import pytest
from test_export_layers import X, case, one_layer

TOKENS = [2, 5, 12]
HEADS = "attention_param { num_heads: 2 "
LAYERS = [
    case("MatMul", "matmul_param { transpose_a: true scale: 0.5 }", [], [X, [2, 1, 7, 3]]),
    case("MatMul", "matmul_param { transpose_b: true }", [], [TOKENS, [2, 3, 12]]),
    case("LayerNorm", "", [[12], [12]], [TOKENS]),
    case("LayerNorm", "layer_norm_param { axis: 1 num_axes: 1 eps: 0.5 }", [[4], [4]]),
    case("LayerNorm", "layer_norm_param { axis: 2 bias_term: false }", [[7, 8]]),
    case("GroupNorm", "group_norm_param { group: 2 }", [[4], [4]]),
    case("GroupNorm", "group_norm_param { group: 2 affine: false }", [], [[2, 8]]),
    case("MultiHeadAttention", HEADS + "causal: true }", [], [TOKENS]),
    case("MultiHeadAttention", HEADS + "scale: 0.1 }", [], [[2, 5, 4], X, [2, 6, 7, 8]]),
    case("MultiHeadAttention", HEADS + "key_dim: 2 }", [], [[2, 16, 3, 5]], tops=2),
]


@pytest.mark.parametrize(("kind", "options", "weights", "bottoms", "tops"), LAYERS)
def test_any_batch(kind, options, weights, bottoms, tops, tool, tmp_path):
    subject, arrays = one_layer(tool, tmp_path, kind, options, weights, bottoms, tops)
    session = subject.export()
    for batch in (1, 2, 5):
        resized = [np.resize(array, (batch, *array.shape[1:])) for array in arrays]
        blobs, _ = subject.compare(session, resized)
        assert [len(blob) for blob in blobs.values()] == [batch] * tops
