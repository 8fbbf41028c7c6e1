"""The update job, which builds an estimate's events, and the check before they are published."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.final_results import store_final_results
from cj_plugin.engine.update.criteria import compute_assignment_estimate
from cj_plugin.engine.update.estimation import SamplerCache, sample_judges_only_posterior
from cj_plugin.engine.update.pair_answers import answer_pair_requests, build_pair_payloads
from cj_plugin.engine.update.payloads import (
    build_estimate_payload,
    build_judge_payloads,
    build_score_payloads,
)
from cj_plugin.engine.update.snapshot import Snapshot
from cj_plugin.events.outgoing import (
    CustomEvent,
    Payload,
    Reason,
    ScoresUpdated,
    StoppingRecommended,
)
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.policies.stopping import find_reasons_to_continue
from cj_plugin.policies.working_estimate import WorkingEstimate
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.records import (
    PairRequestRecord,
    PublicationRecord,
    ResultsRequestRecord,
    SubmissionRecord,
)


class CachedEstimate(NamedTuple):
    """A converged estimate, which serves every later snapshot with the same `key`."""

    key: tuple[object, ...]
    estimate: WorkingEstimate
    is_exact: bool
    """Whether scores were due, so that the model was brought fully up to date."""


class UpdateContext(NamedTuple):
    """What an update needs beside its snapshot."""

    cached_estimate: CachedEstimate | None = None
    results_requests: tuple[ResultsRequestRecord, ...] = ()
    has_more_pair_requests: bool = False
    """Whether open pair requests were left out of the snapshot, for later updates."""
    split_reason: Reason | None = None
    min_revision: int = 1


@dataclass(frozen=True)
class Update:
    """An update that is ready to publish. It has no outputs if nothing has changed."""

    assignment_id: str
    estimate: WorkingEstimate
    publication: PublicationRecord
    outputs: list[Payload | CustomEvent]
    answered_requests: list[PairRequestRecord]
    next_update_at: float
    """When the outputs could change without a further event; infinity if they cannot."""
    context: UpdateContext
    """That of the job, with the estimate to cache."""
    is_unconverged: bool = False
    """Whether the scores would have been final if their draws had converged."""

    @property
    def has_scores(self) -> bool:
        return any(isinstance(output, ScoresUpdated) for output in self.outputs)


def run_update(
    snapshot: Snapshot, cache: SamplerCache, hooks: HookDispatcher, context: UpdateContext
) -> Update:
    """Do all the slow work of updating `snapshot` in `context`. It modifies only `cache`."""
    assignment, previous = snapshot.assignment, snapshot.previous_publication
    estimate, cached_estimate = _get_estimate(snapshot, cache, hooks, context.cached_estimate)
    # Final scores wait for the predictions that they depend on, and end the answering of requests.
    is_final_due = (
        assignment.closed
        and not context.has_more_pair_requests
        and all(reason.code != "predictions-awaited" for reason in _get_reasons(estimate))
    )
    judges_only_posterior = None
    if is_final_due:
        judges_only_posterior = sample_judges_only_posterior(snapshot, estimate, cache)
    final = bool(judges_only_posterior and judges_only_posterior.converged and estimate.converged)
    is_unconverged = is_final_due and not final
    context = context._replace(cached_estimate=cached_estimate)
    next_update_at = _get_next_update_time(snapshot, estimate, is_unconverged)
    if context.split_reason:
        estimate = _replace_reasons(estimate, (context.split_reason, *_get_reasons(estimate)))
    recommendation = estimate.recommendation
    assert recommendation is not None
    publishes_scores = (
        final
        or bool(context.results_requests)
        or (recommendation.stop and not previous.stop)
        or (
            previous.scores_fingerprint != snapshot.input_fingerprint
            and (is_unconverged or snapshot.timing.are_scores_due)
        )
    )
    publication = PublicationRecord(
        revision=previous.revision,
        stop=recommendation.stop,
        reasons=tuple(reason.code for reason in recommendation.reasons),
        stopping_fingerprint=snapshot.stopping_fingerprint,
        input_fingerprint=snapshot.input_fingerprint,
        scores_fingerprint=(
            snapshot.input_fingerprint if publishes_scores else previous.scores_fingerprint
        ),
        final=final,
        recheck=next_update_at < math.inf,
    )
    update = Update(
        assignment.assignment_id,
        estimate,
        previous,
        [],
        [],
        next_update_at,
        context,
        is_unconverged,
    )
    if publication == previous and not (snapshot.open_requests or context.results_requests):
        return update

    revision = max(previous.revision + 1, context.min_revision)
    outputs: list[Payload | CustomEvent] = [build_estimate_payload(estimate, revision)]
    if recommendation.stop != previous.stop:
        outputs.append(
            StoppingRecommended(
                revision=revision, recommendation=recommendation, reliability=estimate.reliability
            )
        )
    if publishes_scores:
        if judges_only_posterior is None:
            judges_only_posterior = sample_judges_only_posterior(snapshot, estimate, cache)
        outputs += build_score_payloads(snapshot, estimate, judges_only_posterior, revision, final)
        outputs += build_judge_payloads(estimate, revision)
    answers = answer_pair_requests(snapshot, estimate, hooks)
    outputs += build_pair_payloads(snapshot, estimate, answers, revision)
    outputs += hooks.estimate_updated(assignment, estimate.view)
    publication = publication._replace(revision=revision)
    return replace(update, publication=publication, outputs=outputs, answered_requests=answers)


def is_stale(state: AssignmentState, update: Update) -> bool:
    """Return whether changes to `state` since its snapshot make `update` unsafe to publish."""
    publication, submissions = update.publication, state.get_records(SubmissionRecord)
    pairs = (pair for request in update.answered_requests for pair in request.pairs or ())
    return (
        (publication.stop and publication.stopping_fingerprint != state.stopping_fingerprint)
        or (publication.final and publication.input_fingerprint != state.input_fingerprint)
        or (publication.final and len(state.open_requests) > len(update.answered_requests))
        or any(submissions[submission_id].withdrawn for pair in pairs for submission_id in pair)
    )


def record_update(state: AssignmentState, update: Update, now: float, changes: ChangeSet) -> None:
    """Add the events of `update` to `changes`, and store in `state` what they report."""
    revision = update.publication.revision
    if update.outputs:
        changes.put_record(state, update.publication)
        changes.add_events(state.assignment_id, revision, update.outputs, revision, now)
    for request in update.answered_requests:
        changes.put_record(state, request)
    for results_request in update.context.results_requests:
        changes.remove_record(state, results_request)
    if update.publication.final:
        changes.remove_records(state, ResultsRequestRecord)
        store_final_results(state, update.outputs, changes)


def _get_estimate(
    snapshot: Snapshot, cache: SamplerCache, hooks: HookDispatcher, cached: CachedEstimate | None
) -> tuple[WorkingEstimate, CachedEstimate | None]:
    """Return the estimate of `snapshot`, and what to cache. If `cached` fits, only hooks run."""
    key = (
        snapshot.input_fingerprint,
        snapshot.is_stop_active,
        snapshot.awaits_events,
        snapshot.awaits_predictions,
    )
    is_exact = snapshot.timing.are_scores_due
    if cached is not None and cached.key == key and (cached.is_exact or not is_exact):
        view = replace(cached.estimate, recommendation=None).view
        reasons = hooks.reasons_to_continue(snapshot.assignment, view)
        return _replace_reasons(cached.estimate, tuple(reasons)), cached
    estimate = compute_assignment_estimate(snapshot, cache, hooks)
    # The check of a `fixed-prior` stop reports unconverged draws as a probability of 0.
    fits = estimate, *(criterion.estimate for criterion in estimate.criteria)
    is_reusable = estimate.converged and all(fit.learned_prior_probability != 0 for fit in fits)
    return estimate, CachedEstimate(key, estimate, is_exact) if is_reusable else None


def _get_reasons(estimate: WorkingEstimate) -> tuple[Reason, ...]:
    assert estimate.recommendation is not None
    return estimate.recommendation.reasons


def _replace_reasons(estimate: WorkingEstimate, reasons: tuple[Reason, ...]) -> WorkingEstimate:
    assert estimate.recommendation is not None
    fields: dict[str, object] = {"stop": not reasons, "reasons": reasons}
    if not reasons:
        fields |= {f"judgments_remaining{suffix}": 0 for suffix in ("", "_low", "_high")}
    return replace(estimate, recommendation=estimate.recommendation.model_copy(update=fields))


def _get_next_update_time(
    snapshot: Snapshot, estimate: WorkingEstimate, is_unconverged: bool
) -> float:
    timing, times = snapshot.timing, [math.inf]
    if snapshot.awaits_events:
        times.append(timing.pending_deadline)
    if snapshot.awaits_predictions:
        times.append(timing.prediction_deadline)
    # More sampling, or another result from a hook, could be all that the stop lacks.
    core_reasons = find_reasons_to_continue(snapshot.assignment, estimate)
    if is_unconverged or (
        _get_reasons(estimate) and all(r.code == "sampler-not-converged" for r in core_reasons)
    ):
        times.append(timing.recheck_at)
    return min(times)
