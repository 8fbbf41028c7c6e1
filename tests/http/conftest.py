import pytest

from tests.support.http_deployment import HttpDeployment

PLUGINS = "tests.support.fault_injection", "tests.http.crashing_scorer"
ENVIRONMENT = {
    "INJECT_ENGINE_FAULTS": "1",
    "CJ_WORKER__RETRY_DELAY": "0.05",
    "CJ_WORKER__ATTEMPTS": "2",
}


@pytest.fixture(scope="package")
def api(tmp_path_factory):
    """A running service that the tests share. Each uses assignment ids of its own."""
    with HttpDeployment(tmp_path_factory.mktemp("api"), *PLUGINS, **ENVIRONMENT) as deployment:
        yield deployment.start_service()


@pytest.fixture
def stopped_api(tmp_path):
    with HttpDeployment(tmp_path, *PLUGINS, **ENVIRONMENT) as deployment:
        yield deployment
