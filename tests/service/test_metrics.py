"""`metrics-0.1.0.txt` lists the series that a service of release 0.1.0 exposed. Never edit it.

Each line has a sample's name and labels. The values of `VARIABLE_LABELS` are replaced by `*`.
"""

from pathlib import Path
from types import SimpleNamespace

from prometheus_client import REGISTRY

from cj_adapters.service import metrics
from cj_plugin.engine.change_set import ChangeSet

RELEASED_SERIES = set(Path(__file__).with_name("metrics-0.1.0.txt").read_text().splitlines())
VARIABLE_LABELS = {"topic", "partition", "hook", "plugin"}


def format_series(sample):
    labels = (
        f"{name}={'*' if name in VARIABLE_LABELS else value}"
        for name, value in sorted(sample.labels.items())
    )
    return " ".join([sample.name, *labels])


def get_event_counts():
    return [
        REGISTRY.get_sample_value("cj_events_total", {"outcome": outcome})
        for outcome in ("applied", "repeated", "ignored")
    ]


def test_every_released_metric_name_and_label_value_is_exposed():
    metrics.set_partition_counts(active=1, loading=0)
    metrics.observe_update_duration(0.1, is_large=False)
    metrics.observe_update_duration(0.1, is_large=True)
    metrics.LAG.labels(topic="events", partition=0)
    hooks = SimpleNamespace(failure_counts={("cj_judgment_recorded", "test"): 1})
    families = [*REGISTRY.collect(), *metrics.HookFailureCollector(hooks).collect()]

    exposed = {format_series(sample) for family in families for sample in family.samples}
    assert "cj_updates_total outcome=overtaken" in RELEASED_SERIES
    assert RELEASED_SERIES - exposed == set()


def test_each_event_count_is_added_to_the_series_of_its_outcome():
    before = get_event_counts()
    metrics.count_changes(ChangeSet(applied=3, repeated=2, ignored=1))

    assert [new - old for new, old in zip(get_event_counts(), before, strict=True)] == [3, 2, 1]
