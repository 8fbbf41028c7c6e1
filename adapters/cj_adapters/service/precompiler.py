"""Background compilation of samplers before an update needs them."""

import gc
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from cj_plugin.btl.hmc.precompilation import get_next_bucket, precompile_bucket, precompile_layout
from cj_plugin.btl.hmc.tiles import SMALL_BUCKETS
from cj_plugin.btl.layout import ParameterLayout
from cj_plugin.policies.working_estimate import WorkingEstimate


class Precompiler:
    """Compiles each sampler once. After a failure, the update that needs it retries and reports."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "compile")
        self._has_started = False
        self._requested_samplers: set[tuple[int, ParameterLayout]] = set()
        self._submitted_samplers: set[tuple[int, ParameterLayout]] = set()

    def request_next_buckets(self, estimates: Iterable[WorkingEstimate]) -> None:
        """Request the samplers that `estimates` will need if they outgrow a nearly full bucket."""
        for estimate in estimates:
            if bucket_size := get_next_bucket(estimate.submission_count):
                for fit in estimate, *(criterion.estimate for criterion in estimate.criteria):
                    self._requested_samplers.add((bucket_size, fit.posterior.prior.layout))

    def start_compilation(self) -> None:
        """Submit the default samplers of `SMALL_BUCKETS` and the requested ones, once each."""
        if not self._has_started:
            self._has_started = True
            for bucket_size in SMALL_BUCKETS:
                self._executor.submit(precompile_bucket, bucket_size)
            self._executor.submit(_freeze_heap)
        for bucket_size, layout in self._requested_samplers - self._submitted_samplers:
            self._executor.submit(precompile_layout, bucket_size, layout)
        self._submitted_samplers |= self._requested_samplers


def _freeze_heap() -> None:
    gc.collect()
    gc.freeze()  # otherwise each full collection blocks all threads to traverse JAX's modules
