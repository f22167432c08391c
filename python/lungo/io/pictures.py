"""Pictures as pycaffe holds them: height x width x channels, red first, from 0 to 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._types import Floats, Path


def load_image(filename: Path, color: bool = True) -> Floats:
    blue_first = _core.read_picture(filename, 3 if color else 1)
    return np.ascontiguousarray(blue_first[:, :, ::-1], np.float32) / np.float32(255)


def resize_image(im: NDArray[Any], new_dims: Sequence[int], interp_order: int = 1) -> Floats:
    """Order 1 is bilinear between the pixels' centres, and 0 takes the nearest."""
    if interp_order not in (0, 1):
        raise ValueError(f"`interp_order` is 0 or 1, not {interp_order}")
    picture = np.asarray(im, np.float64)
    for axis in (0, 1):
        old, new = picture.shape[axis], int(new_dims[axis])
        places = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
        if interp_order == 0:
            places = np.floor(places + 0.5)
        lower = places.astype(int)
        share = (places - lower).reshape([-1] + [1] * (picture.ndim - axis - 1))
        upper = np.minimum(lower + 1, old - 1)
        picture = (1 - share) * picture.take(lower, axis) + share * picture.take(upper, axis)
    return picture.astype(np.float32)


def oversample(images: Sequence[NDArray[Any]], crop_dims: Sequence[int]) -> Floats:
    """Ten crops of each: the corners and the centre, and then those five mirrored."""
    height, width = map(int, crop_dims)
    crops = []
    for image in images:
        down, across = image.shape[0] - height, image.shape[1] - width
        corners = [(0, 0), (0, across), (down, 0), (down, across), (down // 2, across // 2)]
        five = [image[top : top + height, left : left + width] for top, left in corners]
        crops += five + [crop[:, ::-1] for crop in five]
    return np.array(crops, np.float32)
