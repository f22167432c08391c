"""Layers of `type: "Python"`."""

import importlib
import os
import random
import traceback
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ._types import Floats
from .blob import Blob, HostBlob


class _Weights(list[Blob]):
    def add_blob(self, *dims: int) -> None:
        self.append(HostBlob())
        self[-1].reshape(*dims)


class Layer:
    """Subclass it. `setup` runs once, and `reshape` before each `forward`."""

    type = "Python"
    param_str: str
    phase: int
    blobs: _Weights

    def __init__(self, *_: object) -> None:
        pass

    def setup(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        pass

    def reshape(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        pass

    def forward(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        raise NotImplementedError(f"{self.__class__.__name__} has no `forward`")

    def backward(
        self, top: Sequence[Blob], propagate_down: Sequence[bool], bottom: Sequence[Blob]
    ) -> None:
        raise NotImplementedError(f"{self.__class__.__name__} has no `backward`")


class _NotFoundError(Exception):
    """Its arguments are the message and the remedy."""


def _class_named(module: str, name: str) -> Any:
    if not module or not name:
        raise _NotFoundError(
            "it does not name its class", "give `python_param { module: ... layer: ... }`"
        )
    try:
        found = importlib.import_module(module)
    except ModuleNotFoundError as missing:
        if missing.name == "caffe":
            raise _NotFoundError(
                f"module `{module}` imports `caffe`", "write `import lungo as caffe` there"
            ) from None
        if not f"{module}.".startswith(f"{missing.name}."):
            raise
        raise _NotFoundError(
            f"Python cannot find module `{module}`", "add its folder to PYTHONPATH"
        ) from None
    if not hasattr(found, name):
        raise _NotFoundError(
            f"`{found.__file__}` has no `{name}`", "check `layer` in its `python_param`"
        )
    # Otherwise a net could call any function that is installed.
    named = getattr(found, name)
    if not (isinstance(named, type) and issubclass(named, Layer)):
        raise _NotFoundError(f"`{module}.{name}` is not a layer", "derive it from `lungo.Layer`")
    return named


_FIRST_PROCESS = os.getpid()


@cache
def _seed_apart(process: int) -> None:
    """The command forks a worker for each GPU, and they must not all draw the same batches."""
    if process != _FIRST_PROCESS:
        random.seed()
        np.random.seed()


def _fill(blobs: Sequence[Blob], arrays: Sequence[Floats]) -> None:
    for blob, array in zip(blobs, arrays, strict=True):
        blob.reshape(*array.shape)
        blob.data[...] = array


class Runner:
    """What the net calls. It keeps the layer's blobs, which are copies of the net's."""

    def __init__(
        self,
        module: str,
        name: str,
        param_str: str,
        phase: int,
        bottoms: list[str],
        tops: list[str],
    ) -> None:
        _seed_apart(os.getpid())
        self.layer: Layer = _class_named(module, name)()
        self.layer.param_str, self.layer.phase, self.layer.blobs = param_str, phase, _Weights()
        blobs = {blob: HostBlob() for blob in bottoms + tops}
        self.bottom = [blobs[blob] for blob in bottoms]
        self.top = [blobs[blob] for blob in tops]
        self.is_set_up = False

    def reshape(self, shapes: list[list[int]]) -> list[tuple[int, ...]]:
        for blob, shape in zip(self.bottom, shapes, strict=True):
            blob.reshape(*shape)
        if not self.is_set_up:
            self.layer.setup(self.bottom, self.top)
            self.is_set_up = True
        self.layer.reshape(self.bottom, self.top)
        return [blob.shape for blob in self.top]

    def forward(self, bottoms: list[Floats], weights: list[Floats]) -> list[tuple[int, ...]]:
        _fill(self.bottom, bottoms)
        _fill(self.layer.blobs, weights)
        self.layer.reshape(self.bottom, self.top)
        self.layer.forward(self.bottom, self.top)
        return [blob.shape for blob in self.top]

    def backward(
        self, top_diffs: list[Floats], wanted: list[bool], weight_diffs: list[Floats | None]
    ) -> tuple[list[Floats], list[Floats]]:
        for blob in self.bottom:
            blob.diff[...] = 0
        for blob, diff in zip(self.top, top_diffs, strict=True):
            blob.diff[...] = diff
        for weight, so_far in zip(self.layer.blobs, weight_diffs, strict=True):
            weight.diff[...] = 0 if so_far is None else so_far
        self.layer.backward(self.top, wanted, self.bottom)
        return [blob.diff for blob in self.bottom], [blob.diff for blob in self.layer.blobs]

    def tops(self) -> list[Floats]:
        return [blob.data for blob in self.top]

    def weights(self) -> list[Floats]:
        return [blob.data for blob in self.layer.blobs]

    def weight_shapes(self) -> list[tuple[int, ...]]:
        return [blob.shape for blob in self.layer.blobs]


def describe(raised: BaseException) -> tuple[str, str, str]:
    """The message, the remedy and a note for what a layer has raised."""
    if isinstance(raised, _NotFoundError):
        return raised.args[0], raised.args[1], ""
    frames = [
        frame for frame in traceback.extract_tb(raised.__traceback__) if frame.filename != __file__
    ]
    calls = "".join(traceback.format_list(frames)).rstrip()
    return f"it raised {type(raised).__name__}: {raised}", "", calls and f"the calls were\n{calls}"
