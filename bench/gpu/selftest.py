"""Every layer and solver against the CPU: by itself, and under compute-sanitizer."""

import json
import math
import os
import re
import shutil

from gpu.lab import TOOL, CommandFailed, Lab, Unavailable, side_by_side

PRECISIONS = {"Products in TF32": "TF32", "Activations in bf16": "bf16"}
FIRST_ARCHITECTURE_WITH_BF16 = 80
WITHOUT_ZOO = (TOOL, "selftest", "--gpu=0", "--zoo=false")


def run(lab: Lab) -> None:
    done = lab.run(*WITHOUT_ZOO, f"--only={lab.sizes.selftest_filter}", "--json")
    if not done.stdout:  # A mismatch still prints the results.
        raise CommandFailed(done)
    subjects = json.loads(done.stdout)["subjects"]
    architecture = lab.lungo("device_query")["cards"][0]["architecture"]
    for precision in ("float32", "TF32", "bf16"):
        if precision == "bf16" and architecture < FIRST_ARCHITECTURE_WITH_BF16:
            lab.note("bf16: this GPU has none")
            continue
        own = {k: v for k, v in subjects.items() if PRECISIONS.get(k, "float32") == precision}
        checks = sum(each["checks"] for each in own.values())
        passed = checks - sum(each["failures"] for each in own.values())
        errors = [each["largest_error"] for each in own.values()]
        worst = math.inf if None in errors else max(errors, default=0)
        text = f"{precision}: {passed} of {checks} checks pass; the largest error is {worst:.1e}"
        lab.check(0 < passed == checks, text, subjects=own)
    if done.returncode != 0:
        raise CommandFailed(done)


def run_plans(lab: Lab) -> None:
    case = lab.sizes.planned
    flags = lab.contenders().solver_flags(case) if case else ["--only=Plans of the zoo"]
    done = lab.run(TOOL, "selftest", "--gpu=0", *flags, "--json")
    if not done.stdout:
        raise CommandFailed(done)
    for subject, found in json.loads(done.stdout)["subjects"].items():
        passed = found["checks"] - found["failures"]
        text = f"{subject}: {passed} of {found['checks']} pass"
        lab.check(0 < passed == found["checks"], text, **found)
    if done.returncode != 0:
        raise CommandFailed(done)


def run_sanitized(lab: Lab) -> None:
    folders = os.pathsep.join([*os.get_exec_path(), "/usr/local/cuda/bin"])
    sanitizer = shutil.which("compute-sanitizer", path=folders)
    if sanitizer is None:
        raise Unavailable("there is no compute-sanitizer on PATH")

    def sanitize(tool: str, only: str) -> None:
        # cuDNN tries calls that may fail, and Lungo checks the status of each of its own.
        flags = (f"--tool={tool}", "--error-exitcode=9", "--report-api-errors=no")
        selftest = (*WITHOUT_ZOO, f"--only={only}", "--threads=4")
        done = lab.run(sanitizer, *flags, "--print-limit=10", *selftest)
        print(done.stdout, flush=True)
        summary = re.search(r"SUMMARY: (.*)", done.stdout)
        subject = f"the checks named {only}" if only else "every check"
        verdict = summary[1] if summary else "no verdict"
        lab.check(done.returncode == 0 and bool(summary), f"{tool} on {subject}: {verdict}")

    # Racecheck is slow, and watches shared memory, which the fusions' sums use most.
    jobs = (("memcheck", lab.sizes.selftest_filter), ("racecheck", lab.sizes.racecheck_filter))
    side_by_side(lambda job: sanitize(*job), jobs)
