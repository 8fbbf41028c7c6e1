"""An assignment's submissions as arrays."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType

import numpy as np

from cj_plugin.btl.arrays import FloatArray, IntArray
from cj_plugin.engine.update.prediction_table import PredictionTable, build_prediction_table
from cj_plugin.events.incoming import Settings
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.records import PredictionRecord, SubmissionRecord

MISSING, WITHDRAWN = -1, -2
"""Sentinel indices of submissions that were never added, or were withdrawn."""


class SubmissionIndex:
    """Kept between updates until `AssignmentState.index_version` changes.

    It is constructed in the poll loop, so it only copies references, and computes on first use.
    """

    def __init__(self, state: AssignmentState) -> None:
        self.version = state.index_version
        self.settings: Settings = state.settings
        self._records = dict(state.get_records(SubmissionRecord))
        self._prediction_records = dict(state.get_records(PredictionRecord))
        self._indices_by_code: IntArray = np.zeros(0, np.intp)

    def __len__(self) -> int:
        return len(self._records)

    @cached_property
    def submissions(self) -> tuple[SubmissionRecord, ...]:
        """Those that are added and not withdrawn, sorted by id."""
        return tuple(s for _, s in sorted(self._records.items()) if s.added and not s.withdrawn)

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(submission.submission_id for submission in self.submissions)

    @cached_property
    def indices(self) -> Mapping[str, int]:
        return MappingProxyType({submission_id: i for i, submission_id in enumerate(self.ids)})

    @cached_property
    def added_count(self) -> int:
        """The number that were ever added, withdrawn ones included."""
        return sum(submission.added for submission in self._records.values())

    @property
    def unadded_count(self) -> int:
        """The number that were updated or withdrawn, but not added."""
        return len(self._records) - self.added_count

    @cached_property
    def indices_by_author(self) -> Mapping[str, frozenset[int]]:
        indices = defaultdict(set)
        for index, submission in enumerate(self.submissions):
            for author_id in submission.author_ids:
                indices[author_id].add(index)
        return MappingProxyType({author: frozenset(own) for author, own in indices.items()})

    @cached_property
    def marks(self) -> FloatArray:
        """The teacher's marks, NaN where there is none."""
        return np.array([submission.mark for submission in self.submissions], float)

    @cached_property
    def groups(self) -> tuple[tuple[str, ...], IntArray]:
        """The sorted group names, with "" for no group, and each submission's index into them."""
        declared = [submission.group or "" for submission in self.submissions]
        labels = {name: label for label, name in enumerate(sorted(set(declared)))}
        return tuple(labels), np.array([labels[name] for name in declared], np.intp)

    def look_up_indices(self, submission_ids: list[str]) -> IntArray:
        """Return the index of each of `submission_ids`, a list that only grows between calls."""
        if new_ids := submission_ids[len(self._indices_by_code) :]:
            new_indices = [
                self.indices.get(new_id, WITHDRAWN if new_id in self._withdrawn_ids else MISSING)
                for new_id in new_ids
            ]
            self._indices_by_code = np.append(self._indices_by_code, new_indices)
        return self._indices_by_code

    @cached_property
    def _withdrawn_ids(self) -> set[str]:
        return {record.submission_id for record in self._records.values() if record.withdrawn}

    @cached_property
    def predictions(self) -> PredictionTable:
        return build_prediction_table(self.submissions, self._prediction_records)
