import numpy as np
import pytest

from cj_plugin.btl.hmc.precompilation import precompile_layout
from cj_plugin.btl.hmc.sampler import Sampler
from cj_plugin.btl.priors import build_cold_prior, build_fixed_prior, build_learned_prior

SUBMISSION_COUNT, BUCKET_SIZE = 63, 160
VALUES = np.random.default_rng(0).standard_normal((SUBMISSION_COUNT, 20))


@pytest.mark.parametrize("group_count", [1, 3, 20])
@pytest.mark.parametrize(
    "prior",
    [
        build_cold_prior(SUBMISSION_COUNT),
        build_fixed_prior(VALUES[:, 0]),
        build_learned_prior(VALUES[:, :2]),
        build_learned_prior(VALUES[:, :5], VALUES[:, 5:]),
    ],
)
def test_the_next_bucket_is_compiled_with_the_assignments_own_layouts(
    prior, group_count, monkeypatch
):
    compiled = []
    monkeypatch.setattr(Sampler, "compile_kernel", lambda _, *arguments: compiled.append(arguments))
    labels = np.arange(SUBMISSION_COUNT) % group_count
    priors = prior, build_cold_prior(SUBMISSION_COUNT, prior.learned)
    expected = [item.add_groups(labels).layout for item in priors]

    precompile_layout(BUCKET_SIZE, expected[0])

    assert [item.layout for item, _ in compiled] == expected
    assert {comparisons.submission_count for _, comparisons in compiled} == {BUCKET_SIZE}
