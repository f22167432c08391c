"""What compare.py times."""

from dataclasses import dataclass

# The data is noise. At a usual rate the loss would be zero within a few steps, and the rest would
# time denormal gradients. At this one the weights stay close to where they began.
SGD = {"lr": 1e-7, "momentum": 0.9, "weight_decay": 5e-4}

# A frozen BatchNorm has no statistics to load, and divides by the root of this instead. It keeps
# the values of a deep net in range.
FROZEN_VARIANCE = 2

# Of each image's 512 RoIs, in Mask R-CNN. Its mask head's work grows with them.
POSITIVE_ROIS = 128


@dataclass(frozen=True)
class Case:
    """A folder of models/, with the input that it is timed on and the steps in one turn."""

    model: str
    batch: int
    height: int
    width: int
    steps: int
    channels: int = 3
    trains: bool = True

    @property
    def name(self) -> str:
        return self.model if self.trains else f"{self.model}/inference"


CASES = {
    case.name: case
    for case in (
        Case("ssd300_vgg16", 4, 300, 300, steps=3),
        Case("yolov3", 4, 416, 416, steps=3),
        Case("yolo11", 8, 640, 640, steps=3),  # At its default scale, n.
        Case("mask_rcnn_r50_fpn", 1, 480, 640, steps=3),
        Case("resnet50", 16, 224, 224, steps=3),
        Case("mobilenet_v1", 16, 224, 224, steps=9),
        Case("lenet", 64, 28, 28, steps=200, channels=1),
        Case("resnet50", 1, 224, 224, steps=30, trains=False),
        Case("ssd300_vgg16", 1, 300, 300, steps=7, trains=False),
        Case("yolov3", 1, 416, 416, steps=7, trains=False),
        Case("ssd_mobilenet", 1, 300, 300, steps=50, trains=False),
        Case("yolo11", 1, 640, 640, steps=30, trains=False),
    )
}
