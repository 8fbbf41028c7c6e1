import pytest
import torch

from cj_plugin.errors import UserError
from cj_plugin.scoring.backend import devices


@pytest.fixture
def old_gpu(monkeypatch):
    """torch's description of a V100, under a build for Turing and later."""
    for name, value in {
        "is_available": True,
        "device_count": 1,
        "get_arch_list": ["sm_75", "sm_90a", "sm_100", "compute_120"],
        "get_device_capability": (7, 0),
        "get_device_name": "Tesla V100",
    }.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)


@pytest.mark.usefixtures("old_gpu")
def test_a_gpu_that_is_too_old_is_named_with_the_required_capability(monkeypatch):
    message = r"Tesla V100 has compute capability 7\.0, and torch .* needs 7\.5"
    with pytest.raises(UserError, match=message):
        devices.resolve_device("cuda")
    with pytest.warns(UserWarning, match=message):
        assert devices.resolve_device("auto").type == "cpu"

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 5))
    assert devices.resolve_device("auto").type == "cuda"
