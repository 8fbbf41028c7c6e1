import gc
import weakref

import pytest

from cj_plugin.study.simulated_assignment import SimulatedAssignment
from tests.support.synthetic_data import generate_assignment


@pytest.fixture
def disabled_collector():
    gc.disable()
    yield
    gc.enable()


def test_old_draws_are_freed_without_the_cyclic_collector(disabled_collector):
    """Each update has its own draws, and the services and `replay` seldom collect garbage."""
    _, predictions, judgments = generate_assignment(30, 200)
    assignment, references = SimulatedAssignment(30, predictions), []
    assignment.record_judgments(judgments[:180])
    for row in range(180, 200):
        assignment.record_judgments(judgments[row : row + 1])
        assignment.update_estimate(scores=row % 2 == 0)
        assignment.request_pairs([(row, 1)])
        references.append(weakref.ref(assignment.estimate.posterior))
    assert [reference() for reference in references[1:-2]] == [None] * 17
