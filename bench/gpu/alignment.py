"""The sizes at which Caffe meets "misaligned address" and CUDNN_STATUS_NOT_SUPPORTED."""

import math

from bands import bands_lmdb
from cases import Case

from gpu.lab import TOOL, Lab, side_by_side

NET = "bench/eight_convolutions.prototxt"


def run(lab: Lab) -> None:
    with lab.attempt("odd workspaces"):
        odd_workspaces(lab)
    with lab.attempt(f"a batch of {lab.sizes.large_batch}"):
        large_batch(lab)


def compare(lab: Lab, what: str, losses: list[tuple[float, float]], tolerance: float) -> None:
    """A loss that is not finite comes as None."""
    errors = [abs(a - b) / b if a is not None and b else math.inf for a, b in losses]
    text = f"{what}: the loss differs by {max(errors):.1e}, of {tolerance:.0e} allowed"
    lab.check(max(errors) <= tolerance, text, losses=losses)


def odd_workspaces(lab: Lab) -> None:
    """A few steps with cuDNN in TF32, against im2col in float32."""

    def loss(case: Case, *flags: str) -> float:
        settings = (
            f"--set=max_iter={case.steps},base_lr=1e-4,random_seed=1,average_loss=1,"
            f"test_iter=1,keep_best=,snapshot_after_train=false,snapshot_prefix={lab.scratch}/odd"
        )
        solver = lab.contenders().solver_flags(case)
        return lab.lungo("train", *solver, settings, "--gpu=0", "--threads=2", *flags)["loss"]

    cases = lab.sizes.odd_workspaces
    losses = side_by_side(lambda c: (loss(c), loss(c, "--cudnn=false", "--tf32=false")), cases)
    batches = ", ".join(str(case.batch) for case in cases)
    compare(lab, f"{cases[0].model} at batch {batches}, cuDNN against im2col", losses, 1e-2)


def large_batch(lab: Lab) -> None:
    """Whole against small batches. The net learns first, so that a few spoilt images show."""
    large, small = lab.sizes.large_batch, lab.sizes.small_batch
    steps = lab.sizes.steps_before_large_batch
    flags = (f"--set=data={bands_lmdb(str(TOOL), lab.scratch, large)}", "--gpu=0", "--tf32=false")
    solver = lab.scratch / "solver.prototxt"
    solver.write_text(f"net: '{NET}' lr_policy: 'fixed' random_seed: 1")
    learning = f"--set=batch={min(small, 64)},type=Adam,momentum=0.9,base_lr=1e-4,max_iter={steps}"
    lab.lungo("train", f"--solver={solver}", learning, *flags)
    weights = f"--weights={lab.scratch}/solver_iter_{steps}.caffemodel"

    def tested(batch: int) -> float:
        scores = lab.lungo("test", f"--model={NET}", weights, f"--set=batch={batch}", *flags)
        return scores["outputs"]["loss"]

    def trained(batch: int) -> float:
        settings = f"--set=batch={batch},iter_size={large // batch},base_lr=1e-3,max_iter=2"
        last = "--set=snapshot_after_train=false"
        return lab.lungo("train", f"--solver={solver}", weights, settings, last, *flags)["loss"]

    what = f"batch {large:,} against {small}"
    compare(lab, f"A test at {what}", [(tested(large), tested(small))], 1e-3)
    compare(lab, f"After an update at {what}", [(trained(large), trained(small))], 1e-2)
