import lungo as caffe
from common import TRUNK, noise, report, write

write(
    "net.prototxt",
    """
layer { name: "data" type: "Python" top: "data" top: "label"
        python_param { module: "own_layers" layer: "Pictures" param_str: "0" } }
"""
    + TRUNK
    + """
layer { name: "gain" type: "Python" bottom: "pool" top: "gain"
        python_param { module: "own_layers" layer: "Gain" } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "gain" bottom: "label" top: "loss" }
layer { name: "size" type: "Python" bottom: "conv" top: "size" loss_weight: 0.3
        python_param { module: "own_layers" layer: "MeanSquare" } }
""",
)
write(
    "solver.prototxt",
    'net: "net.prototxt" base_lr: 0.1 momentum: 0.9 lr_policy: "fixed" max_iter: 7 '
    'snapshot_prefix: "run"',
)
solver = caffe.get_solver("solver.prototxt")
net = solver.net
net.params["conv"][0].data[...] = 0.2 * noise(0, 8, 3, 3, 3)
net.save("first.caffemodel")
losses = []
for _ in range(7):
    solver.step(1)
    losses += [float(net.blobs["loss"].data), float(net.blobs["size"].data[0])]
report(losses=losses, gain=net.params["gain"][0].data, shape=list(net.blobs["conv"].shape))
