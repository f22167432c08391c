"""Solvers that a script steps."""

from collections.abc import Callable
from typing import Any, ClassVar

from google.protobuf import text_format

from . import _core, _modes
from ._mirror import Mirrors
from ._types import Path, require_text
from .net import Net
from .proto import caffe_pb2


class Solver:
    """Of the `type` that its file gives. Each subclass is of its own, whatever the file says."""

    _type: ClassVar[str | None] = None

    def __init__(self, solver_file: Path, *, set: str = "") -> None:
        require_text(set)
        settings = ",".join(filter(None, [set, self._type and f"type={self._type}"]))
        self._core = _core.open_solver(solver_file, settings, _modes.gpu(), _modes.next_seed())
        self._mirrors = Mirrors()
        self.net, *self.test_nets = (
            Net._of_solver(net, self._mirrors) for net in self._core.nets()
        )

    @property
    def iter(self) -> int:
        return self._core.iteration()

    @property
    def param(self) -> Any:
        """A copy of its settings, as a SolverParameter."""
        return text_format.Parse(self._core.settings(), caffe_pb2.SolverParameter())

    def step(self, iterations: int) -> None:
        """With the tests and snapshots that fall due, and whatever `max_iter` is."""
        self._train(lambda: self._core.step(iterations))

    def solve(self, resume_file: Path | None = None) -> None:
        """Up to `max_iter`. Ctrl-C saves a snapshot, and then raises KeyboardInterrupt."""
        if resume_file is not None:
            self.restore(resume_file)
        self._train(self._core.solve)

    def apply_update(self) -> None:
        """Changes the weights by the gradients that `net.backward` has left, and clears those."""
        with self._mirrors.around():
            self._core.apply_update()

    def snapshot(self) -> None:
        with self._mirrors.around():
            self._core.snapshot()

    def restore(self, state_file: Path) -> None:
        with self._mirrors.around():
            self._core.restore(state_file)

    def _train(self, work: Callable[[], None]) -> None:
        nets = [self.net, *self.test_nets]
        with self._mirrors.lock:
            for net in nets:
                net._progress.data = 0
            changed = [net._progress.group(False) for net in nets]
            with self._mirrors.around([*changed, self.net._progress.group(True)]):
                work()
                for net in nets:
                    net._progress.data, net._progress.diff = len(net.layers), 0


class SGDSolver(Solver):
    _type = "SGD"


class NesterovSolver(Solver):
    _type = "Nesterov"


class AdaGradSolver(Solver):
    _type = "AdaGrad"


class RMSPropSolver(Solver):
    _type = "RMSProp"


class AdaDeltaSolver(Solver):
    _type = "AdaDelta"


class AdamSolver(Solver):
    _type = "Adam"


def get_solver(solver_file: Path, *, set: str = "") -> Solver:
    return Solver(solver_file, set=set)
