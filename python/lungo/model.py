"""Training, testing, predicting and exporting, as the command's verbs do them."""

import itertools
import os
import pathlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, overload

from . import _process
from ._core import Error
from ._process import Json, flags_of, text_of
from ._progress import Progress
from ._types import Path
from .predictor import Picture, Prediction, Predictor

_ULTRALYTICS_WORDS = {
    "conf": "threshold",
    "iou": "nms",
    "classes": "keep",
    "max_det": "max_detections",
    "imgsz": "resize",
    "device": "gpu",
}


@dataclass(frozen=True)
class Epoch:
    """What `train` tells its callback."""

    epoch: int
    """From 1."""
    epochs: int
    iteration: int
    loss: float | None
    """The mean of the last ten steps. None if it is not finite."""
    scores: dict[str, Any]
    """The test net's outputs by name. Empty if this epoch has had no test."""


class Model:
    """A run's folder, a model file or a YOLO checkpoint. Its methods take their verbs' flags."""

    def __init__(self, path: Path) -> None:
        self.path = pathlib.Path(path).absolute()
        if not self.path.exists():
            raise Error(f"error: there is no run folder or model file `{os.fspath(path)}`")
        self._predictor: tuple[object, Predictor] | None = None

    def __repr__(self) -> str:
        return f"lungo.Model({str(self.path)!r})"

    @overload
    def predict(self, picture: list[Any] | tuple[Any, ...], **options: Any) -> list[Prediction]: ...
    @overload
    def predict(self, picture: Picture, **options: Any) -> Prediction: ...
    def predict(self, picture: Any, **options: Any) -> Prediction | list[Prediction]:
        """As `Predictor` does, with its options."""
        for theirs, ours in _ULTRALYTICS_WORDS.items():
            if theirs in options:
                raise TypeError(f"`predict` has no option `{theirs}`: did you mean `{ours}`?")
        # A run that has trained on has other weights.
        best = self.path / "best.caffemodel"
        key = (repr(options), (best if best.exists() else self.path).stat().st_mtime_ns)
        latest = self._predictor
        if latest is None or latest[0] != key:
            latest = self._predictor = (key, Predictor(self.path, **options))
        return latest[1].predict(picture)

    def test(self, data: Path | None = None, **flags: object) -> Json:
        """The scores in `outputs`, and the mistakes in `analysis`."""
        return self._run("test", data=data, **flags)

    def report(self, data: Path | None = None, **flags: object) -> pathlib.Path:
        """Writes the web page of its mistakes."""
        return pathlib.Path(self._run("report", data=data, **flags)["page"])

    def export(self, out: Path, **flags: object) -> pathlib.Path:
        """To ONNX, if `out` ends in `.onnx`."""
        self._run("export", out=out, **flags)
        return pathlib.Path(out)

    def quantize(self, out: Path, **flags: object) -> "Model":
        self._run("quantize", out=out, **flags)
        return Model(out)

    def _run(self, verb: str, **flags: object) -> Json:
        return _process.run([verb, str(self.path), *flags_of(flags)])


def train(
    model: Path | Model | None = None,
    *,
    data: Path | None = None,
    epochs: float | None = None,
    out: Path | None = None,
    size: int | None = None,
    batch: int | None = None,
    set: str | Mapping[str, object] = "",
    on_epoch: Callable[[Epoch], bool | None] | None = None,
    progress: bool = True,
    log: bool = False,
    **flags: object,
) -> Model:
    """`lungo train`, with its flags as keywords. It returns the run, whose best weights predict.

    `model` is a name in the zoo, a checkpoint or a trained model. Without `data`, it is a run to
    continue. `out` is by default the first of `run`, `run2` and so on that is free. `size` and
    `batch` are short for those in `set`. Training waits for `on_epoch`, and saves and stops if
    that returns False. `log` shows the command's whole log.
    """
    start = model.path if isinstance(model, Model) else model
    if data is not None or "train" in flags:
        folder = out = out or _free_folder()
    elif start is not None:
        folder = start
    else:
        raise TypeError("`train` needs `data`, or a run to continue; `get_solver` runs a solver")
    short = {name: one for name, one in (("size", size), ("batch", batch)) if one is not None}
    settings = ",".join(filter(None, (text_of(short), text_of(set))))
    shown = Progress() if progress else None

    def listener(event: Json) -> bool:
        if shown:
            shown.show(event)
        if "epoch" not in event or on_epoch is None:
            return True
        answer = on_epoch(Epoch(**{name: event[name] for name in Epoch.__annotations__}))
        return answer is None or bool(answer)

    options = {"data": data, "epochs": epochs, "out": out, "set": settings or None, **flags}
    words = ["train", *([] if start is None else [text_of(start)]), *flags_of(options)]
    _process.run(words, listener, log)
    return Model(folder)


def _free_folder() -> str:
    names = itertools.chain(["run"], (f"run{number}" for number in itertools.count(2)))
    return next(name for name in names if not os.path.lexists(name))
