"""NumPy arrays that follow a net's values.

A net's memory may be on a card, in another layout, or gone. So a script gets arrays that NumPy
owns. Those that it may have changed are sent before the net runs, and those that it still holds
are filled again afterwards.
"""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from ._types import Floats


class _Lease:
    """The base of the arrays that are handed out. It lives as long as any view of them."""

    def __init__(self, store: Floats) -> None:
        self.store = store
        self.__array_interface__ = store.__array_interface__


class Mirrors:
    """Those of the nets that share a model, and the lock that serialises their use."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.filled: dict[object, Mirror] = {}

    def view(
        self, key: object, read: Callable[[], Floats], write: Callable[[Floats], None]
    ) -> Floats:
        with self.lock:
            if key not in self.filled:
                self.filled[key] = Mirror(read, write)
            return self.filled[key].view()

    @contextmanager
    def sent_and_filled_again(self) -> Iterator[None]:
        with self.lock:
            for mirror in self.filled.values():
                mirror.write(mirror.store)
            try:
                yield
            finally:
                self.filled = {key: each for key, each in self.filled.items() if each.refill()}


class Mirror:
    def __init__(self, read: Callable[[], Floats], write: Callable[[Floats], None]) -> None:
        self.read = read
        self.write = write
        self.store = read()
        self.lease: Callable[[], _Lease | None] = lambda: None

    def view(self) -> Floats:
        lease = self.lease() or _Lease(self.store)
        self.lease = weakref.ref(lease)
        return np.asarray(lease)

    def refill(self) -> bool:
        """False if no view is left that could show the net's values."""
        if self.lease() is None:
            return False
        values = self.read()
        if values.shape != self.store.shape:
            return False
        self.store[...] = values
        return True
