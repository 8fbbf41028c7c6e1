"""Selection of the device and the precision that a model runs with."""

import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from cj_plugin.errors import UserError
from cj_plugin.scoring.backend import quantization
from cj_plugin.scoring.settings import ScoringSettings

CALIBRATION_TEXT = (
    "Schools ask students to write, and teachers compare the essays. Leerlingen schrijven een "
    "betoog over orgaandonatie; is dat moeilijk? Die Lehrerin liest 25 Texte, aber sie hat "
    "wenig Zeit!"
)
"""Calibrates the int8 layers. The channels with outliers are similar for any text."""


def resolve_device(name: str) -> torch.device:
    """Return the device `name`. `auto` is CUDA if torch can use it, and otherwise the CPU."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    device = torch.device("cuda" if name == "auto" else name)
    if not (problem := _describe_gpu_problem(device)):
        return device
    if name != "auto":
        raise UserError(f"CJ_SCORING__DEVICE is {name}, but {problem}.")
    warnings.warn(f"Scoring runs on the CPU, because {problem}.", stacklevel=1)
    return torch.device("cpu")


def _describe_gpu_problem(device: torch.device) -> str | None:
    """Return why torch cannot run on the CUDA `device`, or None if it can."""
    if not torch.cuda.is_available() or (device.index or 0) >= torch.cuda.device_count():
        return (
            f"torch sees no such GPU. torch {torch.__version__} needs an NVIDIA driver for its "
            "CUDA version, with libcuda.so on the library path"
        )
    # An architecture is named like `sm_75` or `sm_90a`, for compute capability 7.5 or 9.0.
    versions = re.findall(r"(?:sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    minimum = divmod(min(map(int, versions), default=0), 10)
    capability = torch.cuda.get_device_capability(device)
    if capability >= minimum:
        return None
    return (
        f"the {torch.cuda.get_device_name(device)} has compute capability "
        f"{capability[0]}.{capability[1]}, and torch {torch.__version__} needs "
        f"{minimum[0]}.{minimum[1]} or later. Use a newer GPU, a torch build for an older CUDA "
        "version, or CJ_SCORING__DEVICE=cpu"
    )


def select_precision(settings: ScoringSettings) -> str:
    """Return the fastest precision that `settings` allows. float16 needs tensor cores to gain."""
    device = resolve_device(settings.device)
    if settings.precision == "float32":
        return "float32"
    if device.type == "cuda":
        return "float16" if torch.cuda.get_device_capability(device) >= (7, 0) else "float32"
    return "int8" if quantization.is_supported() else "float32"


def apply_precision(
    network: Any, settings: ScoringSettings, run_sample: Callable[[], object]
) -> None:
    """Convert `network` in place to the precision for `settings`. `run_sample` calibrates int8."""
    precision = select_precision(settings)
    if precision == "float16":
        network.half()
        # cuDNN builds an attention plan for each shape, and few batches share a shape.
        torch.backends.cuda.enable_cudnn_sdp(False)
    elif precision == "int8":
        quantization.quantize_network(network, run_sample)


def check_finite(outputs: ArrayLike) -> None:
    """Raise `UserError` if a network's `outputs` hold NaN or infinity, as after an overflow."""
    if not np.isfinite(outputs).all():
        raise UserError(
            "The model's output is not finite. If it overflows in float16, set "
            "CJ_SCORING__PRECISION=float32."
        )
