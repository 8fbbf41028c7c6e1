import re
import shutil
import sys
from pathlib import Path

import yaml
from huggingface_hub.constants import HF_HUB_CACHE

from cj_plugin.btl.hmc.compilation import get_cache_directory
from tests import manifests
from tests.broker import find_free_port
from tests.conftest import skip_or_fail
from tests.support.deployment import ManagedProcess, wait_until
from tests.support.simulated_assignment import SimulatedAssignment


def start_pod(deployment, objects, workload):
    """Run the container command of `workload`, replacing only its addresses and paths."""
    pod = next(o for o in objects if o["metadata"]["name"] == workload and "template" in o["spec"])
    (container,) = pod["spec"]["template"]["spec"]["containers"]
    program, command = container["command"]
    root = deployment.directory / f"pod-{workload}"
    mounts = [mount["mountPath"] for mount in container["volumeMounts"]]
    for mount in mounts:
        Path(f"{root}{mount}").mkdir(parents=True)
    shutil.copy(deployment.directory / command, root / "secrets" / "password")
    shutil.copy(deployment.directory / "broker.crt", root / "secrets" / "ca.crt")

    (source,) = container["envFrom"]
    config = next(o for o in objects if o["metadata"]["name"] == source["configMapRef"]["name"])
    settings = dict(config["data"])
    for variable in container["env"]:
        secret = "secretKeyRef" in variable.get("valueFrom", {})
        settings[variable["name"]] = variable.get("value", command if secret else "2")
    for port in container.get("ports", ()):
        assert str(port["containerPort"]) == settings["CJ_HTTP__PORT"]
    settings = {k: f"{root}{v}" if v.startswith(tuple(mounts)) else v for k, v in settings.items()}
    settings |= {
        "CJ_KAFKA__BOOTSTRAP_SERVERS": deployment.environment["CJ_KAFKA__BOOTSTRAP_SERVERS"],
        "CJ_HTTP__HOST": "127.0.0.1",
        "CJ_HTTP__PORT": str(find_free_port()),
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "CJ_CACHE_DIR": str(get_cache_directory()),
    }
    executable = Path(sys.executable).with_name(program)
    deployment.processes.append(ManagedProcess([executable, command], settings, root / "log"))
    paths = [probe["httpGet"]["path"] for name, probe in container.items() if "Probe" in name]
    return deployment.processes[-1], paths


def test_the_manifest_commands_start_and_serve_their_probes_and_metrics(secure_deployment):
    if reason := manifests.describe_missing_tools():
        skip_or_fail(reason)
    objects = manifests.render_overlay(manifests.DEPLOY / "overlays" / "cpu")
    job, _ = start_pod(secure_deployment, objects, "create-topics")
    assert job.wait(60) == 0, job.log

    pods = [start_pod(secure_deployment, objects, workload) for workload in ("service", "worker")]
    for process, probes in pods:
        process.wait_until_ready()
        assert [process.get_response(path)[0] for path in probes] == [200, 200, 200]
    secure_deployment.estimates = secure_deployment.create_reader("estimates")
    secure_deployment.send_events(
        SimulatedAssignment("pods", 2).create_opening_event(
            ["Een eerste opstel.", "Nog een opstel."]
        )
    )
    secure_deployment.wait_for_estimate("pods", predictions={"predicted": 2})

    alerts = (manifests.DEPLOY / "alerts.yaml").read_text()
    exposed = wait_until(lambda: pods[0][0].get_response("/metrics")[1])
    assert set(re.findall(r"cj_\w+", alerts)) <= set(re.findall(r"cj_\w+", exposed))
    runbook = (manifests.DEPLOY.parent / "docs" / "runbook.md").read_text()
    assert all(rule["alert"] in runbook for rule in yaml.safe_load(alerts)["groups"][0]["rules"])
    for process, _ in pods:
        process.terminate()
        assert process.wait(30) == 0, process.log
