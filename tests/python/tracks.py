"""IDF1 (Ristani et al., 2016) of `lungo predict --track`, against known tracks."""

import collections
import functools
import json


def iou(a, b):
    width = max(min(a[2], b[2]) - max(a[0], b[0]), 0)
    shared = width * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / (sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)) - shared)


def idf1(results, truth):
    """`truth` has each track's box in each frame. A detection without an id counts against it."""
    frames = [json.loads(line)["detections"] for line in results.read_text().splitlines()]
    agreements = collections.defaultdict(collections.Counter)
    for found, boxes in zip(frames, truth, strict=True):
        for track, box in enumerate(boxes):
            agreements[track].update(
                o["id"] for o in found if o["id"] and iou(o["box"], box) >= 0.5
            )

    @functools.cache
    def most_right(track, taken):
        if track == len(truth[0]):
            return 0
        choices = [(count, {id}) for id, count in agreements[track].items() if id not in taken]
        return max(
            count + most_right(track + 1, taken | ids) for count, ids in [*choices, (0, set())]
        )

    return 2 * most_right(0, frozenset()) / (sum(map(len, frames)) + sum(map(len, truth)))
