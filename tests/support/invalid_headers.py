"""Producing a header name that is not UTF-8, which librdkafka's Python binding cannot."""

from contextlib import closing

from kafka import KafkaProducer

from cj_adapters.kafka.client.patches import PatchedNetClient


class _InvalidName(str):
    __slots__ = ()

    def encode(self, *_):
        return b"\xff" * len(self)


INVALID_HEADERS = [("valid", b"1"), (_InvalidName("xx"), b"2")]


def open_producer(deployment, **options):
    """Return a context manager for a kafka-python producer, which can send `INVALID_HEADERS`."""
    servers = deployment.broker.address.split(",")
    return closing(
        KafkaProducer(bootstrap_servers=servers, kafka_client=PatchedNetClient, **options)
    )
