"""An array of values with its gradient."""

import math
import operator
from abc import ABC, abstractmethod

import numpy as np

from ._core import Error
from ._types import Floats


class Blob(ABC):
    """`data` and `diff` are written in place, as in `blob.data[...] = values`."""

    @property
    def data(self) -> Floats:
        return self._view(False)

    @property
    def diff(self) -> Floats:
        return self._view(True)

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def _view(self, gradient: bool) -> Floats: ...

    @abstractmethod
    def _take_shape(self, shape: tuple[int, ...]) -> None: ...

    def reshape(self, *dims: int) -> None:
        """It keeps its values only if their number stays the same."""
        shape = tuple(map(operator.index, dims))
        if shape != self.shape:
            self._take_shape(shape)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def num(self) -> int:
        return self._axis(0)

    @property
    def channels(self) -> int:
        return self._axis(1)

    @property
    def height(self) -> int:
        return self._axis(2)

    @property
    def width(self) -> int:
        return self._axis(3)

    def _axis(self, axis: int) -> int:
        if len(self.shape) > 4:
            raise Error(f"a blob of shape {self.shape} has more than 4 axes\nhelp: use `shape`")
        return (*self.shape, 1, 1, 1, 1)[axis]


class HostBlob(Blob):
    """One that holds its own values, as those that a Python layer sees do."""

    def __init__(self) -> None:
        self._data: Floats = np.zeros(0, np.float32)
        self._diff: Floats = np.zeros(0, np.float32)

    def _view(self, gradient: bool) -> Floats:
        return self._diff if gradient else self._data

    @property
    def shape(self) -> tuple[int, ...]:
        return self._data.shape

    def _take_shape(self, shape: tuple[int, ...]) -> None:
        if math.prod(shape) == self.count:
            self._data, self._diff = self._data.reshape(shape), self._diff.reshape(shape)
        else:
            self._data, self._diff = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
