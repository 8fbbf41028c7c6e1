"""A plugin that blocks or raises where a test requests it. Its scorer counts characters."""

import os
import signal
import time
from pathlib import Path

from threadpoolctl import threadpool_info

from cj_plugin.events.outgoing import CustomEvent
from cj_plugin.hookspecs import hookimpl
from cj_plugin.predictions import Prediction
from cj_plugin.views import Assignment


def inject_engine_faults():
    """Make the engine raise for one event id, and the sampler for one title."""
    from cj_plugin.engine import engine, intake

    def _handle_event_with_fault(state, event, *rest, handle_event=intake.handle_event):
        handle_event(state, event, *rest)
        if event.id == "breaks-the-engine":
            raise KeyError("a secret")
        marker = Path(os.environ["FAULT_DIRECTORY"]) / "engine-failed-once"
        if event.id == "fails-once" and not marker.exists():
            marker.touch()
            raise KeyError("a secret")

    def _run_update_with_fault(snapshot, *rest, run_update=engine.run_update):
        if snapshot.assignment.settings.title == "breaks the sampler":
            raise KeyError("a secret")
        return run_update(snapshot, *rest)

    intake.handle_event, engine.run_update = _handle_event_with_fault, _run_update_with_fault


if "INJECT_ENGINE_FAULTS" in os.environ:
    inject_engine_faults()


def _block_while_file_exists(name):
    while (Path(os.environ["FAULT_DIRECTORY"]) / name).exists():
        time.sleep(0.05)


@hookimpl
def cj_estimate_updated(assignment: Assignment):
    _block_while_file_exists(f"stall-update-{assignment.assignment_id}")
    if assignment.settings.title == "count threads":
        threads = [pool["num_threads"] for pool in threadpool_info()]
        return [CustomEvent(type="test.threads", data={"threads": threads})]
    return None


@hookimpl
def cj_judgment_recorded(assignment):
    _block_while_file_exists(f"stall-loop-{assignment.assignment_id}")
    if assignment.settings.title == "hook fails":
        raise RuntimeError


@hookimpl
def cj_predict_scores(request):
    _block_while_file_exists("stall-scorer")
    for item in request.texts:
        if "kills the worker" in item.text:
            os.kill(os.getpid(), signal.SIGKILL)
        attempt_marker = Path(os.environ["FAULT_DIRECTORY"]) / f"tried-{item.submission_id}"
        if "always fails" in item.text or (
            "fails once" in item.text and not attempt_marker.exists()
        ):
            attempt_marker.touch()
            raise RuntimeError(item.text)
    time.sleep(0.02)
    return [
        Prediction(submission_id=item.submission_id, score=len(item.text) / 100, scorer_version="1")
        for item in request.texts
    ]
