"""ONNX Runtime's turn, with all of its graph optimisations, on one batch that is made once."""

from pathlib import Path

import numpy as np
import onnxruntime
from timing import median_ms, read_job, report


def main() -> None:
    job = read_job()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job["threads"]
    session = onnxruntime.InferenceSession(job["path"], options, ["CPUExecutionProvider"])
    shape = (job["batch"], job["channels"], job["height"], job["width"])
    images = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)

    def step() -> None:
        session.run(None, {"data": images})

    median_ms(step, 3)
    report(median_ms(step, job["steps"]), int(Path(job["path"]).with_name("learnable").read_text()))


if __name__ == "__main__":
    main()
