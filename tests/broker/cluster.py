"""Three replicating Kafka nodes on 127.0.0.1, each a broker and a controller."""

from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.broker import Broker, find_free_port

NODE_IDS = (1, 2, 3)
_SETTINGS = {
    "offsets.topic.replication.factor": 3,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "transaction.state.log.num.partitions": 3,
    "min.insync.replicas": 2,
    # Leadership returns to a restarted node, so that each node leads something when it is killed.
    "leader.imbalance.check.interval.seconds": 2,
    "broker.session.timeout.ms": 3000,
    "replica.fetch.backoff.ms": 200,
}


class Cluster:
    """A cluster with fresh data in `directory`. `brokers` holds its nodes by id."""

    def __init__(self, directory):
        ports = set()
        while len(ports) < 2 * len(NODE_IDS):
            ports.add(find_free_port())
        controller_ports = {node_id: ports.pop() for node_id in NODE_IDS}
        voters = ",".join(f"{i}@127.0.0.1:{port}" for i, port in controller_ports.items())
        self.brokers = {}
        for node_id, controller_port in controller_ports.items():
            node_directory = Path(directory) / f"broker-{node_id}"
            node_directory.mkdir()
            settings = _SETTINGS | {"node.id": node_id, "controller.quorum.voters": voters}
            self.brokers[node_id] = Broker(
                node_directory, ports.pop(), settings=settings, controller_port=controller_port
            )
        self.address = ",".join(broker.address for broker in self.brokers.values())

    def __enter__(self):
        try:
            for broker in self.brokers.values():
                broker.spawn_process()
            for broker in self.brokers.values():
                broker.wait_until_responding()
        except BaseException:
            self.__exit__()
            raise
        self._admin = AdminClient(
            {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 500}
        )
        return self

    def __exit__(self, *_):
        self._admin = None
        for broker in self.brokers.values():
            if broker.process:
                broker.kill_process()

    def describe_partitions(self):
        """Return the metadata of every partition by (topic, index), or nothing in an outage."""
        try:
            topics = self._admin.list_topics(timeout=2).topics
        except KafkaException:
            return {}
        return {
            (name, index): partition
            for name, topic in topics.items()
            for index, partition in topic.partitions.items()
        }

    def is_fully_replicated(self):
        """Return whether every node is an in-sync replica of every partition."""
        partitions = self.describe_partitions().values()
        return {len(partition.isrs) for partition in partitions} == {len(NODE_IDS)}
