"""A zoo model with each activation in place of its ReLUs: the time and the memory of a step.

The twins take turns, and each ratio is the median of those within a round.
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from processes import ROOT, run_for_json


def twin(model: str, activation: str, folder: Path) -> Path:
    zoo = shutil.copytree(ROOT / "models", folder / activation)
    for file in zoo.rglob("*.prototxt"):
        file.write_text(file.read_text().replace('type: "ReLU"', f'type: "{activation}"'))
    return zoo / model / "net.prototxt"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lungo", default="build/bin/lungo")
    parser.add_argument("--model", default="resnet18")
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--phase", default="TRAIN")
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("activations", nargs="*", default=["SiLU", "HardSwish", "Mish", "GELU"])
    options = parser.parse_args()
    command = [options.lungo, "time", "--json", "--iterations=3", f"--phase={options.phase}"]
    command += [f"--precision={options.precision}", f"--set=synthetic=true,batch={options.batch}"]

    with tempfile.TemporaryDirectory() as folder:
        nets = {
            name: twin(options.model, name, Path(folder)) for name in ["ReLU", *options.activations]
        }
        rounds = [
            {name: run_for_json([*command, f"--model={net}"])[0] for name, net in nets.items()}
            for _ in range(options.rounds)
        ]
    print("| Activation | Step, ms | Over ReLU's | Planned, MiB |\n| --- | --- | --- | --- |")
    for name in nets:
        step = statistics.median(one[name]["step_ms"] for one in rounds)
        ratio = statistics.median(one[name]["step_ms"] / one["ReLU"]["step_ms"] for one in rounds)
        print(f"| {name} | {step:.0f} | {ratio:.3f} | {rounds[0][name]['memory_bytes'] >> 20} |")


if __name__ == "__main__":
    main()
