"""Restoration of an engine from stored keys and values."""

from collections.abc import Mapping

from cj_plugin.engine.engine import Engine
from cj_plugin.state import codec


class UnreadableRecordError(Exception):
    """The record stored under `key` is not in the state format."""

    def __init__(self, key: bytes) -> None:
        super().__init__(key)
        self.key = key


def restore_records(engine: Engine, records: Mapping[bytes, bytes], now: float) -> list[bytes]:
    """Load `records`, the latest value of each key, into an empty `engine` at Unix time `now`.

    Return the keys that belong to deleted assignments, which the caller must erase. Raise
    `codec.NewerFormatError` for a later format version, and otherwise `UnreadableRecordError`
    for a record that cannot be decoded.
    """
    deleted_hashes = {
        codec.get_assignment_hash(key) for key in records if codec.is_deletion_marker(key)
    }
    keys_to_erase = []
    for key, value in records.items():
        try:
            if codec.is_deletion_marker(key):
                codec.parse_versioned_json(value)
                engine.restore_deletion_marker(codec.get_assignment_hash(key))
            elif deleted_hashes and codec.get_assignment_hash(key) in deleted_hashes:
                keys_to_erase.append(key)
            else:
                engine.restore_record(*codec.decode_record(key, value), now)
        except codec.NewerFormatError:
            raise
        except (*codec.DECODING_ERRORS, IndexError):
            raise UnreadableRecordError(key) from None
    return keys_to_erase
