import pytest
from structlog.testing import capture_logs

from cj_plugin.scoring.language_model import plugin


@pytest.fixture
def configure_language_model(monkeypatch):
    """Return a function that sets `CJ_LANGUAGE_MODEL__` variables, and discards the old client."""

    def set_variables(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"CJ_LANGUAGE_MODEL__{name.upper()}", str(value))
        plugin._create_client.cache_clear()

    yield set_variables
    plugin._create_client.cache_clear()


@pytest.fixture
def logs():
    with capture_logs() as entries:
        yield entries
