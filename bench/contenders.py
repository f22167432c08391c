"""One turn of Lungo or of a peer, in a process of its own."""

import importlib.util
import json
import math
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from cases import FROZEN_VARIANCE, SGD, Case
from crowd import crowd_boxes, crowd_lmdb
from processes import ROOT, run_for_json

SOLVER_SETTINGS = (
    f"--set=type=SGD,base_lr={SGD['lr']},momentum={SGD['momentum']},"
    f"weight_decay={SGD['weight_decay']},lr_policy=fixed,warmup_iter=0,"
    "average_decay=0,clip_gradients=-1"
)
# They decode or score what the net has computed, which an exported net leaves to its caller.
AFTER_THE_NET = r"Accuracy|SoftmaxWithLoss|PriorBox|\w+Output|\w+Evaluate"
LAYER_OF_TYPE = r"(?ms)^layer \{\n(?:(?!^\}).)*?^  type: \"(?:%s)\"\n.*?^\}\n"
CAFFE_HAS_THE_LAYERS = ("lenet", "resnet50", "mobilenet_v1")


@dataclass(frozen=True)
class Turn:
    """What one process measured. Inference has no loss, and only Mask R-CNN has positives."""

    step_ms: float
    peak_bytes: int
    learnable: int
    loss: float | None
    positives: int | None


@dataclass(frozen=True)
class Conditions:
    """What a comparison runs on, and in which precision."""

    lungo: Path
    threads: int
    gpu: int | None = None
    precision: str = "float32"  # Or bf16, or for inference int8.
    compiled: bool = False  # PyTorch's net goes through torch.compile.
    caffe: Path | None = None
    has_runtimes: bool = False  # ONNX Runtime and OpenVINO take part, if they are installed.


def is_installed(*modules: str) -> bool:
    return all(importlib.util.find_spec(module) for module in modules)


class Contenders:
    """Keeps the files that they need in `folder`."""

    def __init__(self, options: Conditions, folder: Path) -> None:
        self.options = options
        self.tool = str(options.lungo.resolve())
        self.folder = folder

    def of(self, case: Case) -> dict[str, Callable[[Case], Turn]]:
        """Lungo, and the peers that are installed and can run the case."""
        found: dict[str, Callable[[Case], Turn]] = {"Lungo": self.lungo}
        precision, on_cpu = self.options.precision, self.options.gpu is None
        if case.model == "yolo11" and not is_installed("ultralytics"):
            return found
        if case.trains:
            found["Ultralytics" if case.model == "yolo11" else "PyTorch"] = self.pytorch
            caffe_can = on_cpu and precision == "float32" and case.model in CAFFE_HAS_THE_LAYERS
            if caffe_can and self.options.caffe:
                found["Caffe"] = self.caffe
        elif on_cpu and self.options.has_runtimes:
            if precision != "bf16" and is_installed("onnx", "onnxruntime"):
                found["ONNX Runtime"] = self.onnxruntime
            if is_installed("onnx", "openvino") and (precision != "int8" or is_installed("nncf")):
                found["OpenVINO"] = self.openvino
        return found

    def has_bf16(self) -> bool:
        flags = ["--model=bench/peak.prototxt", "--phase=TEST", "--precision=bf16"]
        timed, _ = run_for_json([self.tool, "time", *flags, *self.device_flags()])
        return bool(timed["precision"] == "bf16")

    def peak_gflops(self) -> float:
        """How fast the machine multiplies just now."""
        flags = ["--model=bench/peak.prototxt", "--phase=TEST", "--iterations=100"]
        timed, _ = run_for_json([self.tool, "time", *flags, *self.device_flags()])
        return float(timed["layers"][-1]["gflops"])

    def device_flags(self) -> list[str]:
        gpu = "none" if self.options.gpu is None else self.options.gpu
        return [f"--threads={self.options.threads}", f"--gpu={gpu}", "--json", "--minloglevel=2"]

    def data_settings(self, case: Case) -> str:
        source = "synthetic=true"
        if case.model.startswith("mask_rcnn"):
            data = crowd_lmdb(self.tool, self.folder, case.width, case.height)
            source = f"train_data={data},test_data={data},max_size={case.width}"
            source += f",pretrained=true,norm_eps={FROZEN_VARIANCE}"
        return f"--set={source},batch={case.batch},size={case.height}"

    def plain_net(self, case: Case) -> str:
        net = f"models/{case.model}/net.prototxt"
        command = [self.tool, "expand", self.data_settings(case), net]
        return subprocess.check_output(command, cwd=ROOT, text=True)

    def expanded(self, file: Path) -> str:
        return subprocess.check_output([self.tool, "expand", file], text=True)

    def inference_net(self, case: Case) -> Path:
        text = re.sub(LAYER_OF_TYPE % AFTER_THE_NET, "", self.plain_net(case))
        text = re.sub(r'(?ms)^layer \{\n  name: "mbox_priorbox"\n.*?^\}\n', "", text)
        text = re.sub(r"(?ms)^  batch_norm_param \{.*?\}\n", "", text)
        frozen = f'type: "BatchNorm" batch_norm_param {{ eps: {FROZEN_VARIANCE} }}'
        path = self.folder / "inference.prototxt"
        path.write_text(text.replace('type: "BatchNorm"', frozen))
        return path

    def quantized(self, case: Case) -> Path:
        """From the first weights, calibrated on the net's noise."""
        path = self.folder / f"{case.model}_int8.caffemodel"
        if not path.exists():
            prefix = self.folder / f"{case.model}_first"
            solver = self.folder / "untrained.prototxt"
            solver.write_text(
                f'train_net: "models/{case.model}/net.prototxt" base_lr: 0 lr_policy: "fixed" '
                f'max_iter: 0 snapshot_prefix: "{prefix}"'
            )
            quiet = ["--json", "--minloglevel=2"]
            train = ["train", f"--solver={solver}", self.data_settings(case), "--gpu=none"]
            run_for_json([self.tool, *train, *quiet])
            net = [f"--model={self.inference_net(case)}", f"--weights={prefix}_iter_0.caffemodel"]
            run_for_json([self.tool, "quantize", *net, "--samples=8", f"--out={path}", *quiet])
        return path

    def inference_flags(self, case: Case) -> list[str]:
        """As for the peers, the image is there already."""
        is_int8 = self.options.precision == "int8"
        text = self.expanded(self.quantized(case) if is_int8 else self.inference_net(case))
        first = re.search(LAYER_OF_TYPE % "DummyData", text)
        assert first is not None
        image = f"dim: [{case.batch}, {case.channels}, {case.height}, {case.width}]"
        given = f'layer {{ type: "Input" top: "data" input_param {{ shape {{ {image} }} }} }}\n'
        labels = [top for top in re.findall(r'top: "(.*)"', first[0]) if top != "data"]
        kept = [given]
        for layer in re.findall(LAYER_OF_TYPE % r"\w+", text[first.end() :]):
            if set(labels) & set(re.findall(r'bottom: "(.*)"', layer)):
                labels += re.findall(r'top: "(.*)"', layer)
            elif 'type: "DummyData"' not in layer:
                kept.append(layer)
        path = self.folder / "timed.prototxt"
        path.write_text("".join(kept))
        weights = [f"--weights={self.quantized(case)}"] if is_int8 else []
        return [f"--model={path}", "--phase=TEST", *weights]

    def solver_flags(self, case: Case) -> list[str]:
        solver = f"--solver=models/{case.model}/solver.prototxt"
        return [solver, self.data_settings(case), SOLVER_SETTINGS]

    def lungo(self, case: Case) -> Turn:
        if case.trains:
            model = f"--model=models/{case.model}/net.prototxt"
            net = [model, "--phase=TRAIN", self.data_settings(case)]
            flags = self.solver_flags(case)
        else:
            net = [f"--model={self.inference_net(case)}", "--phase=TEST"]
            flags = self.inference_flags(case)
        flags = [*flags, *self.device_flags()]
        if self.options.precision == "bf16":
            flags.append("--precision=bf16")
        checked, _ = run_for_json([self.tool, "check", *net, *self.device_flags()])
        timed, peak = run_for_json([self.tool, "time", *flags, f"--iterations={case.steps}"])
        if self.options.precision == "bf16" and timed["precision"] != "bf16":
            sys.exit("error: Lungo has no bf16 here\nhelp: leave out --bf16")
        loss = (timed["loss"] or math.nan) if case.trains else None
        tops = {name: dims for layer in timed["layers"] for name, dims in layer["tops"].items()}
        positives = tops["mask/rois"][0] if "mask/rois" in tops else None
        return Turn(timed["step_ms"], peak, checked["learnable"], loss, positives)

    def peer(self, python: str, script: str, case: Case, **more: object) -> Turn:
        job = asdict(case) | {"threads": self.options.threads, "sgd": SGD} | more
        timed, peak = run_for_json([python, f"bench/peers/{script}", json.dumps(job)])
        return Turn(timed["step_ms"], peak, timed["learnable"], timed["loss"], timed["positives"])

    def pytorch(self, case: Case) -> Turn:
        device = "cpu" if self.options.gpu is None else f"cuda:{self.options.gpu}"
        crowd = {"boxes": crowd_boxes(case.height), "frozen_variance": FROZEN_VARIANCE}
        bf16 = self.options.precision == "bf16"
        mode = {"device": device, "bf16": bf16, "compiled": self.options.compiled}
        return self.peer(sys.executable, "pytorch_step.py", case, **mode, **crowd)

    def exported(self, case: Case, name: str) -> str:
        """Exporting is a process of its own, so that PyTorch's memory does not count."""
        path = self.folder / case.model / name
        if not path.exists():
            job = json.dumps(asdict(case) | {"path": str(path)})
            command = [sys.executable, "bench/peers/export.py", job]
            subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
        return str(path)

    def onnxruntime(self, case: Case) -> Turn:
        path = self.exported(case, "int8.onnx" if self.options.precision == "int8" else "net.onnx")
        return self.peer(sys.executable, "onnxruntime_step.py", case, path=path)

    def openvino(self, case: Case) -> Turn:
        precision = self.options.precision
        path = self.exported(case, "int8.xml" if precision == "int8" else "net.onnx")
        return self.peer(sys.executable, "openvino_step.py", case, path=path, precision=precision)

    def caffe(self, case: Case) -> Turn:
        """Caffe 1.0 cannot round a pooling down. Without the padding, it gives the same size."""
        text = re.sub(
            r"(?m)^    pad: 1\n((?:    .*\n)*)    round_mode: FLOOR\n", r"\1", self.plain_net(case)
        )
        path = self.folder / "caffe.prototxt"
        path.write_text(re.sub(r"(?m)^    round_mode: \w+\n", "", text))
        return self.peer(str(self.options.caffe), "caffe_step.py", case, path=str(path))
