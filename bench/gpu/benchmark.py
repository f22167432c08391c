"""A training step beside PyTorch's, by the method of compare.py, with one turn for each."""

from cases import Case
from compare import require_same_work
from contenders import is_installed

from gpu.lab import Lab, Unavailable, prefer_pips_libraries


def has_pytorch() -> bool:
    return is_installed("torch", "torchvision")


def has_peer(case: Case) -> bool:
    """YOLO11's model and loss in PyTorch are Ultralytics'."""
    return has_pytorch() and (case.model != "yolo11" or is_installed("ultralytics"))


def run(lab: Lab) -> None:
    prefer_pips_libraries()
    lab.lungo("device_query", "--gpu=0")  # It says why, if there is no GPU.
    for case in lab.sizes.benchmarks:
        with lab.attempt(case.model):
            figures = {}
            for precision in ("TF32", "bf16"):
                contenders = lab.contenders(bf16=precision == "bf16")
                turns = {"Lungo": contenders.lungo(case)}
                if has_peer(case):
                    turns["PyTorch"] = contenders.pytorch(case)
                print(case.model, precision, turns, flush=True)
                require_same_work(case, turns)
                figures[precision] = {name: turn.step_ms for name, turn in turns.items()}
            text = "; ".join(
                f"{precision} " + ", ".join(f"{name} {ms:.1f}" for name, ms in times.items())
                for precision, times in figures.items()
            )
            lab.note(f"{case.model} at {case.batch}, ms: {text}", model=case.model, step_ms=figures)
    if not has_pytorch():
        raise Unavailable("this Python lacks torch or torchvision, so Lungo ran alone")


def run_compiled(lab: Lab) -> None:
    if not has_pytorch():
        raise Unavailable("this Python lacks torch or torchvision")
    prefer_pips_libraries()
    for case in filter(has_peer, lab.sizes.benchmarks):
        with lab.attempt(case.model):
            turn = lab.contenders(bf16=True, compiled=True).pytorch(case)
            require_same_work(case, {"PyTorch": turn})
            text = f"{case.model} at {case.batch}, ms: bf16 torch.compile {turn.step_ms:.1f}"
            lab.note(text, model=case.model, step_ms=turn.step_ms)
