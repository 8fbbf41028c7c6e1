import re
from pathlib import Path

import pytest

from cj_adapters.kafka.settings import KafkaSettings
from cj_adapters.service.settings import HttpSettings, ServiceSettings, WorkerSettings
from cj_plugin.errors import UserError
from cj_plugin.runtime.settings import load_settings


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"SECURITY_PROTOCAL": "SSL"}, "CJ_KAFKA__SECURITY_PROTOCAL is not a setting"),
        ({"SASL_PASSWORD": "hunter2"}, "SASL_PASSWORD_FILE"),
        ({"SASL_USERNAME": "cj"}, "SASL_USERNAME would be ignored"),
        ({"SSL_CA_FILE": __file__}, "SSL_CA_FILE would be ignored"),
        ({"SECURITY_PROTOCOL": "SASL_SSL"}, "needs CJ_KAFKA__SASL_USERNAME"),
        ({"SECURITY_PROTOCOL": "SSL", "SSL_CA_FILE": "hunter2"}, "SSL_CA_FILE: Path does not"),
        ({"BOOTSTRAP_SERVERS": "PLAINTEXT://kafka:9092"}, "CJ_KAFKA__BOOTSTRAP_SERVERS"),
        ({"TOPICS__STATE": "cj.events"}, "must be distinct"),
        ({"TOPICS__STAET": "state"}, "CJ_KAFKA__TOPICS__STAET"),
        ({"TOPICS__STATE": "no spaces"}, "CJ_KAFKA__TOPICS__STATE"),
    ],
)
def test_an_invalid_or_ineffective_setting_is_rejected(monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(f"CJ_KAFKA__{name}", value)
    with pytest.raises(UserError, match=message) as exception_info:
        load_settings(KafkaSettings)
    assert "hunter2" not in str(exception_info.value)


@pytest.mark.parametrize("section", [KafkaSettings, HttpSettings, ServiceSettings, WorkerSettings])
def test_every_setting_is_documented(section):
    docs = Path(__file__).parents[2] / "docs"
    text = (docs / "operations.md").read_text() + (docs / "security.md").read_text()
    prefix = section.model_config["env_prefix"]
    for name in section.model_fields:
        assert re.search(rf"`({prefix})?{name}(`|__)".upper(), text), name
