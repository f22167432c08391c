"""A net that a script runs, reads and changes."""

import os
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _modes
from ._mirror import Mirrors
from ._net_blobs import NetBlob, Progress, Weight
from ._types import Floats, Path, require_text
from .blob import Blob
from .layer import Layer


@dataclass(frozen=True)
class NetLayer:
    type: str
    blobs: list[Blob]


class Net:
    """It keeps every blob, so it is slower and larger than a `Predictor`."""

    @overload
    def __init__(
        self,
        network_file: Path,
        phase: int,
        level: int | None = None,
        stages: Sequence[str] | None = None,
        weights: Path | None = None,
        *,
        set: str = "",
    ) -> None: ...
    @overload
    def __init__(
        self, network_file: Path, weights: Path, phase: int, /, *, set: str = ""
    ) -> None: ...
    def __init__(
        self,
        network_file: Path,
        phase: int | Path,
        level: int | None = None,
        stages: Sequence[str] | None = None,
        weights: Path | None = None,
        *,
        set: str = "",
    ) -> None:
        if isinstance(phase, str | os.PathLike):
            weights, chosen, level = phase, level, None
        else:
            chosen = phase
        if chosen not in (_modes.TRAIN, _modes.TEST):
            raise ValueError("a Net needs a phase: lungo.TRAIN or lungo.TEST")
        require_text(set)
        core = _core.open_net(
            network_file,
            bool(chosen == _modes.TRAIN),
            level,
            list(stages or ()),
            set,
            _modes.gpu(),
            _modes.next_seed(),
        )
        self._adopt(core, Mirrors())
        if weights is not None:
            self.copy_from(weights)

    @classmethod
    def _of_solver(cls, core: _core.Net, mirrors: Mirrors) -> Self:
        net = cls.__new__(cls)
        net._adopt(core, mirrors)
        return net

    def _adopt(self, core: _core.Net, mirrors: Mirrors) -> None:
        self._core = core
        self._mirrors = mirrors
        self._progress = Progress(core)
        self._layer_names: list[str] = []
        self.name = core.name()
        self.layers: list[NetLayer | Layer] = []
        self.layer_dict: OrderedDict[str, NetLayer | Layer] = OrderedDict()
        self.blobs: OrderedDict[str, Blob] = OrderedDict()
        self.params: OrderedDict[str, list[Blob]] = OrderedDict()
        self.bottom_names: dict[str, list[str]] = {}
        self.top_names: dict[str, list[str]] = {}
        for name, kind, bottoms, tops, numbers, shapes, instance in core.layers():
            weights: list[Blob] = [
                Weight(core, number, shape, mirrors)
                for number, shape in zip(numbers, shapes, strict=True)
            ]
            self._layer_names.append(name)
            self.layers.append(NetLayer(kind, weights) if instance is None else instance)
            self.layer_dict[name] = self.layers[-1]
            self.bottom_names[name], self.top_names[name] = bottoms, tops
            if weights:
                self.params[name] = weights
            for top in tops:
                self.blobs.setdefault(top, NetBlob(top, self._progress, mirrors))
        self._blob_names = list(self.blobs)
        self.inputs = [name for name in self.blobs if core.is_input(name)]
        self.outputs = core.outputs()
        self.blob_loss_weights = OrderedDict((name, core.loss_weight(name)) for name in self.blobs)

    def forward(
        self,
        blobs: Iterable[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **inputs: ArrayLike,
    ) -> dict[str, Floats]:
        """Returns the outputs, or the tops of `end`, and any other `blobs`."""
        first, last = self._span(start, end)
        with self._mirrors.lock:
            self._require_all("inputs", self.inputs, inputs)
            for name, values in inputs.items():
                _assign(name, self.blobs[name].data, values)
            self._progress.data = first
            with self._mirrors.around([self._progress.group(False)]):
                self._core.forward(first, last)
                self._progress.data = last + 1
            names = self.outputs if end is None else self.top_names[end]
            return {name: self.blobs[name].data for name in [*names, *(blobs or ())]}

    def backward(
        self,
        diffs: Iterable[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **outputs: ArrayLike,
    ) -> dict[str, Floats]:
        """From `start` down to `end`. Returns the inputs' gradients, or `end`'s bottoms'."""
        first, last = self._span(end, start)
        with self._mirrors.lock:
            self._require_all("outputs", self.outputs, outputs)
            for name, values in outputs.items():
                _assign(name, self.blobs[name].diff, values)
            self._progress.diff = last + 1
            with self._mirrors.around([self._progress.group(True)], [self._progress.group(False)]):
                self._core.backward(last, first)
                self._progress.diff = first
            names = self.inputs if end is None else self.bottom_names[end]
            return {name: self.blobs[name].diff for name in [*names, *(diffs or ())]}

    def forward_all(
        self, blobs: Iterable[str] | None = None, **inputs: ArrayLike
    ) -> dict[str, Floats]:
        """Takes any number of samples, a batch at a time. Zeros fill the last batch."""
        arrays = {name: np.asarray(values, np.float32) for name, values in inputs.items()}
        counts = {len(array) for array in arrays.values()}
        if len(counts) != 1 or 0 in counts:
            raise ValueError(f"give each of {self.inputs} the same number of samples, 1 or more")
        self._require_all("inputs", self.inputs, arrays)
        count, size = counts.pop(), self.blobs[self.inputs[0]].num
        more = list(blobs or ())
        results: dict[str, list[Floats]] = {}
        with self._mirrors.lock:
            for first in range(0, count, size):
                for name, array in arrays.items():
                    batch, part = self.blobs[name].data, array[first : first + size]
                    _assign(name, batch[: len(part)], part)
                    batch[len(part) :] = 0
                for name, values in self.forward(more).items():
                    has_samples = values.ndim > 0 and len(values) == size
                    kept = values[: count - first] if has_samples else np.atleast_1d(values)
                    results.setdefault(name, []).append(kept.copy())
        return {name: np.concatenate(parts) for name, parts in results.items()}

    def reshape(self) -> None:
        """Passes the inputs' shapes on to the other blobs. `forward` does so too."""
        with self._mirrors.lock:
            self._core.reshape()

    def copy_from(self, weights: Path) -> None:
        """Loads the layers that the file names, from any format that `--weights` takes."""
        with self._mirrors.around():
            self._core.copy_from(weights)

    def save(self, filename: Path, *, overwrite: bool = False) -> None:
        """Without `overwrite`, it replaces only weights, and none that a training wrote."""
        with self._mirrors.around():
            self._core.save(filename, overwrite)

    def clear_param_diffs(self) -> None:
        with self._mirrors.around():
            self._core.clear_weight_gradients()

    def share_with(self, other: "Net") -> None:
        if other._mirrors is not self._mirrors:
            raise _core.Error(
                "only the nets of one solver share their weights, and they always do\n"
                "help: `save` one net, and `copy_from` that file"
            )

    def _span(self, lower: str | None, upper: str | None) -> tuple[int, int]:
        for name in (lower, upper):
            if name is not None and name not in self._layer_names:
                raise ValueError(f"the net has no layer `{name}`")
        first = 0 if lower is None else self._layer_names.index(lower)
        last = len(self.layers) - 1 if upper is None else self._layer_names.index(upper)
        if first > last:
            raise ValueError(f"layer `{lower}` comes after `{upper}`: swap `start` and `end`")
        return first, last

    @staticmethod
    def _require_all(kind: str, names: list[str], given: Mapping[str, object]) -> None:
        if given and sorted(given) != sorted(names):
            raise ValueError(f"the net's {kind} are {names}, and it got {list(given)}")


def _assign(name: str, target: Floats, values: ArrayLike) -> None:
    array = np.asarray(values)
    if array.shape[:1] != target.shape[:1]:
        raise ValueError(
            f"`{name}` has shape {target.shape}, and got {array.shape}: reshape the blob first"
        )
    target[...] = array
