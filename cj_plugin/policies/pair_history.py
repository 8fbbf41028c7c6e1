"""What each judge has judged and been offered, shared by all pair requests of one update."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from cj_plugin.btl.arrays import IntArray
from cj_plugin.measures.pair_selection import Pair, PairSelector


class PairHistory:
    """The judges' past pairs and outstanding suggestions, and the selectors that account for them.

    People share one selector, and each machine judge has its own.
    """

    def __init__(
        self,
        judge_ids: Iterable[str],
        judges: IntArray,
        pairs: IntArray,
        machine_ids: Iterable[str],
    ) -> None:
        """Start from the judged `pairs`, of shape (n, 2), whose `judges` index into `judge_ids`."""
        self._judge_codes: Mapping[str, int] = {judge: code for code, judge in enumerate(judge_ids)}
        order = np.argsort(judges, kind="stable")
        self._judges, self._pairs = judges[order], pairs[order]
        self._machine_ids = frozenset(machine_ids)
        self._outstanding: dict[str, list[Pair]] = {}
        self._selectors: dict[str | None, PairSelector] = {}

    def get_judged_pairs(self, judge_id: str) -> IntArray:
        """Return the pairs that `judge_id` has judged, in shape (n, 2)."""
        code = self._judge_codes.get(judge_id, -1)
        start, end = np.searchsorted(self._judges, [code, code + 1])
        return self._pairs[start:end]

    def record_suggestions(self, judge_id: str, pairs: Iterable[Pair]) -> None:
        """Record `pairs` as outstanding for `judge_id`, unless they are judged or recorded."""
        outstanding, judged = (
            self._outstanding.setdefault(judge_id, []),
            self.get_judged_pairs(judge_id),
        )
        known = set(map(frozenset, [*outstanding, *judged.tolist()]))
        new_pairs = {frozenset(p): p for p in pairs if frozenset(p) not in known}
        outstanding += new_pairs.values()
        if new_pairs and (selector := self._selectors.get(self._get_scale_key(judge_id))):
            selector.add_pending_pairs(list(new_pairs.values()))

    def select_pairs(
        self,
        judge_id: str,
        pair_count: int,
        own_work: frozenset[int],
        build_selector: Callable[[], PairSelector],
    ) -> list[Pair]:
        """Return up to `pair_count` pairs for `judge_id`: the outstanding ones, then new ones."""
        outstanding = self._outstanding.setdefault(judge_id, [])
        if len(outstanding) < pair_count:
            key = self._get_scale_key(judge_id)
            if key not in self._selectors:
                self._selectors[key] = build_selector()
                self._selectors[key].add_pending_pairs(
                    [
                        pair
                        for other_id, pairs in self._outstanding.items()
                        if self._get_scale_key(other_id) == key
                        for pair in pairs
                    ]
                )
            outstanding += self._selectors[key].select_pairs(
                pair_count - len(outstanding),
                own_work,
                self.get_judged_pairs(judge_id),
                outstanding,
            )
        return outstanding[:pair_count]

    def _get_scale_key(self, judge_id: str) -> str | None:
        return judge_id if judge_id in self._machine_ids else None
