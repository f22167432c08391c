"""`train` gives a `Model`, which predicts, tests and exports.

The rest has pycaffe's shape, so that `import lungo as caffe` runs existing scripts.
"""

import os

from . import _core, io, proto
from ._core import Error, solver_count, solver_rank
from ._core import layer_types as layer_type_list
from ._core import version as __version__
from ._modes import TEST, TRAIN, set_device, set_mode_cpu, set_mode_gpu, set_random_seed
from .blob import Blob
from .layer import Layer
from .model import Epoch, Model, train
from .net import Net
from .net_spec import NetSpec, layers, params, to_proto
from .predictor import Prediction, Predictor
from .solver import (
    AdaDeltaSolver,
    AdaGradSolver,
    AdamSolver,
    NesterovSolver,
    RMSPropSolver,
    SGDSolver,
    Solver,
    get_solver,
)

# A forked child would wait for ever for the threads that it has not inherited.
os.register_at_fork(before=_core.release_threads)

__all__ = [
    "TEST",
    "TRAIN",
    "AdaDeltaSolver",
    "AdaGradSolver",
    "AdamSolver",
    "Blob",
    "Epoch",
    "Error",
    "Layer",
    "Model",
    "NesterovSolver",
    "Net",
    "NetSpec",
    "Prediction",
    "Predictor",
    "RMSPropSolver",
    "SGDSolver",
    "Solver",
    "__version__",
    "get_solver",
    "io",
    "layer_type_list",
    "layers",
    "params",
    "proto",
    "set_device",
    "set_mode_cpu",
    "set_mode_gpu",
    "set_random_seed",
    "solver_count",
    "solver_rank",
    "to_proto",
    "train",
]
