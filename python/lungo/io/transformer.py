"""From an image to a net's input, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._types import Floats
from .pictures import resize_image


class Transformer:
    """It resizes, transposes, swaps channels, scales, takes off the mean and scales again."""

    def __init__(self, inputs: Mapping[str, Sequence[int]]) -> None:
        self.inputs = inputs
        self.transpose: dict[str, Sequence[int]] = {}
        self.channel_swap: dict[str, Sequence[int]] = {}
        self.raw_scale: dict[str, float] = {}
        self.mean: dict[str, NDArray[Any]] = {}
        self.input_scale: dict[str, float] = {}

    def preprocess(self, in_: str, data: NDArray[Any]) -> Floats:
        size = self._shape_of(in_)[2:]
        values = np.array(data, np.float32)
        if values.shape[:2] != size:
            values = resize_image(values, size)
        if in_ in self.transpose:
            values = values.transpose(self.transpose[in_])
        if in_ in self.channel_swap:
            values = values[list(self.channel_swap[in_])]
        values *= self.raw_scale.get(in_, 1)
        values -= self.mean.get(in_, 0)
        values *= self.input_scale.get(in_, 1)
        return values

    def deprocess(self, in_: str, data: NDArray[Any]) -> Floats:
        """Undoes all but the resizing."""
        values = np.array(data, np.float32).reshape(self._shape_of(in_)[1:2] + data.shape[-2:])
        values /= self.input_scale.get(in_, 1)
        values += self.mean.get(in_, 0)
        values /= self.raw_scale.get(in_, 1)
        if in_ in self.channel_swap:
            values = values[np.argsort(self.channel_swap[in_])]
        if in_ in self.transpose:
            values = values.transpose(np.argsort(self.transpose[in_]).tolist())
        return values

    def set_transpose(self, in_: str, order: Sequence[int]) -> None:
        self.transpose[in_] = _permutation(order, len(self._shape_of(in_)) - 1, "axes")

    def set_channel_swap(self, in_: str, order: Sequence[int]) -> None:
        self.channel_swap[in_] = _permutation(order, self._shape_of(in_)[1], "channels")

    def set_raw_scale(self, in_: str, scale: float) -> None:
        self._shape_of(in_)
        self.raw_scale[in_] = scale

    def set_input_scale(self, in_: str, scale: float) -> None:
        self._shape_of(in_)
        self.input_scale[in_] = scale

    def set_mean(self, in_: str, mean: ArrayLike) -> None:
        """One value for each channel, or one for each value of a sample."""
        sample = self._shape_of(in_)[1:]
        values = np.asarray(mean)
        if values.shape == sample[:1]:
            values = values[:, np.newaxis, np.newaxis]
        elif (1,) * (3 - values.ndim) + values.shape != sample:
            raise ValueError(
                f"the mean has shape {values.shape}, and a sample of `{in_}` {sample}: "
                "give each channel's, as `mean.mean(axis=(1, 2))` does"
            )
        self.mean[in_] = values

    def _shape_of(self, name: str) -> tuple[int, ...]:
        if name not in self.inputs:
            raise ValueError(f"`{name}` is none of the inputs {list(self.inputs)}")
        return tuple(self.inputs[name])


def _permutation(order: Sequence[int], count: int, what: str) -> Sequence[int]:
    if sorted(order) != list(range(count)):
        raise ValueError(f"{tuple(order)} is no order of {count} {what}")
    return order
