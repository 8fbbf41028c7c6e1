import pytest

from tests.broker import Broker, describe_missing_tools
from tests.broker.secure import open_secure_deployment
from tests.conftest import skip_or_fail
from tests.support.deployment import Deployment


@pytest.fixture(scope="session", autouse=True)
def _require_broker_tools():
    if reason := describe_missing_tools():
        skip_or_fail(reason)


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker")) as started_broker:
        yield started_broker


@pytest.fixture(scope="package")
def secure_deployment(tmp_path_factory):
    with open_secure_deployment(tmp_path_factory.mktemp("secured")) as deployment:
        yield deployment


@pytest.fixture
def deployment_without_topics(broker, tmp_path):
    with Deployment(broker, tmp_path) as deployment:
        yield deployment


@pytest.fixture
def deployment(deployment_without_topics):
    return deployment_without_topics.create_topics()


@pytest.fixture
def faulty_deployment(deployment):
    """A deployment with the fault injection plugin installed."""
    deployment.install_plugin("tests.support.fault_injection")
    deployment.environment["FAULT_DIRECTORY"] = str(deployment.directory)
    return deployment
