"""What the scripts share. They run under pycaffe too, whose Python may be as old as 3.6."""

import json

import numpy as np

TRUNK = """
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 8 kernel_size: 3 } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool"
        pooling_param { kernel_size: 2 stride: 2 } }
"""
SCORES = """
layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "fc"
        inner_product_param { num_output: 5 } }
"""
PROBABILITIES = 'layer { name: "prob" type: "Softmax" bottom: "fc" top: "prob" }\n'


def input_layer(name, *dims):
    shape = " ".join(f"dim: {dim}" for dim in dims)
    options = f"input_param {{ shape {{ {shape} }} }}"
    return f'layer {{ name: "{name}" type: "Input" top: "{name}" {options} }}\n'


def write(path, text):
    with open(path, "w") as file:
        file.write(text)
    return path


def noise(seed, *shape):
    return np.random.RandomState(seed).normal(size=shape).astype(np.float32)


def draw_weights(net):
    for number, blobs in enumerate(net.params.values()):
        for index, blob in enumerate(blobs):
            blob.data[...] = 0.2 * noise(10 * number + index, *blob.data.shape)


def report(**results):
    def plain(value):
        return np.asarray(value, float).ravel().tolist() if hasattr(value, "dtype") else value

    print(json.dumps({name: plain(value) for name, value in results.items()}))
