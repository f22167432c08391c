"""Shows how training goes: as a bar and a table in a notebook, and otherwise as lines."""

import datetime
import html
import sys
import time
from typing import Any

from ._process import Json


class Progress:
    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None
        self._lines: list[str] = []
        self._cell = _notebook_cell()

    def show(self, event: Json) -> None:
        done, total = event["iteration"], event["iterations"]
        state = f"loss {_number(event['loss'])}{self._time_left(done, total)}"
        if "epoch" in event:
            scores = "".join(f"  {name} {_number(one)}" for name, one in event["scores"].items())
            self._lines.append(f"epoch {event['epoch']}/{event['epochs']}{scores}  {state}")
        if self._cell:
            lines = html.escape("\n".join(self._lines[-20:]))
            bar = f"<progress value='{done}' max='{total}'></progress> {done}/{total}, {state}"
            self._cell.update({"text/html": f"{bar}<pre>{lines}</pre>"}, raw=True)
            return
        erase = "\r\x1b[K" if sys.stderr.isatty() else ""
        if "epoch" in event:
            print(erase + self._lines[-1], file=sys.stderr)
        elif erase:
            print(f"{erase}{done}/{total}  {state}", end="", file=sys.stderr, flush=True)

    def _time_left(self, done: int, total: int) -> str:
        self._first = self._first or (time.monotonic(), done)
        began, first = self._first
        if not first < done < total:
            return ""
        seconds = (time.monotonic() - began) * (total - done) / (done - first)
        return f", {datetime.timedelta(seconds=round(seconds))} left"


def _number(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _notebook_cell() -> Any:
    ipython = sys.modules.get("IPython")
    if not ipython or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    return ipython.display.display({"text/plain": "Preparing"}, raw=True, display_id=True)
