import numpy as np
import pytest

from cj_plugin.study.curves import Curves, StepMetrics, summarize_bootstrap


def test_crossing_is_interpolated_on_the_mean_curve():
    runs = [
        [StepMetrics(n, n * slope, 0, 0, 0, 0, n >= 6) for n in range(0, 9, 2)]
        for slope in (0.09, 0.11)
    ]
    curves = Curves(np.array(runs, float))
    assert summarize_bootstrap(curves.bootstrap_crossing(0.7)).value == pytest.approx(7)
    assert f"{summarize_bootstrap(curves.bootstrap_crossing(0.95)):.1f}" == "not reached"
    assert summarize_bootstrap(curves.bootstrap_median_stop()).value == 6
