"""Writes a net of nets.py for onnxruntime_step.py, with its weight count beside it."""

import warnings
from pathlib import Path

import torch
from nets import NETS, count_learnable
from timing import read_job


def main() -> None:
    job = read_job()
    net = NETS[job["model"]]().eval()
    images = torch.zeros(job["batch"], job["channels"], job["height"], job["width"])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(net, (images,), job["path"], input_names=["data"], dynamo=False)
    Path(job["path"]).with_suffix(".count").write_text(str(count_learnable(net)))


if __name__ == "__main__":
    main()
