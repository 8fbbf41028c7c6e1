import pytest
import torch

from cj_plugin.scoring.backend import quantization


@pytest.mark.skipif(not quantization.is_supported(), reason="this CPU has no int8 kernels")
@torch.no_grad()
def test_an_int8_layer_approximates_float_independently_of_other_rows():
    torch.manual_seed(0)
    linear, inputs = torch.nn.Linear(256, 64), torch.randn(9, 256)
    inputs[:, 7] += 60
    inputs[8] *= 1000
    layer = quantization.Int8Linear(linear, inputs[:8].abs().amax(0))
    exact = linear(inputs[:8])
    assert (layer(inputs[:8]) - exact).norm() < 0.02 * exact.norm()
    assert torch.equal(layer(inputs)[:8], layer(inputs[:8]))
