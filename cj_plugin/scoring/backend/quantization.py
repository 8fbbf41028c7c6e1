"""Linear layers in 8-bit integers, which is most of the speed on a CPU.

torch's own dynamic quantisation takes one scale for a whole batch, so one essay would change
another's prediction. Here every token has its own scale. The few very large channels of a
transformer are first moved partly into the weights, as in SmoothQuant (Xiao et al., 2023).
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from cj_plugin.scoring.backend.batching import map_in_parallel

_ZERO_POINT = 128
_WEIGHT_LIMIT = 63
"""AVX2 sums two products in 16 bits, which weights of more than 7 bits could overflow."""


def is_supported() -> bool:
    """Return whether this CPU has fast int8 kernels."""
    has_onednn: bool = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    return has_onednn and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


class Int8Linear(nn.Module):
    """Replaces `linear`. `peaks` holds each input channel's typical maximum magnitude."""

    def __init__(self, linear: nn.Linear, peaks: Tensor) -> None:
        super().__init__()
        weight = linear.weight.detach()
        smoothing = (peaks.clamp_min(1e-3) / _compute_peaks(weight, 0).clamp_min(1e-4)).sqrt()
        weight = weight * smoothing
        self._input_scales = 1 / smoothing
        self._weight_scales = _compute_peaks(weight, 1).clamp_min(1e-8) / _WEIGHT_LIMIT
        integers = _convert_to_bytes(weight.div_(self._weight_scales[:, None]).round_(), torch.int8)
        self._weight = torch.ops.onednn.qlinear_prepack(integers, None)
        self._weight_zeros = torch.zeros(len(weight), dtype=torch.long)
        self._bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the float layer's output for `inputs`, to about two significant digits."""
        inputs = inputs * self._input_scales
        scales = _compute_peaks(inputs, -1).clamp_min_(1e-8).div_(127)[..., None]
        integers = _convert_to_bytes(inputs.div_(scales).add_(_ZERO_POINT + 0.5), torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, _ZERO_POINT, self._weight, self._weight_scales, self._weight_zeros,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return torch.addcmul(self._bias, product, scales, out=product)


@torch.no_grad()
def quantize_network(network: nn.Module, run_sample: Callable[[], object]) -> None:
    """Replace, in place, every linear layer that `run_sample` sends data through."""
    peaks: dict[nn.Module, Tensor] = {}

    def record_peaks(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peaks[layer] = _compute_peaks(inputs[0].flatten(0, -2), 0)

    layers = {
        name: module for name, module in network.named_modules() if isinstance(module, nn.Linear)
    }
    hooks = [layer.register_forward_pre_hook(record_peaks) for layer in layers.values()]
    run_sample()
    for hook in hooks:
        hook.remove()
    names = [name for name, layer in layers.items() if layer in peaks]
    int8_layers = map_in_parallel(lambda name: Int8Linear(layers[name], peaks[layers[name]]), names)
    for name, int8_layer in zip(names, int8_layers, strict=True):
        network.set_submodule(name, int8_layer)


def _compute_peaks(values: Tensor, dim: int) -> Tensor:
    """Return the maximum magnitude of `values` along `dim`, without the copy that `abs` makes."""
    return torch.maximum(values.amax(dim), -values.amin(dim))


def _convert_to_bytes(values: Tensor, dtype: torch.dtype) -> Tensor:
    """Truncate `values` to the 8-bit `dtype`. torch's direct conversion takes twice as long."""
    return values.to(torch.int16).to(dtype)
