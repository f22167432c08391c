"""Names for the types that the modules share."""

import os

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Path = str | os.PathLike[str]
