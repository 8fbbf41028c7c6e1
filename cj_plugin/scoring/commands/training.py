"""The commands that read scored essays: `train`, `evaluate` and `augment`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, echo

from cj_plugin.console.option_groups import expand_option_group
from cj_plugin.errors import UserError
from cj_plugin.scoring.commands.common import (
    NamedScoresOption,
    print_csv,
    require_extra,
    require_named_predictor,
)
from cj_plugin.scoring.datasets.translation_route import DEFAULT_PIVOT, TranslationRoute
from cj_plugin.scoring.options import DatasetOptions

if TYPE_CHECKING:
    from cj_plugin.scoring.card import EvaluationMetrics
    from cj_plugin.scoring.datasets.augmentation import Augmentation
    from cj_plugin.scoring.training import TrainingConfig

_DEFAULT_HEAD_NAME = "own"
_LENGTH_ONLY = "length only"
_AUGMENT_HEADER = ("assignment", "submission_id", "origin", "language", "prompt", "score", "text")


class AugmentationMethod(StrEnum):
    """How essays are added."""

    BACK_TRANSLATION = "back-translation"
    DUPLICATE = "duplicate"


ModelOption = Annotated[
    str | None, Option(help="A Hugging Face model or directory, in place of the recipe's.")
]
OverridesOption = Annotated[
    list[str] | None, Option("--set", metavar="FIELD=VALUE", help="Change a field of the recipe.")
]
AugmentOption = Annotated[AugmentationMethod | None, Option(help="Add essays to the training set.")]
PivotOption = Annotated[str, Option(help="The language to translate through.")]
TranslatorsOption = Annotated[
    list[str] | None,
    Option(
        "--translator", help="A Marian or T5 model; give two for the forward and backward steps."
    ),
]


@expand_option_group
def train_scorer(
    options: DatasetOptions,
    out: Annotated[Path, Option(help="The directory to save the scorer in.")],
    recipe: Annotated[str, Option(help="default, de-vrindt-robbert, gunduz, ...")] = "default",
    model: ModelOption = None,
    overrides: OverridesOption = None,
    augment: AugmentOption = None,
    pivot: PivotOption = DEFAULT_PIVOT,
    translator: TranslatorsOption = None,
    credit: Annotated[str | None, Option(help="Whose data it is, for the card.")] = None,
    replace: Annotated[bool, Option("--replace", help="Replace the scorer in --out.")] = False,
    add_to: Annotated[
        str | None,
        Option(metavar="SCORER", help="Keep this scorer's heads, such as default's, and add one."),
    ] = None,
    head: Annotated[str | None, Option(help="The new head's name. [default: own]")] = None,
) -> None:
    """Train a scorer on finished assignments. Run it again to resume."""
    if add_to and (recipe != "default" or model or overrides):
        raise UserError("--add-to uses that scorer's recipe. Omit --recipe, --model and --set.")
    config = _build_config(
        recipe, model, overrides, _build_augmentation(augment, pivot, translator)
    )
    from cj_plugin.scoring import added_heads, training
    from cj_plugin.scoring.datasets.loading import read_essays
    from cj_plugin.scoring.metrics_table import format_metrics_table
    from cj_plugin.scoring.scorer import check_destination, save_scorer

    check_destination(out, replace)
    head_name = _DEFAULT_HEAD_NAME if head is None else head
    added_heads.check_head_name(head_name)
    essays = read_essays(options)
    if add_to:
        base = _find_scorer_directory(add_to)
        card = added_heads.add_head(essays, base, head_name, out, config.augmentation, credit)
    else:
        trained_model, card = training.train_scorer(essays, config, credit)
        save_scorer(trained_model, added_heads.name_head(card, head) if head else card, out)
    echo(f"Saved in {out}. Metrics: {card.method}.", err=True)
    print_csv(format_metrics_table({recipe: card.metrics, _LENGTH_ONLY: card.length_only}))


@expand_option_group
def evaluate_scorers(
    options: DatasetOptions,
    scorer: Annotated[
        list[str] | None, Option(help="A scorer's name or directory. Repeatable.")
    ] = None,
    recipe: Annotated[
        str | None, Option(help="Train this on all the assignments but one, each in turn.")
    ] = None,
    model: ModelOption = None,
    overrides: OverridesOption = None,
    named_scores: NamedScoresOption = False,
    heads: Annotated[bool, Option("--heads", help="Include each head of a scorer.")] = False,
) -> None:
    """Compare scorers on unseen assignments, with text length as the baseline."""
    require_extra()
    if named_scores:
        require_named_predictor()
    if (model or overrides) and not recipe:
        raise UserError("--model and --set change a recipe. Give --recipe as well.")
    config = _build_config(recipe, model, overrides, None) if recipe else None
    from cj_plugin.plugins.manager import load_plugins
    from cj_plugin.plugins.predictors import check_scorer_name
    from cj_plugin.scoring.datasets.essays import filter_originals, filter_readable
    from cj_plugin.scoring.datasets.loading import read_essays
    from cj_plugin.scoring.evaluation import evaluate_scorer
    from cj_plugin.scoring.metrics import compute_metrics, predict_length_baseline
    from cj_plugin.scoring.metrics_table import format_metrics_table
    from cj_plugin.scoring.plugin_evaluation import (
        evaluate_named_predictors,
        evaluate_plugin_scorer,
    )
    from cj_plugin.scoring.settings import DEFAULT_SCORER_NAME, load_scoring_settings

    essays = filter_readable(filter_originals(read_essays(options)))
    metrics: dict[str, list[EvaluationMetrics]] = {}
    plugin_names = set()
    for name in scorer or ([] if config else [DEFAULT_SCORER_NAME]):
        directory = _find_scorer_directory(name)
        if directory.exists():
            head_metrics = evaluate_scorer(directory, essays, load_scoring_settings())
            metrics[name] = head_metrics.pop("")
            metrics |= {f"{name}/{head}": rows for head, rows in head_metrics.items() if heads}
        else:
            check_scorer_name(load_plugins(), name)
            metrics[name] = evaluate_plugin_scorer(load_plugins(), name, essays)
            plugin_names.add(name)
    if named_scores:
        named_metrics = evaluate_named_predictors(load_plugins(), essays)
        metrics |= named_metrics
        plugin_names.update(named_metrics)
    if config:
        from cj_plugin.scoring.training import evaluate_leave_one_out

        metrics[f"{config.name} (left out)"] = list(evaluate_leave_one_out(essays, config))
    metrics[_LENGTH_ONLY] = compute_metrics(essays, predict_length_baseline(essays))
    print_csv(format_metrics_table(metrics, plugin_names))


@expand_option_group
def augment_essays(
    options: DatasetOptions,
    method: Annotated[
        AugmentationMethod, Option(help="`duplicate` is the control.")
    ] = AugmentationMethod.BACK_TRANSLATION,
    pivot: PivotOption = DEFAULT_PIVOT,
    translator: TranslatorsOption = None,
) -> None:
    """Print a table of scored essays, with copies added at underrepresented scores."""
    augmentation = _build_augmentation(method, pivot, translator)
    from cj_plugin.io.table_writer import format_csv
    from cj_plugin.scoring.datasets.augmentation import generate_augmented_essays
    from cj_plugin.scoring.datasets.essays import filter_originals
    from cj_plugin.scoring.datasets.loading import read_essays
    from cj_plugin.scoring.settings import load_scoring_settings

    essays = filter_originals(read_essays(options))
    essays += generate_augmented_essays(essays, augmentation, 0, load_scoring_settings())
    rows = [
        (e.assignment, e.submission_id, e.origin, e.language, e.prompt, e.score, e.text)
        for e in essays
    ]
    print_csv(format_csv([_AUGMENT_HEADER, *rows]))


def _find_scorer_directory(name_or_directory: str) -> Path:
    from cj_plugin.scoring.registry import get_registry

    return get_registry().directories.get(name_or_directory.lower(), Path(name_or_directory))


def _build_config(
    name: str, model: str | None, overrides: list[str] | None, augmentation: "Augmentation | None"
) -> "TrainingConfig":
    from cj_plugin.scoring.recipes import get_recipe

    if malformed := [override for override in overrides or () if "=" not in override]:
        raise UserError(f"--set takes FIELD=VALUE, not {malformed[0]!r}.")
    fields = dict(override.split("=", 1) for override in overrides or ())
    recipe = get_recipe(name, fields | ({"model": model} if model else {}))
    require_extra()
    from cj_plugin.scoring.settings import load_scoring_settings
    from cj_plugin.scoring.training import TrainingConfig

    return TrainingConfig(name, recipe, load_scoring_settings(), augmentation)


def _build_augmentation(
    method: AugmentationMethod | None, pivot: str, translators: list[str] | None
) -> "Augmentation | None":
    require_extra()
    from cj_plugin.scoring.datasets.augmentation import Augmentation

    models = translators or []
    if len(models) > 2 or (models and method != AugmentationMethod.BACK_TRANSLATION):
        raise UserError("--translator is for back-translation, and takes one model or two.")
    route = TranslationRoute(pivot.lower(), *models[:1], *models[-1:])
    return Augmentation(method.value, route) if method else None
