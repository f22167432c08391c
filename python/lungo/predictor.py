"""Runs a trained net at full speed."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._types import Floats, Path, require_text


@dataclass(frozen=True, eq=False)
class Prediction:
    """A row for each object, best first. A classifier's are its best classes."""

    boxes: Floats
    """Left, top, right and bottom, in the image's pixels. A class spans the image."""
    labels: NDArray[np.int64]
    names: list[str]
    scores: Floats
    masks: NDArray[np.bool_] | None
    """Each of the image's height and width. None if no object has one."""

    def __len__(self) -> int:
        return len(self.labels)


class Predictor:
    """`model` is a run's folder or a model file, or with `weights` a net's prototxt.

    Each option is as the flag of that name in `lungo predict`.
    """

    def __init__(
        self,
        model: Path,
        weights: Path | None = None,
        *,
        gpu: int | None = None,
        threads: int = 0,
        set: str = "",
        threshold: float = 0.25,
        top: int = 5,
        mean: Sequence[float] = (),
        scale: float | None = None,
        rgb: bool = False,
        pixel_range: tuple[float, float] | None = None,
    ) -> None:
        require_text(set)
        means = list(map(float, mean))
        self._core = _core.open_predictor(
            model, weights, gpu, threads, set, threshold, top, means, scale, rgb, pixel_range
        )
        self._lock = threading.Lock()

    def predict(self, picture: Path | ArrayLike) -> Prediction:
        """Takes a file, or bytes as height x width, or as height x width x red, green and blue.

        An image of more than 8 bits is given as a file, and gets the model's pixel range.
        """
        with self._lock:
            if isinstance(picture, str | os.PathLike):
                objects = self._core.predict_file(picture)
            else:
                objects = self._core.predict_pixels(_pixels_of(picture))
        labels, names, scores, boxes, masks = ([each[i] for each in objects] for i in range(5))
        return Prediction(
            boxes=np.array(boxes, np.float32).reshape(-1, 4),
            labels=np.array(labels, np.int64),
            names=list(map(str, names)),
            scores=np.array(scores, np.float32),
            masks=np.array(masks, np.bool_) if masks and masks[0] is not None else None,
        )

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Floats]:
        """From the net's inputs, as they are, to its outputs."""
        arrays = {
            name: np.asarray(values, np.float32, order="C") for name, values in inputs.items()
        }
        with self._lock:
            return self._core.run(arrays)


def _pixels_of(picture: ArrayLike) -> NDArray[np.uint8]:
    pixels = np.asarray(picture)
    if pixels.dtype.kind in "UO":
        raise TypeError("`predict` takes one image: call it for each")
    if pixels.ndim == 2:
        pixels = pixels[:, :, np.newaxis]
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4):
        raise ValueError(
            f"an image is uint8, of height x width x channels, not {pixels.dtype} of shape "
            f"{pixels.shape}: give one image from 0 to 255, or prepared arrays to `run`"
        )
    return np.ascontiguousarray(pixels[:, :, :3])
