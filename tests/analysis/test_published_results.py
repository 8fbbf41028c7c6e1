"""Compare `analyse` and `replay` on real judgments with the published results."""

import json

import pandas as pd
import pytest
from scipy.stats import spearmanr

from cj_plugin.io.event_log import format_event_line
from cj_plugin.testing import Events
from tests.conftest import SHARED

LOGS = [path.stem for path in sorted(SHARED.glob("judgments/sirt/*.csv"))] or ["absent"]


@pytest.mark.parametrize("log", LOGS)
def test_published_log_reproduces_ssr_and_ranking(cj, shared, log):
    directory = shared / "judgments"
    published = pd.read_csv(directory / "published.csv", index_col="log").loc[log]
    rows = pd.read_csv(directory / f"{log}.csv", dtype=str, keep_default_na=False).iloc[:, 1:]
    is_invalid = rows.eq("N/A").any(axis=1) | (rows.nunique(axis=1) == 1)

    result = cj("analyse", directory / f"{log}.csv", "--json")

    (estimate,) = result.get_payloads("reliability-estimated")
    assert [rejection["line"] for rejection in result.get_payloads("event-rejected")] == list(
        rows.index[is_invalid] + 2
    )
    assert estimate["judgments"] == published.judgments - is_invalid.sum()
    assert estimate["ssr"] == pytest.approx(published.ssr, abs=0.015 if is_invalid.any() else 0.002)
    if published.submissions >= 20 and published.adaptive == "FALSE":
        published_scores = pd.read_csv(
            directory / "sirt" / f"{log}.csv", dtype={"individual": str}
        ).dropna(subset="individual")
        actual_scores = result.scores
        scores = [actual_scores[name]["score"] for name in published_scores.individual]
        assert spearmanr(scores, published_scores.theta).statistic >= 0.94


def test_no_more_marking_export_reproduces_published_ssr(cj, shared):
    result = cj("analyse", shared / "exports" / "no-more-marking.csv")
    assert "42 submissions, 840 judgments" in result.out
    assert "SSR that platforms show is 0.889" in result.out


def test_comproved_author_ids_exclude_no_judgment(cj, shared):
    result = cj("analyse", shared / "exports" / "comproved.xlsx")
    assert "239 submissions, 1,454 judgments by 209 judges" in result.out
    assert "Left out" not in result.out


def test_replay_runs_real_texts_and_real_judgments_to_a_stop(cj, shared, tmp_path):
    arguments = pd.read_csv(shared / "arguments" / "arguments.csv")
    topic = arguments.topic[0]
    texts = arguments[arguments.topic == topic]
    judgments = pd.read_csv(shared / "arguments" / "judgments.csv.gz").query("topic == @topic")
    events = Events(topic)
    submissions = [{"submission_id": row.id, "text": row.text} for row in texts.itertuples()]
    log = [events.created(submissions=submissions)]
    for row in judgments.sample(600, random_state=0).itertuples():
        pair = (row.a2, row.a1) if row.value == "a2" else (row.a1, row.a2)
        log.append(events.judgment(*pair, row.judge, tie=row.value == "equal"))
    (tmp_path / "log.jsonl").write_text("".join(map(format_event_line, log)))

    result = cj("replay", "log.jsonl", "--every", 20)

    estimates = result.get_payloads("reliability-estimated")
    assert [estimate["judgments"] for estimate in estimates][:30] == list(range(20, 601, 20))
    assert estimates[0]["predictions"] == {"predicted": len(texts)}
    assert not estimates[0]["recommendation"]["stop"]
    recommendations = result.get_payloads("stopping-recommended")
    assert [payload["recommendation"]["stop"] for payload in recommendations] == [True]
    assert not any(json.dumps(text)[1:40] in result.out + result.err for text in texts.text)
