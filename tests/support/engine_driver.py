"""An engine whose records go through the stored format, so that a test can restart it."""

from cj_adapters.service.restoration import restore_records
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.state import codec
from cj_plugin.testing import Outcome, hooks_with

ASSIGNMENT_ID = "assignment"


class EngineDriver:
    """Drives one assignment. `changes` accumulates all effects, and `now` is the clock."""

    def __init__(self, *plugins, settings=None):
        self._hooks, self._settings = hooks_with(*plugins), settings
        self.engine, self.changes, self.now = Engine(self._hooks, settings), ChangeSet(), 0

    @property
    def state(self):
        return self.engine.get_state(ASSIGNMENT_ID)

    @property
    def outputs(self):
        return Outcome(self.changes.events)

    @property
    def rejections(self):
        return self.outputs.all("cj.event-rejected")

    def apply_events(self, *events):
        for event in events:
            self.engine.apply_event(event, self.now, self.changes)
        return self

    def take_snapshot(self):
        return self.engine.take_snapshot(ASSIGNMENT_ID, self.now)

    def run_due_update(self, **options):
        """Run and publish the update that is due, and return its outputs."""
        assert self.engine.get_due_assignments(self.now) == [ASSIGNMENT_ID]
        start = len(self.changes.events)
        job = self.engine.create_update_job(ASSIGNMENT_ID, self.now, **options)
        assert self.engine.publish_update(job(), self.now, self.changes)
        return Outcome(self.changes.events[start:])

    def encode_state(self):
        return {
            codec.encode_key(*key): codec.encode_record(key[0], record)
            for key, record in self.changes.records.items()
            if record is not None
        }

    def restart_engine(self):
        self.engine = Engine(self._hooks, self._settings)
        restore_records(self.engine, dict(sorted(self.encode_state().items())), self.now)
        return self
