"""`make broker`: Apache Kafka in the foreground, with fresh data."""

import signal
import socket
import sys
import tempfile
from contextlib import suppress

from tests.broker import Broker, describe_missing_tools

PORT = 19092

if __name__ == "__main__":
    if reason := describe_missing_tools():
        sys.exit(reason)
    try:
        socket.create_server(("127.0.0.1", PORT)).close()
    except OSError:
        sys.exit(f"Port {PORT} is in use. Is a broker running already?")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="cj-broker-") as directory,
        Broker(directory, PORT) as broker,
    ):
        print(f"Kafka is ready on {broker.address}. Ctrl-C stops it.", flush=True)
        sys.exit(f"Kafka stopped with status {broker.process.wait()}.")
