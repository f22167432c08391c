"""What Lungo plans against what the GPU loses, with and without a limit.

CUDA reports only the whole GPU's free memory, so no other program may be using it.
"""

from cases import Case

from gpu.lab import MEBIBYTE, Lab


def run(lab: Lab) -> None:
    total = lab.lungo("device_query")["cards"][0]["total_bytes"]

    def measure(case: Case, limit: int | None) -> None:
        flags = [*lab.contenders().solver_flags(case), "--gpu=0"]
        flags += [f"--memory_limit={limit}MiB"] if limit else []
        timed = lab.lungo("time", *flags, "--iterations=1")
        planned = timed["memory_bytes"] / MEBIBYTE
        used = (total - timed["gpu_free_bytes"]) / MEBIBYTE
        name = f"{case.model} at {case.batch}" + (f" under {limit:,} MiB" if limit else "")
        text = f"{name}: planned {planned:,.0f} MiB, used {used:,.0f}"
        lab.check(used <= planned <= (limit or planned), text, planned_mib=planned, used_mib=used)

    for case in lab.sizes.benchmarks:
        with lab.attempt(case.model):
            measure(case, None)
    measure(lab.sizes.fitted, lab.sizes.fitted_mebibytes)
