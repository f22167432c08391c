"""NumPy arrays that follow a net's values.

A net's memory may be on a GPU, in another layout, or gone. So a script gets arrays that NumPy
owns. Those that it may have changed are sent before the net reads them, and those that it still
holds are filled again after the net has written them.
"""

import threading
import weakref
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ._types import Floats

WEIGHTS = "weights"


@dataclass(frozen=True)
class Source:
    """One array of a net. Those of a `group` are used by the same passes."""

    group: object
    name: object
    shape: tuple[int, ...]
    read: Callable[[], Floats]
    write: Callable[[Floats], None]


class _Lease:
    """The base of the arrays that are handed out. It lives as long as any view of them."""

    def __init__(self, store: Floats) -> None:
        self.store = store
        self.__array_interface__ = store.__array_interface__


class _Mirror:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.store = source.read()
        self.lease: Callable[[], _Lease | None] = lambda: None

    def view(self) -> Floats:
        lease = self.lease() or _Lease(self.store)
        self.lease = weakref.ref(lease)
        return np.asarray(lease)

    def refill(self) -> bool:
        """False if no view is left that could show the net's values."""
        if self.lease() is None:
            return False
        values = self.source.read()
        if values.size != self.store.size:
            return False
        self.store[...] = values.reshape(self.store.shape)
        return True


class Mirrors:
    """Those of the nets that share a model, and the lock that serialises their use."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._filled: dict[tuple[object, object], _Mirror] = {}

    def view(self, source: Source) -> Floats:
        key = (source.group, source.name)
        with self.lock:
            if key not in self._filled or self._filled[key].store.size != np.prod(source.shape):
                self._filled[key] = _Mirror(source)
            return self._filled[key].view().reshape(source.shape)

    @contextmanager
    def around(
        self, changed: Collection[object] = (), read: Collection[object] = ()
    ) -> Iterator[None]:
        """For work that may change the weights and these groups, and reads those too."""
        changing = {WEIGHTS, *changed}
        with self.lock:
            for (group, _), mirror in self._filled.items():
                if group in changing or group in read:
                    mirror.source.write(mirror.store)
            try:
                yield
            finally:
                self._filled = {
                    key: mirror
                    for key, mirror in self._filled.items()
                    if key[0] not in changing or mirror.refill()
                }
