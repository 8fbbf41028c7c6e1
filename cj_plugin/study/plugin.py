"""The plugin that registers `cj-plugin simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from cj_plugin.errors import UserError
from cj_plugin.hookspecs import hookimpl
from cj_plugin.io.options import InputOptions


@hookimpl
def cj_register_commands(app: Typer) -> None:
    app.command("simulate")(simulate_assessments)


def simulate_assessments(
    judgments: Annotated[
        Path | None,
        Argument(help="A finished assignment's export. Without one, true scores are synthetic."),
    ] = None,
    texts: Annotated[
        Path | None, Option("--texts", help="Its texts: a table or a directory.")
    ] = None,
    predictions: Annotated[
        Path | None, Option(help="A table with submission_id and one column for each predictor.")
    ] = None,
    machine_judge: Annotated[
        list[str] | None,
        Option(metavar="ID", help="A judge that is a model, to measure its saving. Repeatable."),
    ] = None,
    scorer: Annotated[str | None, Option(metavar="NAME", help="The text model to use.")] = None,
    language: Annotated[str | None, Option(metavar="CODE", help="The texts' language.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="ROLE=HEADER", help="Name a column, as for analyse.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The encoding of text files. [default: detected]")
    ] = None,
    synthetic_squared_correlation: Annotated[
        float | None,
        Option(
            "--synthetic", min=0, max=1, help="Generate predictions with this squared correlation."
        ),
    ] = None,
    known_truth: Annotated[
        bool, Option("--known-truth", help="Simulate judges, with each pairing strategy.")
    ] = False,
    submission_count: Annotated[
        int, Option("--submissions", min=3, max=5000, help="The number of synthetic true scores.")
    ] = 135,
    run_count: Annotated[
        int, Option("--runs", min=1, max=1000, help="The number of runs of each model.")
    ] = 20,
    max_comparisons: Annotated[
        float,
        Option("--most", min=1, max=100, help="Comparisons per submission by simulated judges."),
    ] = 16,
    target_reliability: Annotated[
        float, Option("--target", min=0.01, max=0.99, help="The reliability at which to stop.")
    ] = 0.7,
    output_directory: Annotated[
        Path, Option("--out", help="The directory for curves and plots.")
    ] = Path("study"),
) -> None:
    """Show how many judgments each model would have needed."""
    # Imported here so that other commands do not load Matplotlib at startup.
    from cj_plugin.study.command import SimulationOptions, run_simulation

    if (texts or predictions) and (not judgments or synthetic_squared_correlation is not None):
        raise UserError(
            "--texts needs a file of judgments, and cannot be used with --synthetic. "
            "The same holds for --predictions."
        )
    if not judgments and (machine_judge or scorer or language or column or encoding):
        raise UserError("The options that describe an export need a file of judgments.")
    inputs = None
    if judgments is not None:
        inputs = InputOptions(
            judgments=judgments,
            texts=texts,
            predictions=predictions,
            machine_judge=machine_judge,
            scorer=scorer,
            language=language,
            column=column,
            encoding=encoding,
        )
    options = SimulationOptions(
        known_truth=known_truth,
        synthetic_squared_correlation=synthetic_squared_correlation,
        submission_count=submission_count,
        run_count=run_count,
        max_comparisons=max_comparisons,
        target_reliability=target_reliability,
        output_directory=output_directory,
    )
    run_simulation(inputs, options)
