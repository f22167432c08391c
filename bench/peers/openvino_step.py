"""OpenVINO's turn, set up for latency, on one batch that is made once and never copied."""

from pathlib import Path

import numpy as np
import openvino
from timing import median_ms, read_job, report


def main() -> None:
    job = read_job()
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": job["threads"]}
    # Left to itself it takes bf16 where it can, which it may for what int8 leaves in floats.
    if job["precision"] != "int8":
        settings["INFERENCE_PRECISION_HINT"] = "bf16" if job["precision"] == "bf16" else "f32"
    request = openvino.Core().compile_model(job["path"], "CPU", settings).create_infer_request()
    shape = (job["batch"], job["channels"], job["height"], job["width"])
    images = np.random.default_rng(0).random(shape, np.float32)

    def step() -> None:
        request.infer([images], share_inputs=True, share_outputs=True)

    median_ms(step, 3)
    report(median_ms(step, job["steps"]), int(Path(job["path"]).with_name("learnable").read_text()))


if __name__ == "__main__":
    main()
