"""The `lungo` command, in a process that can run Python layers."""

import os
import signal
import ssl
import sys

from . import _command

# The other verbs only look at a net, which may be a stranger's, with its modules beside it.
_VERBS_THAT_RUN_THE_NET = ("train", "test", "time", "predict")


def main() -> int:
    # The command deals with these itself, as it does without Python.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # A wheel's libcurl would look for certificates where Debian keeps them.
    if certificates := ssl.get_default_verify_paths().cafile:
        os.environ.setdefault("SSL_CERT_FILE", certificates)
    if sys.argv[1:] and sys.argv[1] in _VERBS_THAT_RUN_THE_NET:
        sys.path.append(os.getcwd())
    return _command.run([os.fsencode(word) for word in sys.argv[1:]])


if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # `python -m` has put the working directory there.
    sys.exit(main())
