"""pycaffe's global settings. A net or a solver takes those that hold when it is made."""

from dataclasses import dataclass

TRAIN = 0
TEST = 1


@dataclass
class _Modes:
    uses_gpu: bool = False
    card: int = 0
    seed: int | None = None


_modes = _Modes()


def set_mode_cpu() -> None:
    _modes.uses_gpu = False


def set_mode_gpu() -> None:
    _modes.uses_gpu = True


def set_device(device_id: int) -> None:
    _modes.card = device_id


def set_random_seed(seed: int) -> None:
    if seed < 0:
        raise ValueError(f"a seed is 0 or more, not {seed}")
    _modes.seed = seed


def gpu() -> int | None:
    return _modes.card if _modes.uses_gpu else None


def next_seed() -> int | None:
    """Two nets that are made in a row do not start alike."""
    seed = _modes.seed
    if seed is not None:
        _modes.seed = seed + 1
    return seed
