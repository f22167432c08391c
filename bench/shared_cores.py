"""How much two trainings on the same cores slow each other, and what guarding against that costs.

Run it on an idle machine. The three kinds of run take turns, and each ratio is a median.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time

from processes import ROOT

# libgomp's own spin. Naming it turns Lungo's throttle off.
UNTHROTTLED = {"GOMP_SPINCOUNT": "300000"}


def seconds(command: list[str], copies: int, variables: dict[str, str]) -> float:
    """Until the last of the copies has ended."""
    usual = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "GOMP_"))}
    start = time.monotonic()
    runs = [
        subprocess.Popen(command, cwd=ROOT, env=usual | variables, stdout=subprocess.DEVNULL)
        for _ in range(copies)
    ]
    statuses = [run.wait() for run in runs]
    if any(statuses):
        sys.exit(f"error: exit statuses {statuses} from: {' '.join(command)}")
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lungo", default="build/bin/lungo")
    parser.add_argument("--model", default="lenet", help="of the zoo; short steps suffer most")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=31)
    options = parser.parse_args()

    command = [
        options.lungo,
        "time",
        f"--solver=models/{options.model}/solver.prototxt",
        "--set=synthetic=true",
        f"--iterations={options.steps}",
        "--gpu=none",
        "--minloglevel=2",
    ]
    kinds = [(1, UNTHROTTLED), (1, {}), (2, {})]
    rounds = [[seconds(command, *kind) for kind in kinds] for _ in range(options.rounds)]
    cost = statistics.median(alone / unthrottled for unthrottled, alone, _ in rounds)
    slowdown = statistics.median(together / alone for _, alone, together in rounds)
    print(f"One run, over one that always spins: {cost:.3f} (at most 1.03)")
    print(f"Two runs at once, over one:          {slowdown:.2f} (at most 3)")


if __name__ == "__main__":
    main()
