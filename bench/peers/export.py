"""Writes a net of nets.py for the runtimes, with its weight count beside it.

The file's name says which form: net.onnx, or in int8 by the runtime's own tool, int8.onnx for ONNX
Runtime and int8.xml for OpenVINO.
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from nets import NETS, count_learnable
from timing import read_job


def write_float32(job: dict[str, Any], images: np.ndarray, path: Path) -> None:
    net = NETS[job["model"]]()
    path.parent.mkdir(exist_ok=True)
    path.with_name("learnable").write_text(str(count_learnable(net)))
    # With real statistics. Otherwise the values fade, and a quantiser leaves their layers alone.
    for module in net.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    with torch.no_grad():
        net.train()(torch.rand(2, *images.shape[1:]))
    torch.onnx.export(net.eval(), (torch.tensor(images),), path, input_names=["data"], dynamo=False)


def quantize_for_onnxruntime(source: Path, images: np.ndarray, path: Path) -> None:
    from onnxruntime import quantization

    class Images(quantization.CalibrationDataReader):
        batches = iter([{"data": images}])

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.batches, None)

    quantization.quantize_static(
        source,
        path,
        Images(),
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def quantize_for_openvino(source: Path, images: np.ndarray, path: Path) -> None:
    import nncf
    import openvino

    model = nncf.quantize(openvino.Core().read_model(source), nncf.Dataset([images]), subset_size=1)
    openvino.save_model(model, path, compress_to_fp16=False)


def main() -> None:
    warnings.simplefilter("ignore")
    job = read_job()
    path = Path(job["path"])
    shape = (job["batch"], job["channels"], job["height"], job["width"])
    images = np.random.default_rng(0).random(shape, np.float32)
    source = path.with_name("net.onnx")
    if not source.exists():
        write_float32(job, images, source)
    if path != source:
        quantize = quantize_for_openvino if path.suffix == ".xml" else quantize_for_onnxruntime
        quantize(source, images, path)


if __name__ == "__main__":
    main()
