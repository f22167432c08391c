"""A net's blobs and weights, as scripts see them."""

from dataclasses import dataclass
from functools import partial

from . import _core
from ._mirror import WEIGHTS, Mirrors, Source
from ._types import Floats
from .blob import Blob


@dataclass(eq=False)
class Progress:
    """How far a net's passes have come: the layer before which its blobs are read and written."""

    core: _core.Net
    data: int = 0
    diff: int = 0

    def group(self, gradient: bool) -> object:
        return self, gradient

    def read(self, blob: str, gradient: bool) -> Floats:
        return self.core.read(blob, self.diff if gradient else self.data, gradient)

    def write(self, blob: str, gradient: bool, values: Floats) -> None:
        self.core.write(blob, self.diff if gradient else self.data, gradient, values)


class NetBlob(Blob):
    def __init__(self, name: str, progress: Progress, mirrors: Mirrors) -> None:
        self._name = name
        self._progress = progress
        self._mirrors = mirrors

    def _view(self, gradient: bool) -> Floats:
        progress, name = self._progress, self._name
        read, write = (
            partial(progress.read, name, gradient),
            partial(progress.write, name, gradient),
        )
        return self._mirrors.view(Source(progress.group(gradient), name, self.shape, read, write))

    @property
    def shape(self) -> tuple[int, ...]:
        with self._mirrors.lock:
            return tuple(self._progress.core.shape(self._name, self._progress.data))

    def _take_shape(self, shape: tuple[int, ...]) -> None:
        with self._mirrors.lock:
            self._progress.core.reshape_input(self._name, list(shape))
            self._progress.data = self._progress.diff = 0


class Weight(Blob):
    def __init__(self, core: _core.Net, number: int, shape: list[int], mirrors: Mirrors) -> None:
        self._core = core
        self._number = number
        self._shape = tuple(shape)
        self._mirrors = mirrors

    def _view(self, gradient: bool) -> Floats:
        key = (self._number, gradient)
        read, write = partial(self._core.read_weight, *key), partial(self._core.write_weight, *key)
        return self._mirrors.view(Source(WEIGHTS, key, self._shape, read, write))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    def _take_shape(self, shape: tuple[int, ...]) -> None:
        raise _core.Error(
            f"a weight of shape {self._shape} cannot become {shape}\n"
            "help: change its layer in the prototxt"
        )
