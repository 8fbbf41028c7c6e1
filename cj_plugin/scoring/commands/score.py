"""The `score` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from cj_plugin.errors import UserError
from cj_plugin.runtime.garbage_collection import collect_garbage_rarely
from cj_plugin.scoring.commands.common import (
    MISSING_EXTRA_MESSAGE,
    NamedScoresOption,
    print_csv,
    require_extra,
    require_named_predictor,
)

if TYPE_CHECKING:
    from collections.abc import Sequence

    from cj_plugin.predictions import ScorerResult, ScoringRequest

_UNREADABLE_REASON = ": it has no prose of the student's own, or is unlike any essay"


@collect_garbage_rarely()
def score_texts(
    essays: Annotated[
        Path, Argument(help="A table with `submission_id` and `text`, or files named by id.")
    ],
    scorer: Annotated[str | None, Option(help="A scorer's name, or its directory.")] = None,
    language: Annotated[str | None, Option(help="Chooses the scorer, such as nl.")] = None,
    prompt: Annotated[str | None, Option(help="The task. A copy of it earns nothing.")] = None,
    named_scores: NamedScoresOption = False,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The encoding of text files. [default: detected]")
    ] = None,
) -> None:
    """Predict the scores of one assignment's texts, as CSV."""
    from cj_plugin.console.escaping import escape_control_characters
    from cj_plugin.io.table_writer import format_csv
    from cj_plugin.io.text_reader import read_texts
    from cj_plugin.plugins.manager import load_plugins
    from cj_plugin.plugins.predictors import collect_named_scores
    from cj_plugin.predictions import ScoringRequest, SubmissionText, UnreadableText

    if named_scores:
        require_named_predictor()
    source = read_texts(essays, encoding)
    for note in source.notes:
        echo(escape_control_characters(note), err=True)
    texts = source.index_by_id()
    request = ScoringRequest(
        assignment_id=essays.stem,
        texts=tuple(
            SubmissionText(submission_id=submission_id, text=text)
            for submission_id, text in texts.items()
        ),
        prompt=prompt,
        language=language,
        scorer=scorer,
    )
    predictions = _predict_scores(request)
    if predictions is None and not named_scores:
        raise UserError(MISSING_EXTRA_MESSAGE)
    scores = {
        key: round(score, 4) for key, score in _select_class_scores(predictions or ()).items()
    }
    reasons = {
        result.submission_id: _UNREADABLE_REASON
        for result in predictions or ()
        if isinstance(result, UnreadableText)
    }
    named_by_id = collect_named_scores(load_plugins(), request) if named_scores else {}
    names = sorted({name for row in named_by_id.values() for name in row})
    unscored = [
        f"{submission_id} got no prediction{reasons.get(submission_id, '')}."
        for submission_id in texts
        if submission_id not in (named_by_id if predictions is None else scores)
    ]
    for problem in (*source.unreadable, *unscored):
        echo(f"Not scored: {escape_control_characters(problem)}", err=True)
    rows = [
        (
            submission_id,
            scores.get(submission_id),
            *map(named_by_id.get(submission_id, {}).get, names),
        )
        for submission_id in texts
        if submission_id in scores or submission_id in named_by_id
    ]
    header = format_csv([("submission_id", "score", *names)]) if names else "submission_id,score\n"
    print_csv(header + format_csv(rows))


def _predict_scores(request: "ScoringRequest") -> "Sequence[ScorerResult] | None":
    """Return the predictions for `request`, whose `scorer` may be a directory, or None."""
    from cj_plugin.plugins.manager import load_plugins
    from cj_plugin.plugins.predictors import check_scorer_name, collect_predictions
    from cj_plugin.scoring.card import CARD_FILENAME

    if request.scorer and Path(request.scorer, CARD_FILENAME).is_file():
        require_extra()
        from cj_plugin.scoring.scorer import Scorer
        from cj_plugin.scoring.settings import load_scoring_settings

        return Scorer(Path(request.scorer), load_scoring_settings()).predict(request)
    check_scorer_name(load_plugins(), request.scorer)
    return collect_predictions(load_plugins(), request)


def _select_class_scores(results: "Sequence[ScorerResult]") -> dict[str, float]:
    """Return the scores in `results` by id, without passages that are off the class's topic."""
    from cj_plugin.measures.class_topic import find_off_topic_passages
    from cj_plugin.predictions import filter_predictions

    predictions = filter_predictions(results)
    passages = [prediction.suspect_passage for prediction in predictions]
    indices = set(find_off_topic_passages([p.topic for p in predictions], passages))
    return {
        prediction.submission_id: (passage if passage and index in indices else prediction).score
        for index, (prediction, passage) in enumerate(zip(predictions, passages, strict=True))
    }
