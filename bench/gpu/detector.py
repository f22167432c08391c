"""Trains the demo's detector on its scenes, in each precision, and resumes it bit for bit."""

from pathlib import Path

from processes import ROOT

from gpu.lab import Lab, side_by_side

MODES = {
    "TF32": "--tf32",
    "bf16": "--precision=bf16",
    "deterministic": "--deterministic",
}


def run(lab: Lab) -> None:
    steps, least = lab.sizes.detector_steps, lab.sizes.least_map
    for split in ("train", "test"):
        lab.lungo("convert", ROOT / "scenes", f"--split={split}", lab.scratch / split)
    folder = lab.scratch / "run"
    data = (f"--train={lab.scratch}/train", f"--test={lab.scratch}/test")
    lab.lungo("new", *lab.sizes.detector_flags, *data, f"--out={folder}")

    def snapshot(name: str, step: int, kind: str) -> Path:
        return lab.scratch / name / f"net_iter_{step}.{kind}"

    def train(name: str, *flags: str) -> float:
        settings = (
            f"--set=snapshot_prefix={lab.scratch}/{name}/net,random_seed=1,max_iter={steps},"
            f"test_interval={steps},snapshot={steps // 2},keep_last=0,"
            f"test_iter={lab.sizes.detector_test_batches}"
        )
        solver = f"--solver={folder}/solver.prototxt"
        result = lab.lungo("train", solver, settings, "--gpu=0", "--threads=4", *flags)
        return result["outputs"]["detection_eval"]

    def score(mode: str) -> None:
        with lab.attempt(mode):
            mean_ap = train(mode, MODES[mode])
            text = f"{mode}: mAP {mean_ap:.3f} after {steps} steps, of {least} required"
            lab.check(mean_ap >= least, text, mode=mode, map=mean_ap)

    side_by_side(score, MODES)
    halfway = snapshot("deterministic", steps // 2, "solverstate")
    train("resumed", "--deterministic", f"--snapshot={halfway}")
    unbroken, resumed = (snapshot(n, steps, "caffemodel") for n in ("deterministic", "resumed"))
    same = unbroken.read_bytes() == resumed.read_bytes()
    verdict = "equal bit for bit" if same else "different"
    lab.check(same, f"Resumed at step {steps // 2}, the last weights are {verdict}")
