"""Runs a trained net at full speed."""

import importlib
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._types import Floats, Path, require_text

Picture = Path | ArrayLike

# With fewer for each thread, compiling the net for it would cost more than it saves.
_FEWEST_IN_THREAD = 8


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
        threshold: float | None = None,
        nms: float | None = None,
        keep: str | int | Sequence[str | int] = (),
        max_detections: int | None = None,
        resize: int | tuple[int, int] | None = None,
        top: int = 5,
        mean: Sequence[float] = (),
        scale: float | None = None,
        rgb: bool = False,
        pixel_range: tuple[float, float] | None = None,
    ) -> None:
        require_text(set)
        self._core = _core.open_predictor(
            model,
            weights,
            gpu=gpu,
            threads=threads,
            settings=set,
            threshold=threshold,
            top=top,
            mean=list(map(float, mean)),
            scale=scale,
            rgb=rgb,
            pixel_range=pixel_range,
            nms=nms,
            keep=[str(keep)] if isinstance(keep, str | int) else list(map(str, keep)),
            max_detections=max_detections,
            resize=(resize, resize) if isinstance(resize, int) else resize,
        )
        self._threads = threads or len(os.sched_getaffinity(0))

    @overload
    def predict(self, picture: list[Any] | tuple[Any, ...]) -> list[Prediction]: ...
    @overload
    def predict(self, picture: Picture) -> Prediction: ...
    def predict(self, picture: Any) -> Prediction | list[Prediction]:
        """Takes a file, a PIL image, or a uint8 array of height x width x red, green and blue.

        For a list of those, or an array with one more axis in front, it gives a list. An image of
        more than 8 bits is given as a file, and gets the model's pixel range.
        """
        if isinstance(picture, Iterator):
            picture = list(picture)
        if not isinstance(picture, list | tuple) and getattr(picture, "ndim", 0) != 4:
            return self._predict_one(picture)
        threads = min(self._threads, len(picture) // _FEWEST_IN_THREAD)
        if threads < 2:
            return list(map(self._predict_one, picture))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(self._predict_one, picture))

    def _predict_one(self, picture: Picture) -> Prediction:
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
        return self._core.run(arrays)


def _pixels_of(picture: Any) -> NDArray[np.uint8]:
    if hasattr(picture, "getexif"):  # Upright, as its file would be. Only then is PIL there.
        picture = importlib.import_module("PIL.ImageOps").exif_transpose(picture)
    # As an array, a PIL image in one of these modes would be bytes that are not its colours.
    if getattr(picture, "mode", None) in ("1", "P", "PA", "LA", "CMYK", "YCbCr", "HSV", "LAB"):
        picture = picture.convert("RGB")
    pixels = np.asarray(picture)
    if pixels.dtype.kind in "USO":
        raise TypeError(f"`predict` takes images or a list of them, not {type(picture).__name__}")
    if pixels.ndim == 2:
        pixels = pixels[:, :, np.newaxis]
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4):
        raise ValueError(
            f"an image is uint8, of height x width x channels, not {pixels.dtype} of shape "
            f"{pixels.shape}: give one image from 0 to 255, or prepared arrays to `run`"
        )
    return np.ascontiguousarray(pixels[:, :, :3])
