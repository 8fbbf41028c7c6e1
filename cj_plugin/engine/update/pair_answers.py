"""The answers to an update's open pair requests."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cj_plugin.engine.update.snapshot import Snapshot
from cj_plugin.events.incoming import PairRequest
from cj_plugin.events.outgoing import PairsSuggested, Reason
from cj_plugin.measures.pair_selection import Pair
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.policies.pair_history import PairHistory
from cj_plugin.policies.working_estimate import WorkingEstimate
from cj_plugin.state.records import PairRequestRecord


def answer_pair_requests(
    snapshot: Snapshot, estimate: WorkingEstimate, hooks: HookDispatcher
) -> list[PairRequestRecord]:
    """Return each open request of `snapshot` with the pairs that `hooks` give at `estimate`."""
    if not snapshot.open_requests:
        return []
    history = _build_pair_history(snapshot, estimate)
    view = replace(estimate, pair_history=history).view
    answers = []
    for record in snapshot.open_requests:
        request = PairRequest(judge_id=record.judge_id, count=record.requested_count)
        pairs = hooks.suggest_pairs(snapshot.assignment, view, request)
        history.record_suggestions(record.judge_id, _index_pairs(estimate, record.judge_id, pairs))
        answers.append(record._replace(pairs=tuple(pairs), answered_at=snapshot.timing.now))
    return answers


def build_pair_payloads(
    snapshot: Snapshot, estimate: WorkingEstimate, answers: list[PairRequestRecord], revision: int
) -> list[PairsSuggested]:
    """Return the data of one `cj.pairs-suggested` for each of `answers`, at `revision`."""
    is_short = [len(answer.pairs or ()) < answer.requested_count for answer in answers]
    history = _build_pair_history(snapshot, estimate) if any(is_short) else None
    return [
        PairsSuggested(
            revision=revision,
            judge_id=answer.judge_id,
            request_id=answer.request_id,
            pairs=answer.pairs or (),
            reason=_explain_short_answer(answer, estimate, history) if history and short else None,
        )
        for answer, short in zip(answers, is_short, strict=True)
    ]


def _explain_short_answer(
    answer: PairRequestRecord, estimate: WorkingEstimate, history: PairHistory
) -> Reason:
    """Return why `answer` has fewer pairs than were requested."""
    own_work = estimate.indices_by_author.get(answer.judge_id, frozenset())
    available_count = estimate.submission_count - len(own_work)
    if available_count < 2:
        return Reason(
            code="too-few-submissions",
            message="A pair needs 2 submissions that the judge did not write; "
            f"the assignment has {available_count}.",
        )
    used_pairs = [
        *history.get_judged_pairs(answer.judge_id).tolist(),
        *_index_pairs(estimate, answer.judge_id, answer.pairs or ()),
    ]
    possible_count = math.comb(available_count, 2)
    if len({frozenset(pair) for pair in used_pairs if own_work.isdisjoint(pair)}) == possible_count:
        return Reason(
            code="pairs-exhausted",
            message=f"The judge has judged every other possible pair, of {possible_count} in all.",
        )
    return Reason(
        code="plugin-limited",
        message=f"cj_suggest_pairs returned {len(answer.pairs or ())} of the "
        f"{answer.requested_count} requested pairs.",
    )


def _build_pair_history(snapshot: Snapshot, estimate: WorkingEstimate) -> PairHistory:
    """Return the judgments and the unexpired answers of `snapshot`, indexed as in `estimate`."""
    # Judgments that do not count are included, or an excluded judge would get one pair forever.
    rows = snapshot.rows
    indices = snapshot.submission_index.look_up_indices(snapshot.submission_labels)
    judged_pairs = np.column_stack([indices[rows["winner"]], indices[rows["loser"]]])
    is_judged = ~rows["retracted"] & (judged_pairs.min(axis=1) >= 0)
    history = PairHistory(
        snapshot.judge_ids,
        rows["judge"][is_judged].astype(np.intp),
        judged_pairs[is_judged],
        snapshot.assignment.settings.machine_judges,
    )
    suggested_pairs = defaultdict[str, list[tuple[str, str]]](list)
    for answer in snapshot.answered_requests:
        suggested_pairs[answer.judge_id] += answer.pairs or ()
    for judge_id, pairs in suggested_pairs.items():
        history.record_suggestions(judge_id, _index_pairs(estimate, judge_id, pairs))
    return history


def _index_pairs(
    estimate: WorkingEstimate, judge_id: str, id_pairs: Iterable[tuple[str, str]]
) -> list[Pair]:
    """Return `id_pairs` as indices, without any that hold withdrawn work or that of `judge_id`."""
    indices, own_work = estimate.submission_indices, estimate.indices_by_author.get(judge_id)
    pairs = [(indices[a], indices[b]) for a, b in id_pairs if a in indices and b in indices]
    return [pair for pair in pairs if not own_work or own_work.isdisjoint(pair)]
