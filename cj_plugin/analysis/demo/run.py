"""The demo: a simulated platform that requests pairs, and simulated judges."""

from importlib import resources
from pathlib import Path

import numpy as np

from cj_plugin.analysis.formatting import format_probability
from cj_plugin.analysis.history import ReliabilityPoint
from cj_plugin.analysis.output.printing import print_paragraph
from cj_plugin.analysis.output.terminal import print_analysis
from cj_plugin.analysis.report.rendering import render_report
from cj_plugin.analysis.results import build_analysis, filter_payloads
from cj_plugin.console.progress import show_spinner
from cj_plugin.engine.synchronous import SynchronousRunner
from cj_plugin.events import incoming, outgoing
from cj_plugin.io.event_log import format_event_line
from cj_plugin.io.file_writer import write_directory, write_file
from cj_plugin.io.table_reader import read_table
from cj_plugin.io.table_writer import format_csv
from cj_plugin.measures.reliability import compute_squared_correlation
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.study.simulated_judges import Panel
from cj_plugin.testing import Events

PROMPT = "Should schools ban smartphones during the school day?"
NOTICE = "The essays are model-written and the judges are simulated."
JUDGE_COUNT = 5
PAIRS_PER_REQUEST = 5
TARGET_RELIABILITY = 0.8
TRUE_SCORE_STD = 1.5
"""The standard deviation of the true scores, in logits."""
MAX_REQUESTS = 200
SEED = 1


def run_demo(
    hooks: HookDispatcher, report_path: Path | None, output_directory: Path | None
) -> bool:
    """Judge until a stop is recommended or `MAX_REQUESTS` is reached; return whether it was.

    If given, `report_path` receives the report and `output_directory` the demo's input files.
    """
    with resources.as_file(resources.files(__package__) / "essays.csv") as path:
        table = read_table(path)
    texts = dict(zip(table.get_column("submission_id"), table.get_column("text"), strict=True))
    quality = np.array(table.get_column("model_labelled_quality"), float)
    true_scores = TRUE_SCORE_STD * (quality - quality.mean()) / quality.std()
    print_paragraph(
        f'{len(texts)} essays on "{PROMPT}", '
        f"to be judged to a reliability of {TARGET_RELIABILITY:.2f}."
    )
    print_paragraph(NOTICE)
    print_paragraph(
        "The first run downloads the text model and compiles the sampler.", err=True, dim=True
    )

    platform = _SimulatedPlatform(
        SynchronousRunner(hooks, every=None), texts, Panel.create(true_scores, JUDGE_COUNT, SEED)
    )
    history = platform.judge_until_stop()
    analysis = build_analysis(platform.runner, platform.received)
    print_paragraph()
    print_analysis(analysis)
    result = analysis.results[0]
    scores = {score.submission_id: score.score for score in result.scores}
    true_reliability = compute_squared_correlation(
        [scores[submission_id] for submission_id in texts], true_scores
    )
    print_paragraph()
    print_paragraph(
        "Against the quality that drove the simulated judges, "
        f"the reliability is {true_reliability:.2f}."
    )
    print_paragraph(
        "These essays are easy to rank. `cj-plugin simulate` measures the saving on real ones."
    )
    if report_path:
        write_file(report_path, render_report(analysis, [history], NOTICE).encode())
    if output_directory:
        write_directory(output_directory, platform.build_exports())
    return result.estimate.recommendation.stop


class _SimulatedPlatform:
    """A platform that communicates with the engine only through events."""

    def __init__(self, runner: SynchronousRunner, texts: dict[str, str], panel: Panel) -> None:
        self.runner = runner
        self.received: list[outgoing.OutgoingEvent] = []
        self._sent: list[incoming.Event] = []
        self._events = Events("smartphones")
        self._texts = texts
        self._panel = panel

    def judge_until_stop(self) -> list[ReliabilityPoint]:
        """Let the judges request and judge pairs in rotation; print and return the reliability."""
        submissions = [
            {"submission_id": submission_id, "text": text}
            for submission_id, text in self._texts.items()
        ]
        settings = {"title": "Smartphones at school", "prompt": PROMPT, "language": "en"}
        self._send_event(
            self._events.created(
                submissions=submissions, target_reliability=TARGET_RELIABILITY, **settings
            )
        )
        with show_spinner("Scoring the essays"):
            history = [self._update_estimate()]
        print_paragraph()
        print_paragraph(
            "Judgments  Reliability".ljust(50) + "Probability that the target is met", bold=True
        )
        for request_index in range(MAX_REQUESTS + 1):
            estimate = history[-1]
            recommendation, mean = estimate.recommendation, estimate.reliability.mean
            is_finished = recommendation.stop or request_index == MAX_REQUESTS
            if is_finished or request_index % 2 == 0:
                bar = "#" * round(30 * mean)
                probability = format_probability(recommendation.probability)
                print_paragraph(f"{estimate.judgments:9}  {mean:.2f} {bar:.<30}    {probability}")
            if is_finished:
                break
            self._judge_pairs(request_index % len(self._panel))
            history.append(self._update_estimate())
        self.received += self.runner.finish_log()
        return [ReliabilityPoint.from_estimate(estimate) for estimate in history]

    def build_exports(self) -> dict[str, str]:
        """Return the contents of the files that a platform would export, keyed by file name."""
        judgments = [e.data for e in self._sent if isinstance(e, incoming.JudgmentRecorded)]
        rows = [(judgment.judge_id, judgment.winner, judgment.loser) for judgment in judgments]
        return {
            "judgments.csv": format_csv([("judge", "winner", "loser"), *rows]),
            "essays.csv": format_csv([("submission_id", "text"), *self._texts.items()]),
            "events.jsonl": "".join(map(format_event_line, self._sent)),
        }

    def _judge_pairs(self, judge_index: int) -> None:
        submission_ids, judge_id = list(self._texts), f"judge-{judge_index + 1}"
        self._send_event(
            self._events.event("cj.pairs-requested", judge_id=judge_id, count=PAIRS_PER_REQUEST)
        )
        for pair in filter_payloads(self.received, outgoing.PairsSuggested)[-1].pairs:
            winner, loser = self._panel.judge_pair(judge_index, *map(submission_ids.index, pair))
            self._send_event(
                self._events.judgment(submission_ids[winner], submission_ids[loser], judge_id)
            )

    def _send_event(self, event: incoming.Event) -> None:
        self._sent.append(event)
        self.received += self.runner.process_input(event)

    def _update_estimate(self) -> outgoing.ReliabilityEstimated:
        self.received += self.runner.update_assignment(self._events.assignment_id)
        return filter_payloads(self.received, outgoing.ReliabilityEstimated)[-1]
