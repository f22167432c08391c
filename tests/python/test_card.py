"""Rehearses the pack of `./run card` on the stand-in, outside the checkout, as on a machine that
has cuDNN and cuBLAS only from pip."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest
from conftest import BUILD, ROOT

sys.path.append(str(ROOT / "bench"))
from gpu import activity, runner, stages

STAND_IN = BUILD / "lib/libstand_in_card.so"
PIP_FOLDERS = {"libcudnn": "cudnn", "libcublas": "cu13", "libnccl": "nccl"}
MOCK_SANITIZER = """#!/bin/bash
    while [[ $1 == --* ]]; do shift; done
    "$@" || exit
    echo "========= ERROR SUMMARY: ${PLANTED_ERRORS:-0} errors"
    exit $((PLANTED_ERRORS ? 9 : 0))
    """


class Machine:
    """The unpacked pack, and a Python environment with pip's folders of NVIDIA's libraries."""

    def __init__(self, folder, tool):
        subprocess.run(["tar", "-C", folder, "-xf", BUILD / "lungo-card.tar.xz"], check=True)
        self.pack = folder / "lungo-card"
        venv.create(folder / "venv", symlinks=True)
        self.nvidia = next(folder.glob("venv/lib/*/site-packages")) / "nvidia"
        self.variables = {
            "PATH": f"{folder}/venv/bin:/usr/bin:/bin",
            "LD_PRELOAD": str(STAND_IN),
            "LD_LIBRARY_PATH": str(folder / "hidden"),
            "OMP_WAIT_POLICY": "passive",
        }
        sanitizer = folder / "venv/bin/compute-sanitizer"
        sanitizer.write_text(MOCK_SANITIZER)
        sanitizer.chmod(0o755)
        (folder / "hidden").mkdir()
        for file in map(Path, json.loads(tool("device_query", "--json").stdout)["files"]):
            stem = file.name.split(".")[0]
            own = self.nvidia / PIP_FOLDERS[stem] / "lib"
            own.mkdir(parents=True)
            for part in file.parent.glob(f"{stem}*.so.*"):
                (own / part.name).symlink_to(part)
            # The loader gives up at a file that is no library, and never reaches the system's.
            (folder / "hidden" / file.name).touch()

    def run(self, program, *arguments, **variables):
        command = [self.pack / program, *arguments]
        environment = self.variables | variables
        return subprocess.run(
            command, cwd="/", env=environment, capture_output=True, text=True, check=False
        )


@pytest.fixture(scope="module")
def machine(tmp_path_factory, tool):
    if not STAND_IN.exists():
        pytest.skip(f"there is no {STAND_IN}, which needs a build with CUDA")
    variables = os.environ | {"LUNGO_BUILD": str(BUILD)}
    subprocess.run([ROOT / "run", "card", "-DLUNGO_ALL_GPUS=OFF"], env=variables, check=True)
    return Machine(tmp_path_factory.mktemp("machine"), tool)


def outcomes(folder):
    return {each["stage"]: each for each in json.loads((folder / "results.json").read_text())}


def verdicts(folder):
    return {stage: each["verdict"] for stage, each in outcomes(folder).items()}


def test_the_rehearsal_passes(machine, tmp_path):
    done = machine.run("run", tmp_path, "--tiny")
    assert done.returncode == 0, done.stdout + done.stderr + (tmp_path / "log.txt").read_text()
    passed = {stage for stage, verdict in verdicts(tmp_path).items() if verdict == "passed"}
    assert set(verdicts(tmp_path)) - passed == {"benchmark", "timeline", "compile"}
    assert outcomes(tmp_path)["benchmark"]["findings"][0]["step_ms"]["bf16"]["Lungo"] > 0
    assert list(verdicts(tmp_path)) == [stage.name for stage in stages.STAGES]

    files = outcomes(tmp_path)["versions"]["findings"][0]["files"]
    assert len(files) >= 2
    assert all(Path(file).is_relative_to(machine.nvidia) for file in files if file)
    assert {file.name for file in tmp_path.iterdir()} <= set(runner.FILES)
    assert (tmp_path / "summary.txt").read_text() == done.stdout
    assert (BUILD / "lungo-card.tar.xz").stat().st_size < 55 * 2**20


def test_what_the_sanitizer_finds_fails_its_stage(machine, tmp_path):
    done = machine.run("run", tmp_path, "--tiny", "--stages=sanitizer", PLANTED_ERRORS="2")
    assert verdicts(tmp_path) == {"sanitizer": "FAILED"}
    assert "! memcheck on the checks named strided: 2 errors" in done.stdout


def test_without_pips_libraries_the_error_gives_the_remedy(machine):
    done = machine.run("lungo/bin/lungo", "device_query", "--gpu=0", PATH="/nowhere")
    assert done.returncode == 1
    assert "activate a Python environment that has PyTorch" in done.stderr


def test_libraries_in_the_working_directory_are_not_taken(machine):
    command = [machine.pack / "lungo/bin/lungo", "device_query", "--gpu=0"]
    variables = machine.variables | {"PATH": "/usr/bin:/bin"}
    done = subprocess.run(
        command, cwd=machine.nvidia.parent, env=variables, capture_output=True, check=False
    )
    assert b"cannot load the CUDA device" in done.stderr


def test_a_hang_and_a_crash_each_cost_one_stage(machine, tmp_path):
    tool = machine.pack / "lungo/bin/lungo"
    real = tool.rename(tool.with_name("real"))
    tool.write_text(f"""#!/bin/bash
        if [[ $1 == selftest ]]; then echo $$ >{tmp_path}/pid; trap '' TERM; exec sleep 600; fi
        if [[ $1 == new ]]; then kill -SEGV $$; fi
        exec {real} "$@"
        """)
    tool.chmod(0o755)
    try:
        chosen = "--stages=selftest,detector,memory"
        done = machine.run("run", tmp_path / "out", "--tiny", chosen, "--seconds=60")
    finally:
        shutil.move(real, tool)
    assert done.returncode == 1
    assert verdicts(tmp_path / "out") == {
        "selftest": "TIMED OUT",
        "detector": "FAILED",
        "memory": "passed",
    }
    assert "crashed: Segmentation fault" in done.stdout
    hung = Path(f"/proc/{(tmp_path / 'pid').read_text().strip()}/cmdline")
    assert not hung.exists() or not hung.read_bytes()


def test_earlier_results_and_unknown_stages_are_refused(machine, tmp_path):
    (tmp_path / "summary.txt").write_text("mine")
    assert "is there already" in machine.run("run", tmp_path).stderr
    assert (tmp_path / "summary.txt").read_text() == "mine"
    assert "`self` is none of" in machine.run("run", tmp_path / "new", "--stages=self").stderr


def test_every_stage_keeps_its_time_when_all_before_it_hang():
    left = stages.SECONDS
    for number, stage in enumerate(stages.STAGES):
        limit = runner.time_limit(stage, stages.STAGES[number + 1 :], left, 1)
        assert limit >= stage.reserved
        left -= limit
    assert left >= 0


def test_a_run_that_is_stopped_does_not_look_finished(tmp_path):
    def stopping(lab):
        time.sleep(0.5)  # Until the runner waits for it.
        os.kill(os.getppid(), signal.SIGINT)
        time.sleep(60)

    chosen = [stages.Stage("first", lambda lab: None, 1, 1), stages.Stage("second", stopping, 1, 1)]
    with pytest.raises(KeyboardInterrupt):
        runner.run_stages(chosen, None, tmp_path, 60)
    assert verdicts(tmp_path) == {"first": "passed", "second": "NOT FINISHED"}


def test_a_stage_that_dies_keeps_its_findings(tmp_path):
    def dying(lab):
        lab.note("so far")
        os.kill(os.getpid(), 9)
        time.sleep(60)

    outcome = runner.run_stage(stages.Stage("dying", dying, 1, 1), None, tmp_path, 60)
    assert (outcome.verdict, outcome.findings) == ("FAILED", [{"ok": True, "text": "so far"}])


def test_a_step_is_cut_from_the_tracers_record():
    update = (
        "void lungo::detail::run_values<4, lungo::detail::Elementwise<&(void lungo::update_value<"
        "lungo::(anonymous namespace)::Sgd>(long, float&)), lungo::Update> >(long)"
    )
    matching = (
        "void lungo::detail::run_blocks<lungo::detail::Items<&(void lungo::detail::in_block<"
        "&lungo::(anonymous namespace)::match_image, lungo::Matching>(long))> >(long)"
    )
    rows = [("kernel", 100 * step + 80, 100 * step + 90, 7, update) for step in range(8)]
    rows += [("kernel", 500, 530, 7, "sm90_fprop"), ("copy", 520, 550, 8, "copy to the GPU")]
    assert activity.short_name(matching) == "lungo match_image"
    record = "".join("\t".join(map(str, row)) + "\n" for row in rows)
    step = activity.one_step(activity.read_activities(record))
    assert [each.name for each in step] == [
        "sm90_fprop",
        "copy to the GPU",
        "lungo update_value<Sgd>",
    ]
    assert activity.busy_ns(step) == 60
    assert [event["ts"] for event in activity.trace_events(step, "net", 1)[1:]] == [0, 0.02, 0.08]
