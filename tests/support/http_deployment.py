"""A black-box `serve-http` on loopback, with the methods that `Deployment` has for a platform."""

import json
import secrets
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
from standardwebhooks import Webhook

from cj_plugin.testing import message
from tests.broker import find_free_port
from tests.support.deployment import Deployment, install_plugin, select_event_data

STRUCTURED = {"content-type": "application/cloudevents+json"}
BATCH = {"content-type": "application/cloudevents-batch+json"}
REJECTION_TYPE = "cj.event-rejected"


class FeedReader:
    """The feed's events from its beginning: only the rejections, or all the others."""

    def __init__(self, client, rejections):
        self._client, self._rejections = client, rejections
        self.cursor, self._events = 0, []

    def poll_events(self):
        """Return all the CloudEvents so far."""
        while page := self._client.get("/events", params={"after": self.cursor}).json():
            if not page["events"]:
                break
            self.cursor = page["cursor"]
            events = page["events"]
            self._events += (e for e in events if (e["type"] == REJECTION_TYPE) == self._rejections)
        return self._events

    def get_events(self, event_type=None, subject=None):
        """Return the data of the CloudEvents so far, filtered by `event_type` and `subject`."""
        return select_event_data(self.poll_events(), event_type, subject)


class HttpDeployment:
    """One database in `directory`, and the processes that serve it with the modules `plugins`."""

    wait_for_estimate = Deployment.wait_for_estimate
    wait_for_rejections = Deployment.wait_for_rejections
    run_expecting_error = Deployment.run_expecting_error
    start_process = Deployment.start_process

    def __init__(self, directory, *plugins, **environment):
        self.directory, self.processes = Path(directory), []
        self.token, self.port = secrets.token_hex(), find_free_port()
        self.database = self.directory / "cj.sqlite3"
        (self.directory / "token").write_text(f"{self.token}\n")
        self.environment = {
            "CJ_API__PORT": str(self.port),
            "CJ_API__DATABASE": str(self.database),
            "CJ_API__TOKEN_FILE": str(self.directory / "token"),
            "CJ_ENGINE__QUIET_PERIOD": "1",
            "FAULT_DIRECTORY": str(self.directory),
            **({"PYTHONPATH": install_plugin(self.directory, *plugins)} if plugins else {}),
            **environment,
        }
        self.client = self.create_client()
        self.estimates, self.rejected = (FeedReader(self.client, flag) for flag in (False, True))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()

    def create_client(self):
        headers = {"authorization": f"Bearer {self.token}"}
        url = f"http://127.0.0.1:{self.port}/v1"
        return httpx2.Client(base_url=url, headers=headers, timeout=120, trust_env=False)

    def start_service(self, **environment):
        self.service = self.start_process("serve-http", **environment).wait_until_ready()
        return self

    def kill_service(self):
        self.service.kill()
        self.service.wait()

    def post_event(self, event):
        """Return the response to `event`, which is a model, a mapping or bytes."""
        return self.client.post("/events", content=message(event).value, headers=STRUCTURED)

    def send_events(self, *events):
        for event in events:
            response = self.post_event(event)
            assert response.status_code in (202, 422), response.text

    def read_database_files(self):
        """Return the bytes of the database, its write-ahead log and its other files."""
        paths = self.directory.glob(f"{self.database.name}*")
        return b"".join(path.read_bytes() for path in paths)


class WebhookReceiver(ThreadingHTTPServer):
    """Verifies signatures with the reference library, and answers `get_status()` to each event."""

    def __init__(self, directory, get_status=lambda: 204):
        super().__init__(("127.0.0.1", 0), _WebhookHandler)
        secret = f"whsec_{b64encode(secrets.token_bytes()).decode()}"
        (Path(directory) / "webhook-secret").write_text(secret)
        self.environment = {
            "CJ_API__WEBHOOK_URL": f"http://127.0.0.1:{self.server_port}/events",
            "CJ_API__WEBHOOK_SECRET_FILE": str(Path(directory) / "webhook-secret"),
        }
        self.verifier, self.get_status = Webhook(secret), get_status
        self.deliveries = []
        """The `webhook-id` and the CloudEvent of each accepted request."""
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Stay silent when a killed service resets its connection."""

    def get_events(self):
        """Return the accepted CloudEvents in order of first arrival, without repeated ids."""
        return list(dict(self.deliveries[:]).values())


class _WebhookHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.verifier.verify(body, dict(self.headers))
        if (status := self.server.get_status()) < 300:
            self.server.deliveries.append((self.headers["webhook-id"], json.loads(body)))
        self.send_response(status)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
