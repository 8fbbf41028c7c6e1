"""The exchange between one partition's engine and the directory."""

from collections.abc import Iterable

from cj_adapters.kafka.directory import Directory, Entry, encode_location
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.events.decoding import Origin
from cj_plugin.hashing import hash_text
from cj_plugin.state import codec
from cj_plugin.state.records import PlacementRecord


class PlacementTracker:
    """Announces the assignments and deletions of `engine`, and tells it of other partitions'."""

    def __init__(self, engine: Engine, directory: Directory, origin: Origin) -> None:
        assert origin.partition is not None
        self.entries: list[Entry] = []
        """For the directory, in the partition's next transaction."""
        self._engine = engine
        self._directory = directory
        self._origin = origin
        self._number = origin.partition
        self._ids_by_hash: dict[str, str] = {}
        self._unchecked_ids = set(engine.get_assignment_ids())
        self._has_announced_markers = False
        engine.require_placement(directory.deletion_markers)

    def synchronize(self, changed_hashes: Iterable[str], now: float, changes: ChangeSet) -> None:
        """Bring the engine and the directory into agreement, through `changes` and `entries`.

        `changed_hashes` are the assignments whose directory entries changed since the last call.
        """
        self._collect_changed_ids(changes)
        if not self._directory.is_loaded:
            return
        if not self._has_announced_markers:
            self._has_announced_markers = True
            self.entries += self._directory.list_floor_entries()
            for marker in self._engine.get_deletion_markers():
                self._announce_deletion(marker)
        self._unchecked_ids.update(filter(None, map(self._ids_by_hash.get, changed_hashes)))
        while self._unchecked_ids:
            self._check_assignment(self._unchecked_ids.pop(), now, changes)
            self._collect_changed_ids(changes)  # a check may erase its assignment

    def _collect_changed_ids(self, changes: ChangeSet) -> None:
        self._unchecked_ids.update(changes.placement_changes)
        changes.placement_changes.clear()

    def _check_assignment(self, assignment_id: str, now: float, changes: ChangeSet) -> None:
        assignment_hash, state = hash_text(assignment_id), self._engine.get_state(assignment_id)
        if state is None:
            self._ids_by_hash.pop(assignment_hash, None)
            self.entries.append(encode_location(assignment_hash, self._number, None))
            if assignment_hash in self._engine.get_deletion_markers():
                self.entries.append(codec.encode_deletion_marker(assignment_hash))
            return
        self._ids_by_hash[assignment_hash] = assignment_id
        if assignment_hash in self._directory.deletion_markers:
            self._engine.erase_assignment(assignment_id, changes)
            return
        record, is_created = state.placement, state.configuration.created
        locations = self._directory.locations.get(assignment_hash, {})
        if record is None or record.is_announced_as_created != is_created:
            self.entries.append(encode_location(assignment_hash, self._number, is_created))
            record = (record or PlacementRecord())._replace(
                is_announced_as_created=is_created, is_confirmed=False
            )
        elif locations.get(self._number) == is_created:
            home = next((number for number, created in locations.items() if created), self._number)
            record = record._replace(
                is_confirmed=True,
                other_partitions=tuple(sorted(locations.keys() - {self._number})),
                home_partition=None if home == self._number else home,
            )
        floor = self._directory.revision_floor
        self._engine.set_placement(assignment_id, record, self._origin, now, changes, floor)

    def _announce_deletion(self, marker: str) -> None:
        """Write what a previous owner, or release 0.1.0, left unwritten about a deletion."""
        if marker not in self._directory.deletion_markers:
            self.entries.append(codec.encode_deletion_marker(marker))
        if self._number in self._directory.locations.get(marker, ()):
            self.entries.append(encode_location(marker, self._number, None))
