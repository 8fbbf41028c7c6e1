"""A black-box deployment on a broker: its processes, and a simulated platform.

The platform uses librdkafka, so it shares no client code with the system under test.
"""

import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from functools import cached_property
from pathlib import Path

import confluent_kafka as rdkafka
from prometheus_client.parser import text_string_to_metric_families

from cj_adapters.kafka import topics
from cj_adapters.kafka.settings import KafkaSettings, Topics
from cj_plugin.testing import message
from tests.broker import find_free_port

COMMAND = Path(sys.executable).with_name("cj-plugin")
ESTIMATE_EVENT_TYPE = "cj.reliability-estimated"
_DIRECT_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_until(condition, timeout=90, description=None):
    """Poll `condition` for up to `timeout` seconds, and return its first truthy value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {description or condition}")
        time.sleep(0.05)
    return value


def send_get_request(port, path):
    """Return the status and the body of a GET on loopback. The status is 0 if nothing listens."""
    try:
        with _DIRECT_OPENER.open(f"http://127.0.0.1:{port}{path}", timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""
    except OSError:
        return 0, ""


def select_event_data(events, event_type, subject):
    """Return the data of the `events` that have `event_type` and `subject`. None matches all."""
    matching = (event for event in events if event_type in (None, event["type"]))
    return [event["data"] for event in matching if subject in (None, event.get("subject"))]


def install_plugin(directory, *modules):
    """Install the test `modules` as plugins under `directory`, and return their PYTHONPATH."""
    dist_info = directory / "site-packages" / "test_plugin-0.dist-info"
    dist_info.mkdir(parents=True)
    (dist_info / "METADATA").write_text("Metadata-Version: 2.1\nName: test-plugin\nVersion: 0\n")
    entries = "".join(f"test{index or ''} = {module}\n" for index, module in enumerate(modules))
    (dist_info / "entry_points.txt").write_text(f"[cj_plugin]\n{entries}")
    return os.pathsep.join(map(str, [dist_info.parent, Path(__file__).parents[2]]))


class ManagedProcess(subprocess.Popen):
    """A `cj-plugin` process, with its log and its probes."""

    def __init__(self, command, environment, log_path):
        self.port = int(environment["CJ_HTTP__PORT"])
        self.log_path = log_path
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("CJ_KAFKA")}
        with log_path.open("w") as log:
            super().__init__(command, env=inherited | environment, stdout=log, stderr=log)

    @property
    def log(self):
        return self.log_path.read_text()

    def get_log_entries(self, event):
        lines = (json.loads(line) for line in self.log.splitlines() if line.endswith('"}'))
        return [line for line in lines if line["event"] == event]

    def get_response(self, path):
        return send_get_request(self.port, path)

    def get_metric(self, name, **labels):
        """Return the sum of the series of metric `name` that have `labels`."""
        families = text_string_to_metric_families(self.get_response("/metrics")[1])
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def wait_until_ready(self):
        wait_until(
            lambda: self.poll() is not None or self.get_response("/readyz")[0] == 200, 180, "ready"
        )
        assert self.poll() is None, self.log
        return self


class TopicReader:
    """A topic's committed records, from its beginning."""

    def __init__(self, address, topic, partitions):
        self.records = []
        self._parsed = []
        self._partitions = [(topic, partition) for partition in range(partitions)]
        self.consumer = rdkafka.Consumer(
            {
                "bootstrap.servers": address,
                "group.id": "platform",
                "isolation.level": "read_committed",
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "enable.partition.eof": True,
                "fetch.wait.max.ms": 100,
                "reconnect.backoff.max.ms": 500,
                "log_level": 0,
            }
        )
        start = rdkafka.OFFSET_BEGINNING
        self.consumer.assign([rdkafka.TopicPartition(*tp, start) for tp in self._partitions])
        self._partitions_at_eof = set()

    def poll_records(self):
        """Return all the records so far. The first call waits for the end of each partition."""
        while (batch := self.consumer.consume(10_000, 0.02)) or not self._has_reached_end():
            for record in batch:
                if not record.error():
                    self.records.append(record)
                elif record.error().code() == rdkafka.KafkaError._PARTITION_EOF:
                    self._partitions_at_eof.add(record.partition())
            if self._has_reached_end() and len(batch) < 10_000:
                break
        return self.records

    def get_events(self, event_type=None, subject=None):
        """Return the data of the CloudEvents so far, filtered by `event_type` and `subject`."""
        self._parsed += (json.loads(r.value()) for r in self.poll_records()[len(self._parsed) :])
        return select_event_data(self._parsed, event_type, subject)

    def _has_reached_end(self):
        return len(self._partitions_at_eof) == len(self._partitions)


class Deployment:
    """Topics and groups with a unique prefix, so that deployments can share a broker."""

    def __init__(self, broker, directory, partitions=2, **environment):
        name = f"cj-{uuid.uuid4().hex[:8]}"
        self.broker, self.directory, self.partitions = broker, Path(directory), partitions
        self.topics = Topics(**{role: f"{name}.{role}" for role in Topics.model_fields})
        self.settings = KafkaSettings(
            bootstrap_servers=broker.address, topics=self.topics, group=name, session_timeout=4
        )
        self.environment = {
            "CJ_KAFKA__BOOTSTRAP_SERVERS": broker.address,
            "CJ_KAFKA__GROUP": name,
            "CJ_KAFKA__SESSION_TIMEOUT": "4",
            "CJ_KAFKA__TRANSACTION_TIMEOUT": "6",
            "CJ_ENGINE__QUIET_PERIOD": "1",
            **{f"CJ_KAFKA__TOPICS__{role.upper()}": topic for role, topic in self.topics},
            **environment,
        }
        self.processes = []
        self.producer = self.create_producer()
        self._readers = []
        self._failures = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
        for reader in self._readers:
            reader.consumer.close()

    def create_topics(self):
        topics.create_topics(self.settings, self.partitions, None)
        self.estimates = self.create_reader("estimates")
        self.rejected = self.create_reader("rejected")
        return self

    def create_reader(self, role):
        reader = TopicReader(self.broker.address, getattr(self.topics, role), self.partitions)
        self._readers.append(reader)
        return reader

    def install_plugin(self, *modules):
        """Install the test `modules` as plugins for the processes that start later."""
        self.environment["PYTHONPATH"] = install_plugin(self.directory, *modules)

    def start_process(self, *arguments, **environment):
        log_path = self.directory / f"{arguments[0]}-{len(self.processes)}.log"
        environment = {"CJ_HTTP__PORT": str(find_free_port()), **self.environment, **environment}
        self.processes.append(ManagedProcess([COMMAND, *arguments], environment, log_path))
        return self.processes[-1]

    def run_expecting_error(self, *arguments, **environment):
        """Run a command, assert that it exits with status 2, and return its error message."""
        process = self.start_process(*arguments, **environment)
        assert process.wait(90) == 2, process.log
        assert "Traceback" not in process.log
        return process.log.partition("Error: " if process.log[0] == "E" else "\nError: ")[2]

    def create_producer(self, **config):
        defaults = {
            "bootstrap.servers": self.broker.address,
            "enable.idempotence": True,
            "linger.ms": 1,
            "message.max.bytes": 32 * 2**20,
            "reconnect.backoff.max.ms": 500,
            "log_level": 0,
        }
        return rdkafka.Producer(defaults | config)

    def send_events(self, *events, role="events", producer=None, flush=True, **produce_options):
        """Send `events` (models, mappings or bytes), keyed by subject unless `key` is given."""
        producer = self.producer if producer is None else producer
        for event in events:
            key = event.get("subject") if isinstance(event, dict) else getattr(event, "subject", "")
            value = None if event is None else message(event).value
            options = {"key": key, "on_delivery": self._record_delivery, **produce_options}
            while len(producer) > 50_000:
                producer.poll(0.01)
            producer.produce(getattr(self.topics, role), value, **options)
        if flush:
            assert producer.flush(120) == 0
            assert not self._failures

    def fetch_committed_offsets(self):
        """Return the service's committed offsets in the events topic, or none in an outage."""
        partitions = [rdkafka.TopicPartition(self.topics.events, n) for n in range(self.partitions)]
        try:
            committed = self._offset_reader.committed(partitions, timeout=5)
        except rdkafka.KafkaException:
            return {}
        return {tp.partition: tp.offset for tp in committed}

    @cached_property
    def _offset_reader(self):
        """A consumer that never joins its group. The admin client can crash in an outage."""
        return rdkafka.Consumer(
            {
                "bootstrap.servers": self.broker.address,
                "group.id": f"{self.settings.group}.service",
                "enable.auto.commit": False,
                "log_level": 0,
            }
        )

    def wait_for_estimate(self, subject, until=lambda _: True, timeout=90, **fields):
        """Return the latest estimate for `subject`, once it has `fields` and satisfies `until`."""

        def get_matching_estimate():
            estimates = self.estimates.get_events(ESTIMATE_EVENT_TYPE, subject)[-1:]
            return (
                estimates
                and fields.items() <= estimates[0].items()
                and until(estimates[0])
                and estimates[0]
            )

        try:
            return wait_until(get_matching_estimate, timeout)
        except TimeoutError:
            logs = "\n".join(f"--- {p.log_path}\n{p.log[-3000:]}" for p in self.processes)
            last = self.estimates.get_events(ESTIMATE_EVENT_TYPE, subject)[-1:]
            raise TimeoutError(f"{subject} did not reach {fields}: {last}\n{logs}") from None

    def wait_for_rejections(self, count):
        """Return all rejections once there are `count`. They can arrive later than an estimate."""
        wait_until(
            lambda: len(self.rejected.get_events()) >= count, description=f"{count} rejections"
        )
        return self.rejected.get_events()

    def _record_delivery(self, error, _):
        if error:
            self._failures.append(error)
