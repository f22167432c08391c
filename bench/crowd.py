"""An image of noise with 130 objects, so that 128 of Mask R-CNN's RoIs are positive."""

import json
import random
import struct
from pathlib import Path

from processes import run_for_json


def crowd_boxes(height: int) -> list[tuple[int, int, int, int]]:
    """The left, top, right and bottom of each square."""
    side = height // 11
    corners = [(number % 13 * side, number // 13 * side) for number in range(130)]
    return [(x, y, x + side, y + side) for x, y in corners]


def crowd_lmdb(lungo: str, folder: Path, width: int, height: int) -> Path:
    """Makes it in `folder`, unless it is there."""
    name = f"{width}x{height}"
    if (folder / name).exists():
        return folder / name
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 0, 54, 40, width, height, 1, 24)
    rows = random.Random(1).randbytes((3 * width + 3) // 4 * 4 * height)
    (folder / f"{name}.bmp").write_bytes(header + rows)
    labels = {
        "images": [{"id": 1, "file_name": f"{name}.bmp", "width": width, "height": height}],
        "categories": [{"id": 1, "name": "square"}],
        "annotations": [
            {
                "id": number,
                "image_id": 1,
                "category_id": 1,
                "bbox": [left, top, right - left, bottom - top],
                "segmentation": [[left, top, right, top, right, bottom, left, bottom]],
            }
            for number, (left, top, right, bottom) in enumerate(crowd_boxes(height))
        ],
    }
    (folder / f"{name}.json").write_text(json.dumps(labels))
    paths = [str(folder / f"{name}.json"), str(folder / name)]
    run_for_json([lungo, "convert", *paths, "--json", "--minloglevel=2"])
    return folder / name
