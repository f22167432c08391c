"""Runs the `lungo` command in a process of its own, so that a script does just what it does."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import IO, Any

from ._core import Error

Json = dict[str, Any]


def flags_of(options: Mapping[str, object]) -> list[str]:
    """`gpu=0` is `--gpu=0`, a list has commas, and a dict is `a=1,b=2`. None is left out."""
    return [f"--{name}={text_of(value)}" for name, value in options.items() if value is not None]


def text_of(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping):
        return ",".join(
            f"{name}=[{text_of(one)}]" if isinstance(one, list) else f"{name}={text_of(one)}"
            for name, one in value.items()
        )
    if isinstance(value, list | tuple):
        return ",".join(map(text_of, value))
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def run(
    words: Sequence[str], listener: Callable[[Json], bool] | None = None, log: bool = False
) -> Json:
    """Returns its JSON, or raises its error. `listener` hears training, and says if it is to go on.

    Whatever ends the call early, Ctrl-C included, first lets training save its state.
    """
    ours, theirs = socket.socketpair()
    command = [sys.executable, "-P", "-m", "lungo", *words, "--json"]
    if listener:
        command.append(f"--listener={theirs.fileno()}")
    with ours, tempfile.TemporaryFile() as result:
        with theirs:
            process = subprocess.Popen(
                command,
                stdout=result,
                stderr=subprocess.PIPE,
                env=os.environ if log else {"GLOG_minloglevel": "1", **os.environ},
                pass_fds=[theirs.fileno()],
                # Or a terminal's Ctrl-C would reach it twice, and a second one does not save.
                start_new_session=listener is not None,
            )
        fault: list[str] = []
        relay = threading.Thread(target=_relay, args=(process.stderr, fault))
        relay.start()
        try:
            if listener:
                _listen(ours, listener)
            process.wait()
        except BaseException:
            ours.shutdown(socket.SHUT_RDWR)
            process.send_signal(signal.SIGINT)
            process.wait()
            raise
        finally:
            relay.join()
        if process.returncode != 0:
            raise Error("".join(fault).strip() or f"lungo ended with status {process.returncode}")
        result.seek(0)
        return json.load(result)


def _listen(channel: socket.socket, listener: Callable[[Json], bool]) -> None:
    with channel.makefile("rb") as lines:
        for event in map(json.loads, lines):
            goes_on = listener(event)
            if "epoch" in event:
                with contextlib.suppress(ConnectionError):  # Its status says why it has gone.
                    channel.sendall(b"y" if goes_on else b"n")


def _relay(stream: IO[bytes], fault: list[str]) -> None:
    """A notebook shows only what Python writes. The error, which comes last, is kept back."""
    with stream:
        lines: Iterable[str] = (line.decode(errors="replace") for line in stream)
        for line in lines:
            if not fault and not line.startswith("error: "):
                sys.stderr.write(line)
            elif not line.startswith("usage: "):
                fault.append(line)
