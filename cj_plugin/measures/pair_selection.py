"""Selects pairs greedily by their expected gain, within the rules on who needs to see what.

The cost of a pair is linear in the number of submissions.
"""

from collections.abc import Collection, Sequence

import numpy as np

from cj_plugin.btl.arrays import BoolArray, FloatArray, IntArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.measures.connectivity import join_components, label_components
from cj_plugin.measures.group_links import WeakLink
from cj_plugin.measures.pair_gain import GainModel, SummedGainModel

Pair = tuple[int, int]
"""Two submission indices."""

_FIRST_CANDIDATE_COUNT = 8
"""The number of highest-priority submissions that are candidates for each pair's first item."""
_PARTNER_SAMPLE_SIZE = 128
"""In a large assignment, partners come from this many by priority and this many at random."""
_TIE_BREAK_NOISE = 0.01
"""Ties that are broken by index would pair adjacent ids, which makes the graph a chain."""
_REPEATED_PAIR_DIVISOR = 1e3
"""Divides the gain of a pair for each other judge who has had it, which makes it a last resort."""

# Bonuses and penalties add to the logarithm of the gain. Each large one overrides all smaller ones.
_SAME_ANSWER_PENALTY = 1000.0
"""For each time that a submission is already in this answer."""
_SEEN_PENALTY = 100.0
"""For a submission that the judge has seen."""
_FINAL_JOIN_BONUS = 20.0
"""For joining two components, once every minimum is met."""
_WEAK_LINK_BONUS = 2.0
"""Finite, so that a batch does not spend all its pairs on the few members of one small group."""
_JOIN_BONUS = 0.4
"""For joining two components while a submission is below its minimum."""
_EXPOSURE_PENALTY = 0.35
"""For each time that the judge has seen a submission: another judge's view is more informative."""
_PENDING_PENALTY = 0.05
"""For each unjudged pair that a submission is in: their results may make another one needless."""
_BELOW_MINIMUM_BONUS, _CANDIDATE_BELOW_MINIMUM_BONUS = 0.25, 20.0
"""For a partner below its minimum: in a pair's value, and in the choice of candidates."""


class PairSelector:
    """Selects pairs for any number of judges, assuming that each earlier pair will be judged."""

    def __init__(
        self,
        gain_model: GainModel | SummedGainModel,
        comparisons: Comparisons,
        required_counts: IntArray,
        is_urgent: BoolArray,
        weak_link: WeakLink | None = None,
    ) -> None:
        """Start from `gain_model`, which this object modifies, and the `comparisons` so far.

        `required_counts` is each submission's minimum number of comparisons, and `is_urgent` marks
        the submissions to pair first. `weak_link` names the groups that need links to others.
        """
        count = comparisons.submission_count
        self._submission_count, self._gain_model = count, gain_model
        self._counts, self._judged_counts = comparisons.counts.copy(), comparisons.counts
        self._required_counts, self._is_urgent = required_counts, is_urgent
        self._components = label_components(count, comparisons.winner, comparisons.loser)
        # The groups that are not weak share the label −1, because links among them are not needed.
        self._weak_labels = np.full(count, -1)
        if weak_link:
            self._weak_labels = np.where(weak_link.is_weak[weak_link.labels], weak_link.labels, -1)
        self._compared_codes = np.sort(_encode_pairs(count, comparisons.winner, comparisons.loser))
        self._rng = np.random.default_rng([count, len(comparisons)])

    def add_pending_pairs(self, pairs: Sequence[Pair]) -> None:
        """Count `pairs` as being judged."""
        first, second = _stack_pairs(pairs).T
        self._gain_model.add_pending_pairs(first, second)
        np.add.at(self._counts, np.append(first, second), 1)
        codes = _encode_pairs(self._submission_count, first, second)
        self._compared_codes = _insert_sorted(self._compared_codes, codes)
        join_components(self._components, pairs)

    def select_pairs(
        self,
        pair_count: int,
        own_work: Collection[int],
        judged_pairs: IntArray,
        held_pairs: Sequence[Pair],
    ) -> list[Pair]:
        """Return up to `pair_count` new pairs for one judge, and count them as being judged.

        None contains an index in `own_work`, or is among the judge's `judged_pairs`, of shape
        (n, 2), or among `held_pairs`, with which the same answer starts.
        """
        count, held = self._submission_count, _stack_pairs(held_pairs)
        excluded_codes = np.sort(_encode_pairs(count, *np.vstack([judged_pairs, held]).T))
        exposures = np.bincount(judged_pairs.ravel(), minlength=count)
        seen_penalties = _SEEN_PENALTY * (exposures > 0)
        exposure_penalties = _EXPOSURE_PENALTY * exposures
        answer_penalties = _SAME_ANSWER_PENALTY * np.bincount(held.ravel(), minlength=count)
        answer_penalties[list(own_work)] = np.inf
        can_be_first = np.isfinite(answer_penalties)
        pairs: list[Pair] = []
        while len(pairs) < pair_count and can_be_first.any():
            offsets = _TIE_BREAK_NOISE * self._rng.random(count)
            offsets -= _PENDING_PENALTY * (self._counts - self._judged_counts)
            penalties = answer_penalties + seen_penalties
            priorities = np.log(self._gain_model.uncertainties) + offsets - exposure_penalties
            is_eligible = can_be_first & (penalties == penalties[can_be_first].min())
            first = self._select_first_candidates(is_eligible, priorities)
            partners = self._select_candidate_partners(first, priorities, penalties)
            codes = _encode_pairs(count, first[:, None], partners)
            is_allowed = (partners != first[:, None]) & np.isfinite(answer_penalties[partners])
            is_allowed &= _count_occurrences(excluded_codes, codes) == 0
            can_be_first[first[~is_allowed.any(axis=1)]] = False
            if not is_allowed.any():
                continue
            history_penalties = seen_penalties[partners] + exposure_penalties[partners]
            repeat_counts = _count_occurrences(self._compared_codes, codes)
            values = (
                self._compute_pair_values(first, partners, is_allowed, history_penalties)
                - np.log1p(_REPEATED_PAIR_DIVISOR * repeat_counts)
                + (offsets[first] - exposure_penalties[first])[:, None]
                + (offsets[partners] - answer_penalties[partners])
            )
            row, column = divmod(int(np.where(is_allowed, values, -np.inf).argmax()), len(partners))
            a, b = int(first[row]), int(partners[column])
            # The order within a pair is pseudo-random, in case the platform shows it as given.
            pair = (a, b) if self._rng.random() < 0.5 else (b, a)
            pairs.append(pair)
            self.add_pending_pairs([pair])
            excluded_codes = _insert_sorted(excluded_codes, codes[row, [column]])
            answer_penalties[list(pair)] += _SAME_ANSWER_PENALTY
        return pairs

    def _select_first_candidates(self, is_eligible: BoolArray, priorities: FloatArray) -> IntArray:
        """Return the eligible submissions of the highest tier that have the highest `priorities`.

        The tiers are: never compared, urgent and below the minimum, below the minimum, others.
        """
        is_below_minimum = self._counts < self._required_counts
        tiers = np.where(self._counts == 0, 3, is_below_minimum * (1 + self._is_urgent))
        members = np.flatnonzero(is_eligible & (tiers == tiers[is_eligible].max()))
        return members[_find_largest(priorities[members], _FIRST_CANDIDATE_COUNT)]

    def _select_candidate_partners(
        self, first: IntArray, priorities: FloatArray, penalties: FloatArray
    ) -> IntArray:
        """Return all submissions, or a sample that includes a link for each of `first`."""
        if self._submission_count <= 2 * _PARTNER_SAMPLE_SIZE:
            return np.arange(self._submission_count)
        is_below_minimum = self._counts < self._required_counts
        priorities = priorities + _CANDIDATE_BELOW_MINIMUM_BONUS * is_below_minimum
        candidates = [
            _find_largest(priorities - penalties, _PARTNER_SAMPLE_SIZE),
            self._rng.integers(self._submission_count, size=_PARTNER_SAMPLE_SIZE),
        ]
        scores = self._gain_model.scores
        for labels in self._components, self._weak_labels:
            if np.ptp(labels):
                costs = np.abs(scores - scores[first, None]) + penalties
                costs[labels == labels[first, None]] = np.inf
                candidates.append(costs.argmin(axis=1))
        return np.unique(np.concatenate(candidates))

    def _compute_pair_values(
        self, first: IntArray, partners: IntArray, is_allowed: BoolArray, seen_penalties: FloatArray
    ) -> FloatArray:
        """Return the log gains with their bonuses, in shape (len(first), len(partners)).

        `is_allowed` has that shape, and `seen_penalties` has one entry for each of `partners`.
        """
        is_below_minimum = self._counts < self._required_counts
        joins_components = self._components[partners] != self._components[first, None]
        is_weak_link = self._weak_labels[partners] != self._weak_labels[first, None]
        # A teacher who has seen all of their own class can link it only by seeing some again.
        is_link = joins_components | is_weak_link
        has_unseen_link = (is_link & is_allowed & (seen_penalties == 0)).any(axis=1, keepdims=True)
        values: FloatArray = (
            np.log(self._gain_model.compute_gains(first, partners))
            + joins_components * (_JOIN_BONUS if is_below_minimum.any() else _FINAL_JOIN_BONUS)
            + is_weak_link * _WEAK_LINK_BONUS
            + is_below_minimum[partners] * _BELOW_MINIMUM_BONUS
            - seen_penalties * (has_unseen_link | ~is_link)
        )
        return values


def _stack_pairs(pairs: Sequence[Pair]) -> IntArray:
    """Return `pairs` in shape (len(pairs), 2)."""
    return np.array(pairs, np.intp).reshape(-1, 2)


def _encode_pairs(submission_count: int, first: IntArray, second: IntArray) -> IntArray:
    """Return a unique code for each unordered pair of indices in `first` and `second`."""
    return np.minimum(first, second).astype(np.int64) * submission_count + np.maximum(first, second)


def _find_largest(values: FloatArray, count: int) -> IntArray:
    """Return the indices of the `count` largest `values`, or of all if there are fewer."""
    return np.argpartition(-values, min(count, len(values)) - 1)[:count]


def _insert_sorted(sorted_values: IntArray, values: IntArray) -> IntArray:
    values = np.sort(values)
    return np.insert(sorted_values, np.searchsorted(sorted_values, values), values)


def _count_occurrences(sorted_values: IntArray, values: IntArray) -> IntArray:
    return np.searchsorted(sorted_values, values, "right") - np.searchsorted(sorted_values, values)
