"""How large each stage's work is: on a GPU, and in a rehearsal on the stand-in."""

from dataclasses import dataclass

from cases import Case


@dataclass(frozen=True)
class Sizes:
    selftest_filter: str
    racecheck_filter: str
    planned: Case | None  # The net whose plans are checked, in place of the zoo's.
    odd_workspaces: tuple[Case, ...]  # On sm_90, over half of their convolutions ask for one.
    large_batch: int
    small_batch: int  # It divides the large one.
    steps_before_large_batch: int
    detector_flags: tuple[str, ...]
    detector_steps: int
    detector_test_batches: int
    least_map: float
    benchmarks: tuple[Case, ...]
    fitted: Case
    fitted_mebibytes: int


FULL = Sizes(
    selftest_filter="",
    racecheck_filter="Fusion",
    planned=None,
    odd_workspaces=tuple(Case("ssd300_vgg16", batch, 300, 300, 3) for batch in (1, 3, 7, 16)),
    large_batch=13000,
    small_batch=500,
    steps_before_large_batch=200,
    detector_flags=("ssd_resnet18", "--epochs=16", "--set=size=64,batch=16"),
    detector_steps=1504,
    detector_test_batches=13,
    least_map=0.75,
    benchmarks=(
        Case("resnet50", 128, 224, 224, steps=20),
        Case("ssd300_vgg16", 32, 300, 300, steps=20),
        Case("yolo11", 64, 640, 640, steps=20),
        Case("mask_rcnn_r50_fpn", 2, 800, 1333, steps=20),
    ),
    fitted=Case("yolov3", 8, 416, 416, steps=3),
    fitted_mebibytes=3072,
)

TINY = Sizes(
    selftest_filter="strided",
    racecheck_filter="Fusion/leaky",
    planned=Case("lenet", 2, 28, 28, steps=1, channels=1),
    odd_workspaces=(Case("lenet", 3, 28, 28, steps=2, channels=1),),
    large_batch=2,
    small_batch=1,
    steps_before_large_batch=0,
    detector_flags=("ssd_mobilenet", "--epochs=1", "--set=size=32,batch=2,test_batch=1"),
    detector_steps=2,
    detector_test_batches=1,
    least_map=0,
    benchmarks=(Case("lenet", 2, 28, 28, steps=1, channels=1),),
    fitted=Case("lenet", 32, 28, 28, steps=1, channels=1),
    fitted_mebibytes=473,  # Of 475, most of which is the allowance for CUDA.
)
