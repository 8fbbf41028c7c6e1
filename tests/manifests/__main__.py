"""`make check-manifests`: each overlay on a real API server, then the alerts and compose file."""

import json
import secrets
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from tests.broker import create_self_signed_certificate, find_free_port
from tests.manifests import (
    DEPLOY,
    OVERLAYS,
    describe_missing_tools,
    get_program_path,
    render_overlay,
)
from tests.support.deployment import send_get_request, wait_until


@contextmanager
def run_server(directory, name, **options):
    flags = (f"--{option.replace('_', '-')}={value}" for option, value in options.items())
    log = directory / f"{name}.log"
    with log.open("w") as output:
        process = subprocess.Popen([get_program_path(name), *flags], stdout=output, stderr=output)

    def wait_for_server(is_responding):
        wait_until(lambda: process.poll() is not None or is_responding(), description=name)
        if process.poll() is not None:
            sys.exit(f"{name} stopped:\n{log.read_text()[-3000:]}")

    try:
        yield wait_for_server
    finally:
        process.kill()
        process.wait()


@contextmanager
def run_api_server(directory):
    """Yield a function that runs `kubectl` against a loopback API server backed only by etcd."""
    token, port = secrets.token_hex(), find_free_port()
    client_url, peer_url = (f"http://127.0.0.1:{find_free_port()}" for _ in range(2))
    (directory / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    (directory / "kubeconfig").touch()
    create_self_signed_certificate(directory, "api", "-nodes")
    certificate, key = directory / "api.crt", directory / "api.key"

    def run_kubectl(*arguments, **options):
        server = [f"--server=https://127.0.0.1:{port}", f"--certificate-authority={certificate}"]
        isolation_flags = [f"--kubeconfig={directory}/kubeconfig", f"--cache-dir={directory}/cache"]
        command = [
            get_program_path("kubectl"),
            *server,
            *isolation_flags,
            f"--token={token}",
            *arguments,
        ]
        return subprocess.run(command, text=True, **options)

    with ExitStack() as stack:
        stack.enter_context(
            run_server(
                directory,
                "etcd",
                data_dir=directory / "etcd",
                listen_client_urls=client_url,
                advertise_client_urls=client_url,
                listen_peer_urls=peer_url,
            )
        )
        wait_for_server = stack.enter_context(
            run_server(
                directory,
                "kube-apiserver",
                etcd_servers=client_url,
                bind_address="127.0.0.1",
                advertise_address="127.0.0.1",
                secure_port=port,
                tls_cert_file=certificate,
                tls_private_key_file=key,
                token_auth_file=directory / "tokens.csv",
                authorization_mode="RBAC",
                service_account_issuer=f"https://127.0.0.1:{port}",
                service_account_key_file=key,
                service_account_signing_key_file=key,
                service_cluster_ip_range="10.0.0.0/24",
                endpoint_reconciler_type="none",
            )
        )
        wait_for_server(
            lambda: run_kubectl("get", "--raw=/readyz", capture_output=True).returncode == 0
        )
        yield run_kubectl


def check_overlays(directory):
    dry_run = ["apply", "--dry-run=server", "--warnings-as-errors"]
    with run_api_server(directory) as run_kubectl:
        run_kubectl("version", check=True)
        # A dry run creates no namespace, and the namespace's labels turn Pod Security on.
        run_kubectl("apply", "--filename", DEPLOY / "base" / "namespace.yaml", check=True)
        for overlay in OVERLAYS:
            run_kubectl(*dry_run, "--kustomize", overlay, check=True)
        unsafe = next(item for item in render_overlay(OVERLAYS[0]) if item["kind"] == "Deployment")
        del unsafe["spec"]["template"]["spec"]["securityContext"]
        control = run_kubectl(
            *dry_run, "--filename=-", input=json.dumps(unsafe), capture_output=True
        )
        if control.returncode == 0 or "PodSecurity" not in control.stderr:
            sys.exit("The server let a pod run as root, so the dry runs prove nothing.")


def check_alerts(directory):
    config, port = directory / "prometheus.yaml", find_free_port()
    config.write_text(yaml.safe_dump({"rule_files": [str(DEPLOY / "alerts.yaml")]}))
    options = {
        "config.file": config,
        "storage.tsdb.path": directory / "series",
        "web.listen-address": f"127.0.0.1:{port}",
    }
    with run_server(directory, "prometheus", **options) as wait_for_server:
        wait_for_server(lambda: send_get_request(port, "/-/ready")[0] == 200)
        (group,) = json.loads(send_get_request(port, "/api/v1/rules")[1])["data"]["groups"]
    print(f"Prometheus loaded {len(group['rules'])} alert rules.")


if __name__ == "__main__":
    if reason := describe_missing_tools():
        sys.exit(reason)
    with tempfile.TemporaryDirectory(prefix="cj-manifests-") as directory:
        check_overlays(Path(directory))
        check_alerts(Path(directory))
    compose = [
        get_program_path("docker-compose"),
        "--file",
        DEPLOY / "compose.yaml",
        "config",
        "--quiet",
    ]
    subprocess.run(compose, check=True)
    print(f"The compose file and {len(OVERLAYS)} overlays pass.")
