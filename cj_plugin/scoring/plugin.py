"""The built-in scorer's hooks. Every command imports this module, so heavy imports are deferred."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cj_plugin.hookspecs import hookimpl
from cj_plugin.scoring.extras import has_scorer_extra

if TYPE_CHECKING:
    import typer

    from cj_plugin.predictions import ScorerResult, ScoringRequest


@hookimpl(trylast=True)
def cj_predict_scores(request: ScoringRequest) -> list[ScorerResult] | None:
    """Predict with the scorer that `request` names, or else with the one for its language."""
    if not has_scorer_extra():
        return None
    from cj_plugin.scoring.registry import get_registry

    return get_registry().predict(request)


@hookimpl
def cj_list_scorers() -> list[str]:
    """Return the bundled scorer's name and the configured ones, without loading a model."""
    from cj_plugin.scoring.settings import DEFAULT_SCORER_NAME, load_scoring_settings

    return sorted({DEFAULT_SCORER_NAME, *map(str.lower, load_scoring_settings().scorers)})


@hookimpl
def cj_register_commands(app: typer.Typer) -> None:
    """Add `score`, `train`, `evaluate` and `augment`."""
    from cj_plugin.scoring.commands import score, training

    app.command("score")(score.score_texts)
    app.command("train")(training.train_scorer)
    app.command("evaluate")(training.evaluate_scorers)
    app.command("augment")(training.augment_essays)
