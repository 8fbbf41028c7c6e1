"""Delivery of the outbox to one URL: in order, at least once, and signed as Standard Webhooks."""

import asyncio
import hmac
import time
from base64 import b64encode

import httpx2
import structlog

from cj_adapters.http import metrics
from cj_adapters.http.feed import Feed
from cj_adapters.sqlite.reads import OutboxEntry
from cj_adapters.sqlite.store import Store
from cj_plugin.events.decoding import STRUCTURED_MEDIA_TYPE
from cj_plugin.runtime.logs import redact_exception

log = structlog.get_logger()

_TIMEOUT_SECONDS = 15
_MIN_BACKOFF_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 60
_POLL_SECONDS = 60


async def deliver_events(url: str, key: bytes, feed: Feed, store: Store) -> None:
    """Post each event of `feed` after `store.webhook_cursor` to `url`, signed with `key`, forever.

    An event is retried until it gets a 2xx status, and no later one is sent before that.
    """
    metrics.WEBHOOK_LAG.set_function(lambda: feed.latest_cursor - store.webhook_cursor)
    backoff = _MIN_BACKOFF_SECONDS
    async with httpx2.AsyncClient(timeout=None) as client:
        while True:
            try:
                page = await feed.read_page(store.webhook_cursor, _POLL_SECONDS)
                for entry in page.entries:
                    async with asyncio.timeout(_TIMEOUT_SECONDS):
                        headers = _build_headers(entry, key)
                        response = await client.post(url, content=entry.event, headers=headers)
                    if not response.is_success:
                        raise _DeliveryError(f"status {response.status_code}")
                    store.webhook_cursor, backoff = entry.cursor, _MIN_BACKOFF_SECONDS
                if not page.entries:  # the rest, if any, belonged to deleted assignments
                    store.webhook_cursor = page.latest_cursor
            except Exception as error:
                metrics.WEBHOOK_FAILURES.inc()
                # The client's messages can quote the URL, which may hold a credential.
                cause = redact_exception(error, _DeliveryError)["error"]
                log.warning("webhook delivery failed", error=cause, retry_seconds=backoff)
                await asyncio.sleep(backoff)
                backoff = min(2 * backoff, _MAX_BACKOFF_SECONDS)


class _DeliveryError(Exception):
    """The receiver answered, but did not accept the event."""


def _build_headers(entry: OutboxEntry, key: bytes) -> dict[str, str]:
    # The event's id keeps this unique when a restored backup issues a cursor again.
    message_id, timestamp = f"{entry.cursor}_{entry.event_id}", str(int(time.time()))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + entry.event, "sha256")
    return {
        "content-type": STRUCTURED_MEDIA_TYPE,
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
