"""The `plan` command. Imports are deferred so that `--help` starts quickly."""

from cj_plugin.console.option_groups import expand_option_group
from cj_plugin.planning.options import PlanOptions
from cj_plugin.runtime.garbage_collection import collect_garbage_rarely


@expand_option_group
@collect_garbage_rarely()
def plan_assessment(options: PlanOptions) -> None:
    """Say before judging how many judgments and hours each judge will need."""
    from cj_plugin.planning.run import run_plan

    run_plan(options)
