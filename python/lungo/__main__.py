"""The `lungo` command, in a process that can run Python layers."""

import os
import signal
import sys

from . import _command


def main() -> int:
    # The command deals with these itself, as it does without Python.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.path.append(os.getcwd())
    return _command.run([os.fsencode(word) for word in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
