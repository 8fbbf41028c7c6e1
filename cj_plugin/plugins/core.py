"""The core plugin, which is always loaded. Imports are deferred to keep `--help` fast."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cj_plugin.hookspecs import hookimpl

if TYPE_CHECKING:
    from cj_plugin.events.decoding import Message
    from cj_plugin.events.incoming import Event, PairRequest
    from cj_plugin.events.outgoing import Reason
    from cj_plugin.views import Assignment, Estimate


@hookimpl(trylast=True)
def cj_decode_event(message: Message) -> list[Event]:
    from cj_plugin.events.decoding import decode_cloud_event

    event = decode_cloud_event(message)
    return [] if event is None else [event]


@hookimpl(tryfirst=True)
def cj_reasons_to_continue(assignment: Assignment, estimate: Estimate) -> list[Reason]:
    from cj_plugin.policies.stopping import find_reasons_to_continue
    from cj_plugin.policies.working_estimate import get_working_estimate

    return list(find_reasons_to_continue(assignment, get_working_estimate(estimate)))


@hookimpl(trylast=True)
def cj_suggest_pairs(
    assignment: Assignment, estimate: Estimate, request: PairRequest
) -> list[tuple[str, str]]:
    from cj_plugin.policies.pairing import suggest_pairs
    from cj_plugin.policies.working_estimate import get_working_estimate

    return suggest_pairs(assignment, get_working_estimate(estimate), request)
