"""Loading files with only the bundled export reader, and listing what was loaded."""

from pathlib import Path

from cj_adapters.exports import plugin as exports_plugin
from cj_plugin.events import incoming
from cj_plugin.io.loading import load_input
from cj_plugin.io.options import InputOptions
from cj_plugin.io.submissions import get_added_submissions
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.plugins.manager import create_manager

CASES = Path(__file__).parents[1] / "cases"
HOOKS = HookDispatcher(create_manager(exports_plugin))


def load_file(path, **options):
    return load_input(InputOptions(path, **options), HOOKS)


def list_judgments(loaded):
    return [event.data for event in loaded.events if isinstance(event, incoming.JudgmentRecorded)]


def list_submissions(loaded):
    """Return the submissions in `loaded`, keyed by id."""
    return {
        item.submission_id: item for event in loaded.events for item in get_added_submissions(event)
    }
