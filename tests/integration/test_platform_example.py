import os
import subprocess
import sys
from pathlib import Path

from scipy.stats import spearmanr

EXAMPLE = Path(__file__).parents[2] / "docs" / "platform_example.py"


def test_the_documented_example_judges_until_a_stop_is_recommended(deployment):
    deployment.start_process("serve")
    environment = os.environ | deployment.environment
    output = subprocess.check_output(
        [sys.executable, EXAMPLE], env=environment, timeout=180, text=True
    )

    order = [int(name) for name in output.split("Final order:")[1].replace("essay-", "").split()]
    assert sorted(order) == list(range(12))
    assert spearmanr(order, range(12)).statistic < -0.5
    assert deployment.estimates.get_events("cj.stopping-recommended")[0]["recommendation"]["stop"]
    assert deployment.rejected.get_events() == []
