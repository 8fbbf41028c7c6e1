"""The rules for an assignment whose events arrive on more than one partition.

The partition with the first creation is its home, which keeps publishing but gives no stop. A copy
on another partition publishes nothing and rejects its events, until it is released.
"""

from cj_plugin.events import incoming
from cj_plugin.events.decoding import RejectedError
from cj_plugin.events.outgoing import Reason
from cj_plugin.state.assignment import AssignmentState


def get_home_partition(state: AssignmentState | None) -> int | None:
    """Return the assignment's home, if `state` is a copy on another partition."""
    placement = state.placement if state else None
    return placement.home_partition if placement else None


def is_suppressed(state: AssignmentState) -> bool:
    """Return whether `state` is a copy that must not publish.

    A copy that published before the split was detected continues, so that it withdraws its stop.
    """
    return get_home_partition(state) is not None and not state.publication.revision


def check_partition(state: AssignmentState, event: incoming.Event) -> None:
    """Raise `RejectedError` for `event` if `state` is a suppressed copy."""
    if is_suppressed(state):
        reason = (
            f"the assignment is on partition {get_home_partition(state)}; send its events to that "
            "same partition"
        )
        raise RejectedError(reason, "subject", event)


def describe_copy(state: AssignmentState, home: int) -> str:
    """Return the report about `state`, a copy of the assignment on the partition `home`."""
    return (
        f"the assignment is also on partition {home}, which does not count the "
        f"{len(state.processed_events)} events on this one and gives no stop; resend them to that "
        "same partition, then send cj.partition-released to this one"
    )


def find_split_reason(state: AssignmentState) -> Reason | None:
    """Return the reason that blocks a stop while other partitions hold events of `state`."""
    if state.placement is None or not state.placement.other_partitions:
        return None
    numbers = ", ".join(map(str, state.placement.other_partitions[:10]))
    message = f"Events of this assignment are also on partition {numbers}, and are not counted."
    return Reason(code="assignment-split", message=message)
