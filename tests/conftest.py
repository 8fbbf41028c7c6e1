import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.cli"]

SHARED = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def skip_or_fail(reason):
    """Skip the test with `reason`, or fail it in CI, where every test must run."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        skip_or_fail("the public data sets are not in ../shared/data")
    return SHARED
