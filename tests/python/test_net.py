"""What a script can rely on beyond pycaffe's numbers."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import types

import lungo
import numpy as np
import pytest

L = lungo.layers


@pytest.fixture
def file_of(tmp_path):
    def write(text, name="net.prototxt"):
        (tmp_path / name).write_text(str(text))
        return tmp_path / name

    return write


def convolution(bottom, channels=4, **more):
    filler = {"type": "xavier"}
    return L.Convolution(
        bottom, num_output=channels, kernel_size=3, pad=1, weight_filler=filler, **more
    )


def small_net():
    n = lungo.NetSpec()
    n.x = L.Input(shape={"dim": [2, 4, 5, 5]})
    n.a = convolution(n.x)
    n.b = convolution(n.a)
    n.sum = L.Eltwise(n.a, n.b)
    n.pool = L.Pooling(n.sum, kernel_size=2)
    n.y = L.InnerProduct(n.pool, num_output=3, weight_filler={"type": "xavier"})
    return "force_backward: true\n" + str(n.to_proto())


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def test_a_view_outlives_its_net_and_its_shape(file_of):
    net = lungo.Net(file_of(small_net()), lungo.TEST)
    corner, filters = net.forward(x=noise(2, 4, 5, 5))["y"][1:], net.params["a"][0].data
    copies = corner.copy(), filters.copy()
    net.blobs["x"].reshape(50, 4, 5, 5)
    assert net.forward()["y"].shape == (50, 3)
    del net
    gc.collect()
    np.testing.assert_array_equal(corner, copies[0])
    np.testing.assert_array_equal(filters, copies[1])


def test_backward_can_be_repeated_and_taken_in_parts(file_of):
    net = lungo.Net(file_of(small_net()), lungo.TEST)
    net.forward(x=noise(2, 4, 5, 5))
    whole = net.backward(y=noise(2, 3))["x"].copy()
    np.testing.assert_array_equal(net.backward()["x"], whole)
    net.forward()
    net.backward(end="sum")
    np.testing.assert_array_equal(net.backward(start="b")["x"], whole)

    net.forward()
    once = net.backward(start="b")["x"].copy()
    np.testing.assert_array_equal(net.backward(start="b")["x"], once)
    net.blobs["b"].diff[...] = 0
    assert not net.backward(start="b")["x"].any()


def test_a_write_to_a_blob_that_is_changed_in_place_waits_for_its_pass(file_of, tmp_path):
    n = lungo.NetSpec()
    n.x = L.Input(shape={"dim": [1]})
    n.twice = L.Power(n.x, scale=2, in_place=True)
    n.y = L.Power(n.twice, scale=3)
    n.relu = L.ReLU(n.y, in_place=True)
    net = lungo.Net(file_of(f"force_backward: true {n.to_proto()}"), np.int64(lungo.TEST))
    for value in (1, 5):
        net.blobs["x"].data[...] = net.blobs["y"].diff[...] = value
        net.reshape()
        net.save(tmp_path / "net.caffemodel")
        assert net.forward()["y"] == 6 * value
        net.clear_param_diffs()
        assert net.backward()["x"] == 6 * value


def test_a_forked_child_can_run_a_net_that_its_parent_has_run(file_of):
    net = lungo.Net(file_of(small_net()), lungo.TEST)
    net.blobs["x"].reshape(2000, 4, 5, 5)
    net.forward()
    child = multiprocessing.get_context("fork").Process(target=net.forward, daemon=True)
    child.start()
    child.join(timeout=30)
    assert child.exitcode == 0


def test_ctrl_c_inside_a_python_layer_saves_the_run(file_of, tmp_path, monkeypatch):
    class Counted(lungo.Layer):
        def reshape(self, bottom, top):
            top[0].reshape(1, 2)

        def forward(self, bottom, top):
            if next(self.passes, None) is None:
                raise KeyboardInterrupt

    monkeypatch.setitem(sys.modules, "counted", types.SimpleNamespace(Counted=Counted))
    n = lungo.NetSpec()
    n.x = L.Python(module="counted", layer="Counted")
    n.loss = L.EuclideanLoss(L.InnerProduct(n.x, num_output=2), n.x)
    settings = f'net: "{file_of(n.to_proto())}" base_lr: 0.1 lr_policy: "fixed" max_iter: 9'
    solver = lungo.get_solver(file_of(settings, "solver.prototxt"))
    solver.net.layers[0].passes = iter(range(4))
    with pytest.raises(KeyboardInterrupt):
        solver.solve()
    assert (tmp_path / "solver_iter_4.solverstate").exists()


def test_faults_are_exceptions_and_leave_the_net_usable(file_of, tmp_path):
    with pytest.raises(lungo.Error, match=r"gone\.prototxt"):
        lungo.Net(tmp_path / "gone.prototxt", lungo.TEST)
    with pytest.raises(lungo.Error, match=r"(?s)net\.prototxt:1.*Input"):
        lungo.Net(file_of('layer { type: "Inptu" top: "x" }'), lungo.TEST)

    net = lungo.Net(file_of(small_net()), lungo.TEST)
    with pytest.raises(lungo.Error, match="call `forward`"):
        net.backward()
    with pytest.raises(lungo.Error, match="not an input"):
        net.blobs["a"].reshape(1)
    with pytest.raises(ValueError, match="reshape the blob"):
        net.forward(x=noise(3, 4, 5, 5))
    expected = net.forward(x=noise(2, 4, 5, 5))["y"].copy()
    for shape in [(2, 4, 9, 9), (2, 3, 5, 5), (7,), (2, 4, 5, 5, 2)]:
        net.blobs["x"].reshape(*shape)
        with pytest.raises(lungo.Error, match="layer `"):
            net.forward()
        with pytest.raises(lungo.Error, match="call `forward`"):
            net.backward()
    net.blobs["x"].reshape(2, 4, 5, 5)
    np.testing.assert_array_equal(net.forward(x=noise(2, 4, 5, 5))["y"], expected)


@pytest.mark.parametrize(
    ("module", "layer", "kind", "message"),
    [
        ("gone.layers", "Any", lungo.Error, "PYTHONPATH"),
        ("faulty", "Absent", lungo.Error, "has no `Absent`"),
        ("faulty", "Dividing", lungo.Error, r"(?s)layer `y`.*ZeroDivisionError.*1 / 0"),
        ("faulty", "Interrupted", KeyboardInterrupt, None),
    ],
)
def test_a_python_layers_fault_names_it(module, layer, kind, message, file_of, monkeypatch):
    class Dividing(lungo.Layer):
        def forward(self, bottom, top):
            top[0].data[...] = 1 / 0

    class Interrupted(lungo.Layer):
        def forward(self, bottom, top):
            raise KeyboardInterrupt

    faulty = types.SimpleNamespace(Dividing=Dividing, Interrupted=Interrupted, __file__="faulty.py")
    monkeypatch.setitem(sys.modules, "faulty", faulty)
    n = lungo.NetSpec()
    n.y = L.Python(module=module, layer=layer)
    with pytest.raises(kind, match=message):
        lungo.Net(file_of(n.to_proto()), lungo.TEST).forward()


def endless_solver(file_of):
    n = lungo.NetSpec()
    n.x = L.DummyData(shape={"dim": [2, 4, 8, 8]}, data_filler={"type": "gaussian"})
    n.a = convolution(n.x)
    n.loss = L.EuclideanLoss(n.a, n.x)
    settings = (
        f'net: "{file_of(n.to_proto())}" base_lr: 1e-4 lr_policy: "fixed" max_iter: 2000000000'
    )
    return lungo.get_solver(file_of(settings, "solver.prototxt"))


@pytest.mark.parametrize("saves", [False, True])
def test_another_thread_runs_meanwhile_and_its_ctrl_c_stops_training(saves, file_of, tmp_path):
    solver = endless_solver(file_of)

    def interrupt():
        while solver.iter < 3:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        solver.solve() if saves else solver.step(2_000_000_000)
    stopped_at = solver.iter
    assert (tmp_path / f"solver_iter_{stopped_at}.solverstate").exists() == saves
    solver.step(2)
    assert solver.iter == stopped_at + 2


def test_a_seed_repeats_a_net_and_a_solver_outlives_nothing_that_its_net_needs(file_of):
    def first_loss(seed):
        lungo.set_random_seed(seed)
        net = endless_solver(file_of).net
        gc.collect()
        return float(net.forward()["loss"])

    assert first_loss(1) == first_loss(1) != first_loss(2)


def test_apply_update_takes_the_gradients_of_a_scripts_own_passes(file_of):
    solver = endless_solver(file_of)
    bias = solver.net.params["a"][1]
    solver.net.forward()
    solver.net.backward()
    gradient = bias.diff.copy()
    solver.apply_update()
    np.testing.assert_allclose(bias.data, -solver.param.base_lr * gradient, rtol=1e-6)
    assert gradient.all()


def test_resizing_keeps_a_ramp_a_ramp():
    ramp = np.tile(np.arange(8, dtype=np.float32)[None, :, None], (3, 1, 2))
    resized = lungo.io.resize_image(ramp, (6, 4))
    np.testing.assert_allclose(resized, np.tile([[[0.5], [2.5], [4.5], [6.5]]], (6, 1, 2)))
