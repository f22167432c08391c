"""What the machine has, and where Lungo finds it."""

import importlib.metadata
import platform
import shutil

from gpu.lab import MEBIBYTE, TOOL, Lab


def run(lab: Lab) -> None:
    if not lab.lungo("device_query")["cards"]:
        lab.note(lab.run(TOOL, "device_query").stdout.splitlines()[-1])  # The remedy.
    survey = lab.lungo("device_query", "--gpu=0")
    gpu = survey["cards"][0]
    size = f"{gpu['total_bytes'] / MEBIBYTE:,.0f} MiB"
    lab.note(f"{gpu['name']}, sm_{gpu['architecture']}, {size}; {survey['cpu']}", **survey)
    nvidias = (item for item in survey["versions"].items() if item[0] not in ("oneDNN", "BLAS"))
    lab.note(", ".join(f"{name} {version}" for name, version in nvidias))
    lab.note(next(file for file in survey["files"] if "libcudnn" in file))

    installed = {each.name: each.version for each in importlib.metadata.distributions()}
    others = {"Python": platform.python_version(), "glibc": platform.libc_ver()[1]}
    others |= {name: installed.get(name, "absent") for name in ("torch", "torchvision", "triton")}
    if shutil.which("nvidia-smi"):
        query = ("--query-gpu=driver_version", "--format=csv,noheader", "--id=0")
        others["driver"] = lab.run("nvidia-smi", *query).stdout.strip()
    lab.note(", ".join(f"{name} {version}" for name, version in others.items()), **others)
