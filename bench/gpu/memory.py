"""What Lungo plans against what it takes of the GPU, with and without a limit.

CUDA reports only the whole GPU's free memory, so no other program may be using it.
"""

from cases import Case

from gpu.lab import MEBIBYTE, Lab


def run(lab: Lab) -> None:
    total = lab.lungo("device_query", "--gpu=0")["cards"][0]["total_bytes"]

    def flags(case: Case) -> list[str]:
        return [*lab.contenders().solver_flags(case), "--gpu=0"]

    def measure(case: Case, *more: str) -> tuple[float, float]:
        """Planned and used, in MiB."""
        timed = lab.lungo("time", *flags(case), "--iterations=1", *more)
        return timed["memory_bytes"] / MEBIBYTE, (total - timed["gpu_free_bytes"]) / MEBIBYTE

    for case in lab.sizes.benchmarks:
        with lab.attempt(case.model):
            planned, used = measure(case)
            text = f"{case.model} at {case.batch}: planned {planned:,.0f} MiB, used {used:,.0f}"
            lab.check(used <= planned, text, planned_mib=planned, used_mib=used)

    case, limit = lab.sizes.fitted, lab.sizes.fitted_mebibytes
    whole = lab.lungo("check", *flags(case))["memory_bytes"] / MEBIBYTE
    planned, used = measure(case, f"--memory_limit={limit}MiB")
    text = (
        f"{case.model} at {case.batch}, {whole:,.0f} MiB fitted into {limit:,}: "
        f"planned {planned:,.0f}, used {used:,.0f}"
    )
    lab.check(used <= planned <= limit < whole, text, planned_mib=planned, used_mib=used)
