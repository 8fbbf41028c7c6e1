import pytest

from cj_plugin.analysis.report.charts import Axis


@pytest.mark.parametrize(
    ("axis", "expected_labels"),
    [
        (Axis("", 0, 1), ["0", "0.2", "0.4", "0.6", "0.8", "1"]),
        (Axis("", -0.35, 0.22), ["−0.3", "−0.2", "−0.1", "0", "0.1", "0.2"]),
        (Axis("", 0.5, 1.5, is_integer=True), ["1"]),
        (Axis("", 3.5, 0.5, is_integer=True), ["1", "2", "3"]),
        (Axis("", 0, 1.02, is_integer=True), ["0", "1"]),
        (Axis("", 0.5, 2000.5, is_integer=True), ["500", "1,000", "1,500", "2,000"]),
    ],
)
def test_ticks_are_round_values_within_the_axis(axis, expected_labels):
    assert [label for _, label in axis.ticks] == expected_labels
