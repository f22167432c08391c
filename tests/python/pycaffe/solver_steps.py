import lungo as caffe
import numpy as np
from common import SCORES, TRUNK, draw_weights, input_layer, noise, report, write

loss = 'layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }'
inputs = input_layer("data", 6, 3, 10, 10) + input_layer("label", 6)
write("net.prototxt", inputs + TRUNK + SCORES + loss)
write(
    "solver.prototxt",
    'net: "net.prototxt" base_lr: 0.01 momentum: 0.9 weight_decay: 0.01 test_iter: 1 '
    'test_interval: 1000 lr_policy: "step" stepsize: 3 gamma: 0.5 snapshot_prefix: "run"',
)


def feed(net, seed):
    net.blobs["data"].data[...] = noise(seed, 6, 3, 10, 10)
    net.blobs["label"].data[...] = (np.arange(6) + seed) % 5


def losses_of(solver, steps):
    losses = []
    for _ in range(steps):
        feed(solver.net, solver.iter)
        solver.step(1)
        losses.append(float(solver.net.blobs["loss"].data))
    return losses


results = {}
for name, solver in [
    ("sgd", caffe.get_solver("solver.prototxt")),
    ("adam", caffe.AdamSolver("solver.prototxt")),
]:
    draw_weights(solver.net)
    results[name] = losses_of(solver, 5)
    results[name + "_update"] = 100 * solver.net.params["fc"][1].diff
    solver.step(2)
    test = solver.test_nets[0]
    feed(test, 99)
    results[name + "_test"] = test.forward(start="conv")["loss"].copy()

solver = caffe.SGDSolver("solver.prototxt")
draw_weights(solver.net)
losses_of(solver, 2)
solver.snapshot()
resumed = caffe.SGDSolver("solver.prototxt")
resumed.restore("run_iter_2.solverstate")
report(resumed=losses_of(resumed, 3), iteration=resumed.iter, **results)
