"""The options and checks that the scoring commands share."""

from typing import Annotated

from typer import Option, echo

from cj_plugin.errors import UserError
from cj_plugin.scoring.extras import has_scorer_extra

MISSING_EXTRA_MESSAGE = "No scorer is installed. Install cj-plugin with its `scorer` extra."

NamedScoresOption = Annotated[
    bool,
    Option("--named-scores", help="Include plugins' named predictors, such as a language model."),
]


def require_extra() -> None:
    """Raise `UserError` unless the `scorer` extra is installed."""
    if not has_scorer_extra():
        raise UserError(MISSING_EXTRA_MESSAGE)


def require_named_predictor() -> None:
    """Raise `UserError` unless a plugin's named predictor is enabled."""
    from cj_plugin.plugins.manager import load_plugins
    from cj_plugin.plugins.predictors import check_named_predictors

    if not check_named_predictors(load_plugins()):
        raise UserError(
            "--named-scores: no named predictor is enabled. Set CJ_LANGUAGE_MODEL__URL, or install "
            "a plugin that implements cj_predict_named_scores."
        )


def print_csv(table: str) -> None:
    """Write `table` to standard output in UTF-8, whatever the console's encoding."""
    echo(table.encode(), nl=False)
