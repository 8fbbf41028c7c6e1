import pytest

from cj_adapters.kafka.poison_records import PoisonRecords
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.events.decoding import Origin, TransientRejectedError
from cj_plugin.hookspecs import hookimpl
from cj_plugin.testing import hooks_with, message

ORIGIN = Origin("cj.events", 0, 7)


@pytest.mark.parametrize(
    ("error", "failure_times"),
    [
        (KeyError(), [0, 1, 2]),
        (MemoryError(), [0, 1, 2, 299, 300]),
        (TransientRejectedError("reason"), [0, 1, 2, 299, 300]),
    ],
)
def test_record_is_poison_only_after_its_last_allowed_failure(error, failure_times):
    poison_records = PoisonRecords()
    for now in failure_times:
        assert ORIGIN not in poison_records
        poison_records.record_failure(ORIGIN, error, now)
    assert ORIGIN in poison_records


class UnreachableRegistry:
    @hookimpl
    def cj_decode_event(self):
        raise TimeoutError


def test_timeout_in_a_decoder_is_raised_only_to_a_caller_that_can_retry():
    engine, changes = Engine(hooks_with(UnreachableRegistry())), ChangeSet()
    with pytest.raises(TransientRejectedError):
        engine.apply_message(message(b"avro"), 0, changes, can_retry=True)
    assert changes.events == []
    engine.apply_message(message(b"avro"), 0, changes)
    assert "TimeoutError" in changes.events[0].data.reason
