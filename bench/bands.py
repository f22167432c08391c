"""Grey 51x51 images of noise, each with a bright band whose row gives its label."""

import random
import struct
from pathlib import Path

from processes import run_for_json

SIDE = 51
CLASSES = 10


def bands_lmdb(lungo: str, folder: Path, count: int) -> Path:
    """Makes it in `folder`."""
    dim = bytes(value // 2 for value in range(256))
    pixels = bytearray(random.Random(1).randbytes(count * SIDE * SIDE).translate(dim))
    labels = bytes(random.Random(2).choices(range(CLASSES), k=count))
    band = SIDE // CLASSES * SIDE
    for number, label in enumerate(labels):
        first = number * SIDE * SIDE + label * band
        pixels[first : first + band] = b"\xff" * band
    images = folder / "bands-images-idx3-ubyte"
    images.write_bytes(struct.pack(">4I", 0x803, count, SIDE, SIDE) + pixels)
    (folder / "bands-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, count) + labels)
    lmdb = folder / "bands"
    run_for_json([lungo, "convert", str(images), str(lmdb), "--json", "--minloglevel=2"])
    return lmdb
