"""The types that the modules share."""

import os

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Path = str | os.PathLike[str]


def require_text(settings: object) -> None:
    if not isinstance(settings, str):
        raise TypeError(f'`set` is text such as "size=64,batch=4", not {settings!r}')
