import pytest

from cj_plugin.analysis.formatting import choose_mark_decimals
from cj_plugin.events.incoming import Grade


@pytest.mark.parametrize(
    ("mark", "expected_decimals"),
    [(5.44, 1), (5.46, 2), (5.497, 3), (5.5, 1), (7.26, 1), (7.251, 1)],
)
def test_displayed_mark_is_not_rounded_across_a_grade_boundary(mark, expected_decimals):
    bands = [Grade(name="pass", min_mark=5.5), Grade(name="good", min_mark=7.25)]
    assert choose_mark_decimals(mark, bands) == expected_decimals
