import re
import stat
import subprocess
from pathlib import Path

import pytest

from cj_adapters.http.settings import ApiSettings
from cj_plugin.testing import Events
from tests import manifests
from tests.conftest import skip_or_fail
from tests.support.deployment import wait_until
from tests.support.http_deployment import HttpDeployment, WebhookReceiver

ROOT = Path(__file__).parents[2]


def test_the_documented_curl_lines_take_an_assignment_with_texts_to_a_stop(tmp_path):
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/http.md").read_text()))
    (tmp_path / ".local").mkdir()
    with HttpDeployment(tmp_path / ".local") as api:
        api.start_service()
        script = script.replace("127.0.0.1:8080", f"127.0.0.1:{api.port}")
        command = ["bash", "-e", "-o", "pipefail", "-c", script]
        output = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=900)
        api.wait_for_estimate("essay-1", predictions={"predicted": 6})

    assert '"stop":true' in output
    assert '{"submission_id":"s1","rank":1,' in output
    assert "Should school start later?" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("environment", "token", "expected"),
    [
        ({"CJ_API__TOKEN_FILE": ""}, "", "openssl rand -hex 32"),
        ({"CJ_API__TOKEN_FILE": "missing"}, "", "cannot be read"),
        ({}, "\n", "must hold one line"),
        ({"CJ_API__HOST": "0.0.0.0"}, "short", "needs at least 16"),
        ({"CJ_API__WEBHOOK_URL": "http://127.0.0.1:1"}, "token", "WEBHOOK_SECRET_FILE must name"),
    ],
)
def test_it_does_not_start_without_its_secrets(cj, monkeypatch, environment, token, expected):
    Path("token").write_text(token)
    # If a check were missing, the database's missing directory would still prevent the start.
    defaults = {"CJ_API__TOKEN_FILE": "token", "CJ_API__DATABASE": "missing/cj.sqlite3"}
    for name, value in (defaults | environment).items():
        monkeypatch.setenv(name, value)
    result = cj("serve-http")
    assert (result.code, expected in result.err) == (2, True), result.err


def test_a_second_process_on_the_same_file_is_refused(api):
    assert "is using" in api.run_expecting_error("serve-http", CJ_API__PORT="0")
    assert stat.S_IMODE(api.database.stat().st_mode) == 0o600


def test_a_backup_of_a_running_service_restores_its_state(api, stopped_api, cj, monkeypatch):
    events = Events("backed up")
    inputs = [events.created("ab"), events.judgment("a", "b")]
    api.send_events(*inputs)
    api.wait_for_estimate("backed up", judgments=1)
    monkeypatch.setenv("CJ_API__DATABASE", str(api.database))
    assert cj("backup", stopped_api.database).code == 0
    assert "exists" in cj("backup", stopped_api.database).err

    stopped_api.start_service()
    assert stopped_api.client.get("/assignments/backed up/estimate").json()["judgments"] == 1
    assert stopped_api.post_event(inputs[1]).json() == {"outcome": "repeated"}


def test_the_webhook_retries_in_order_and_resumes_after_a_restart(stopped_api):
    statuses = [500, 302, 204, 429]

    def get_status():
        return statuses.pop(0) if len(statuses) > 1 else statuses[0]

    with WebhookReceiver(stopped_api.directory, get_status) as receiver:
        api = stopped_api.start_service(**receiver.environment)
        api.send_events(*({"id": str(index)} for index in range(3)))
        wait_until(lambda: api.service.get_metric("cj_webhook_failures_total") > 2)
        assert api.service.get_metric("cj_webhook_lag_events") == 2
        api.service.terminate()
        assert api.service.wait(30) == 0

        statuses[0] = 200
        api.start_service(**receiver.environment)
        wait_until(lambda: len(receiver.deliveries) >= 3)
    assert [event for _, event in receiver.deliveries] == api.rejected.poll_events()


def test_the_overlay_keeps_the_database_on_a_volume_and_has_valid_settings(monkeypatch):
    if reason := manifests.describe_missing_tools():
        skip_or_fail(reason)
    objects = {o["kind"]: o for o in manifests.render_overlay(manifests.DEPLOY / "overlays/http")}
    for name, value in objects["ConfigMap"]["data"].items():
        monkeypatch.setenv(name, value)
    settings, workload = ApiSettings(), objects["StatefulSet"]["spec"]

    (container,) = workload["template"]["spec"]["containers"]
    volumes = {Path(mount["mountPath"]): mount["name"] for mount in container["volumeMounts"]}
    claims = [claim["metadata"]["name"] for claim in workload["volumeClaimTemplates"]]
    assert volumes[settings.database.parent] in claims
    assert volumes[settings.token_file.parent] == "secrets"
    assert settings.port == objects["Service"]["spec"]["ports"][0]["port"]
