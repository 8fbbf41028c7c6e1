"""The Prometheus metrics that only the HTTP service has."""

from prometheus_client import Counter, Gauge

RESPONSES = Counter("cj_http_responses", "Responses to API requests", ["status"])
WEBHOOK_LAG = Gauge("cj_webhook_lag_events", "Events that the webhook has not yet accepted")
WEBHOOK_FAILURES = Counter("cj_webhook_failures", "Failed attempts to deliver an event")
