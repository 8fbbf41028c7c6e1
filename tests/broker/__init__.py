"""A real Apache Kafka on 127.0.0.1, fetched from Maven Central into the user's cache."""

import hashlib
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

POM = Path(__file__).with_name("pom.xml")
CACHE = user_cache_path("cj-plugin")

SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.backoff.ms": 500,
    "log.initial.task.delay.ms": 0,
    "log.retention.check.interval.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 32 * 2**20,
    "log.index.size.max.bytes": 2**20,
    # A restarted broker cannot register until its previous session has expired.
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
}


def describe_missing_tools():
    """Return a message that names the tools to install before a broker can run, or None."""
    if shutil.which("java") and (_get_jar_directory().is_dir() or shutil.which("mvn")):
        return None
    return "Apache Kafka needs Java 17 and Maven: apt-get install default-jre-headless maven"


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def create_self_signed_certificate(directory, name, *key_options):
    subject = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", directory / f"{name}.key", "-out", directory / f"{name}.crt"]
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", *key_options, *subject, *files]
    subprocess.run(command, check=True, capture_output=True)


def _get_jar_directory():
    return CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"


def download_jars(directory):
    """Put the broker's jars in `directory` if it is missing. Processes may call this at once."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        if not directory.is_dir():
            partial_directory = directory.with_suffix(".partial")
            shutil.rmtree(partial_directory, ignore_errors=True)
            fetch = ["dependency:copy-dependencies", f"-DoutputDirectory={partial_directory}"]
            subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *fetch], check=True)
            partial_directory.rename(directory)


def get_class_path(directory):
    """Return a class path with the broker's jars, and the classes in `directory`."""
    download_jars(_get_jar_directory())
    return os.pathsep.join([f"{_get_jar_directory()}/*", str(directory)])


def _build_java_command(directory, *arguments):
    # On a small machine, the optimising JIT compiler costs the tests more CPU time than it saves.
    options = ["-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    logging = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", *options, logging, "-cp", get_class_path(directory), *map(str, arguments)]


class Broker:
    """One KRaft node with fresh data. `listeners` adds others, as {protocol: port}."""

    def __init__(
        self, directory, port=None, listeners=None, settings=None, users=None, controller_port=None
    ):
        self.port = port or find_free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.directory, self.process = Path(directory), None
        self._log = Path(directory) / "broker.log"
        self._properties = Path(directory) / "server.properties"
        controller_port = controller_port or find_free_port()
        ports = {"PLAINTEXT": self.port, **(listeners or {})}
        client_listeners = ",".join(
            f"{name}://127.0.0.1:{listener_port}" for name, listener_port in ports.items()
        )
        properties = SETTINGS | {
            "listeners": f"{client_listeners},CONTROLLER://127.0.0.1:{controller_port}",
            "advertised.listeners": client_listeners,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in ports)]
            ),
            "controller.quorum.voters": f"1@127.0.0.1:{controller_port}",
            "log.dirs": Path(directory) / "data",
            **(settings or {}),
        }
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        accounts = [
            f"--add-scram=SCRAM-SHA-512=[name={name},password={password}]"
            for name, password in (users or {}).items()
        ]
        storage = ["format", "-t", "Y2otcGx1Z2luLWJyb2tlcg", "-c", self._properties, *accounts]
        command = _build_java_command(self.directory, "kafka.tools.StorageTool", *storage)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def __enter__(self):
        self.start_process()
        return self

    def __exit__(self, *_):
        self.kill_process()

    def start_process(self):
        self.spawn_process()
        self.wait_until_responding()

    def spawn_process(self):
        with self._log.open("a") as log:
            command = _build_java_command(self.directory, "kafka.Kafka", self._properties)
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def wait_until_responding(self):
        deadline = time.monotonic() + 120
        while not self.is_responding():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill_process()
                raise RuntimeError(f"Kafka did not start:\n{self._log.read_text()[-3000:]}")
            time.sleep(0.1)

    def kill_process(self):
        self.process.kill()
        self.process.wait()

    def is_responding(self):
        api_versions = bytes.fromhex("0000000a 0012 0000 00000001 ffff")
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=2) as connection:
                connection.sendall(api_versions)
                return bool(connection.recv(1))
        except OSError:
            return False
