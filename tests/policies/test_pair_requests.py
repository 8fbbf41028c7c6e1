"""Repeated requests, what one judge is shown, and the reason for a short answer."""

from collections import Counter
from itertools import combinations
from pathlib import Path

import pytest

from cj_plugin.hookspecs import hookimpl
from cj_plugin.measures.pair_selection import PairSelector
from cj_plugin.testing import Events, message, run

CASES_DIRECTORY = Path(__file__).parents[1] / "cases" / "events"
builder = Events()


def build_request(judge_id, count):
    return builder.event("cj.pairs-requested", judge_id=judge_id, count=count)


def get_answers(inputs, *plugins):
    return run(inputs, *plugins).all("cj.pairs-suggested")


def replay_case(name):
    return get_answers(map(message, (CASES_DIRECTORY / name).read_bytes().splitlines()))


def format_pairs(answer):
    return sorted("".join(sorted(pair)) for pair in answer.pairs)


def count_submissions(answer):
    return Counter(submission_id for pair in answer.pairs for submission_id in pair)


class FixedPairs:
    """A plugin that answers its first request with `pairs`, and leaves the others to the core."""

    def __init__(self, *pairs):
        self._answers = iter([pairs])

    @hookimpl
    def cj_suggest_pairs(self):
        return next(self._answers, None)


def test_repeated_request_returns_the_unjudged_pairs():
    first, second = replay_case("repeated_request.jsonl")
    assert (format_pairs(first), first.reason) == (["bc", "bd", "cd"], None)
    assert (format_pairs(second), second.reason.code) == (["bd", "cd"], "pairs-exhausted")


def test_late_submission_appears_once_in_an_answer():
    (answer,) = replay_case("same_submission_repeated.jsonl")
    counts = count_submissions(answer)
    assert counts["late"] == 1
    assert len(counts) == 6


def test_outstanding_pairs_come_first_in_their_original_order():
    requests = [build_request("t", count) for count in (2, 1, 4)]
    first, smaller, larger = get_answers([builder.created("abcdefgh"), *requests])
    assert smaller.pairs == first.pairs[:1]
    assert larger.pairs[:2] == first.pairs
    assert len(count_submissions(larger)) == 8


@pytest.mark.parametrize(
    "changes",
    [
        [builder.event("cj.submission-withdrawn", submission_id="a")],
        [builder.event("cj.submission-updated", submission_id="a", author_ids=["t"])],
        [builder.judgment("b", "a", "t")],
        [builder.event("cj.judge-excluded", judge_id="t"), builder.judgment("a", "b", "t")],
    ],
    ids=["withdrawn", "own work", "judged", "judged while excluded"],
)
def test_outstanding_pair_is_replaced_when_it_cannot_be_judged(changes):
    inputs = [builder.created("abcdefg"), build_request("t", 2), *changes, build_request("t", 2)]
    _, answer = get_answers(inputs, FixedPairs(("a", "b"), ("c", "d")))
    assert answer.pairs[0] == ("c", "d")
    is_b_unseen = not any(change.type == "cj.judgment-recorded" for change in changes)
    assert set(answer.pairs[1]) < set("befg" if is_b_unseen else "efg")


def test_outstanding_pair_remains_when_another_judge_has_judged_it():
    inputs = [builder.created("abcd"), build_request("t", 1), builder.judgment("a", "b", "other")]
    _, answer = get_answers([*inputs, build_request("t", 1)], FixedPairs(("a", "b")))
    assert answer.pairs == (("a", "b"),)


def test_judge_gets_unseen_submissions_even_if_seen_ones_have_fewer_comparisons():
    others = [builder.judgment(*pair, "other") for pair in combinations("cdefgh", 2)]
    own = [builder.judgment("a", "c", "t"), builder.judgment("b", "d", "t")]
    (answer,) = get_answers([builder.created("abcdefgh"), *others, *own, build_request("t", 2)])
    assert sorted(count_submissions(answer)) == list("efgh")


def test_submissions_repeat_evenly_when_an_answer_needs_more_than_there_are():
    (answer,) = get_answers([builder.created("abcdefgh"), build_request("t", 8)])
    assert len(set(format_pairs(answer))) == 8
    assert max(count_submissions(answer).values()) <= 3
    assert len({i for pair in answer.pairs[:4] for i in pair}) == 8


def test_judge_never_gets_a_judged_pair():
    judged = [builder.judgment(*pair, "t") for pair in combinations("abc", 2)]
    requests = [build_request("t", 1), build_request("other", 3)]
    own, other = get_answers([builder.created("abc"), *judged, *requests])
    assert [own.request_id, other.request_id] == [request.id for request in requests]
    assert (own.pairs, own.reason.code) == ((), "pairs-exhausted")
    assert (format_pairs(other), other.reason) == (["ab", "ac", "bc"], None)


@pytest.mark.parametrize("authors", [[], ["u"], ["t", "u"], ["t", "t", "u"]])
def test_empty_answer_reports_too_few_submissions(authors):
    submissions = [{"submission_id": i, "author_ids": [a]} for i, a in enumerate(authors)]
    (answer,) = get_answers([builder.created(submissions=submissions), build_request("t", 1)])
    assert (answer.pairs, answer.reason.code) == ((), "too-few-submissions")


def test_short_answer_of_a_plugin_is_attributed_to_the_plugin():
    (answer,) = get_answers([builder.created("abcd"), build_request("t", 2)], FixedPairs())
    assert (answer.pairs, answer.reason.code) == ((), "plugin-limited")


def test_request_before_creation_is_answered_after_creation():
    request = build_request("t", 1)
    (answer,) = get_answers([request, builder.created("ab"), request])
    assert format_pairs(answer) == ["ab"]


def test_one_selector_answers_all_requests_of_an_update(monkeypatch):
    selectors = []

    def create_selector(*arguments):
        selectors.append(PairSelector(*arguments))
        return selectors[-1]

    monkeypatch.setattr("cj_plugin.policies.pairing.PairSelector", create_selector)
    requests = [build_request(f"t{index}", 1) for index in range(4)]
    answers = get_answers([*requests, builder.created("abcdefgh")])
    assert len(selectors) == 1
    assert len(sum(map(count_submissions, answers), Counter())) == 8
