"""The plugin against a scripted server: limits, faults and privacy."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Lock
from types import SimpleNamespace

import pytest

from cj_plugin.errors import UserError
from cj_plugin.plugins.predictors import check_named_predictors, predict_texts
from cj_plugin.scoring.language_model import client, plugin
from cj_plugin.testing import hooks_with
from tests.broker import find_free_port
from tests.support.chat_server import ChatServer, Response, build_completion
from tests.support.length_predictors import LengthScorer, build_request

ESSAY = "a private sentence from an essay"


@pytest.fixture
def server(configure_language_model, logs, caplog):
    caplog.set_level("DEBUG")
    with ChatServer() as chat_server:
        configure_language_model(url=chat_server.url, model="org/rater", attempts=1)
        yield chat_server
    assert ESSAY not in str(logs) + str([r.getMessage() for r in caplog.get_records("call")])


def rate_texts(texts, **settings):
    """Return the named scores of `texts`, after asserting that the scorer predicted each."""
    result = predict_texts(hooks_with(plugin, LengthScorer()), build_request(texts, **settings))
    assert len(result.predictions) == len(texts)
    return result.named_scores


def test_disabled_by_default(configure_language_model):
    configure_language_model()
    assert not check_named_predictors(hooks_with(plugin))
    assert rate_texts([ESSAY]) == {}


def test_request_has_the_key_from_the_file_and_no_id(server, configure_language_model, tmp_path):
    (tmp_path / "key").write_text("from-file\n")
    extra_body = '{"logprobs": null, "reasoning_effort": "none"}'
    configure_language_model(api_key_file=tmp_path / "key", extra_body=extra_body)
    assert check_named_predictors(hooks_with(plugin))
    ((name, score),) = rate_texts([ESSAY], prompt="Describe a town.")["text-0"].items()
    (request,) = server.requests
    assert (score, "/org/rater@" in name) == (7, True)
    assert (request.path, request.essay) == ("/v1/chat/completions", ESSAY)
    assert request.headers["authorization"] == "Bearer from-file"
    assert (request.body["model"], request.body["reasoning_effort"]) == ("org/rater", "none")
    assert "logprobs" not in request.body
    assert "Describe a town." in str(request.body)
    assert "text-0" not in str(request)
    assert "class-7" not in str(request)


def test_key_for_another_service_is_not_sent(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unrelated")
    assert rate_texts([ESSAY])
    assert "unrelated" not in str(server.requests)


def test_name_changes_with_everything_that_sets_the_scale(server, configure_language_model):
    def get_name(text=ESSAY, **settings):
        (name,) = rate_texts([text], **settings)["text-0"]
        return name

    assert get_name() == get_name("another essay")
    names = [get_name(), get_name(prompt="Another task")]
    server.respond = lambda _: build_completion(model="replaced")
    names.append(get_name())
    server.respond = lambda _: build_completion(probabilities={"7": 1})
    names.append(get_name())
    configure_language_model(model="another")
    assert len({*names, get_name()}) == 5


def test_concurrency_limit_covers_all_threads(server, configure_language_model):
    configure_language_model(concurrency=3)
    barrier, lock, counts = Barrier(3, timeout=20), Lock(), [0]

    def respond_in_threes(_):
        with lock:
            counts.append(counts[-1] + 1)
        barrier.wait()
        time.sleep(0.05)
        with lock:
            counts.append(counts[-1] - 1)
        return build_completion()

    server.respond = respond_in_threes
    with ThreadPoolExecutor(2) as pool:
        assert list(map(len, pool.map(rate_texts, [[ESSAY] * 6] * 2))) == [6, 6]
    assert max(counts) == 3


def test_retry_waits_as_long_as_retry_after_says(server, configure_language_model):
    configure_language_model(attempts=2)
    responses = iter([Response(status=429, headers=[("Retry-After", "1")]), build_completion()])
    server.respond = lambda _: next(responses)
    assert rate_texts([ESSAY])
    first, second = server.requests
    assert second.received_at - first.received_at >= 1


def advance_clock(monkeypatch, seconds):
    monkeypatch.setattr(
        client, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + seconds)
    )


def test_long_retry_after_suspends_all_requests(server, configure_language_model, monkeypatch):
    configure_language_model(attempts=3, concurrency=1)
    server.respond = lambda _: Response(status=429, headers=[("Retry-After", "600")])
    assert rate_texts([ESSAY] * 3) == {}
    server.respond = lambda _: build_completion()
    advance_clock(monkeypatch, 500)
    assert (rate_texts([ESSAY]), len(server.requests)) == ({}, 1)
    advance_clock(monkeypatch, 601)
    assert rate_texts([ESSAY])


def test_failing_endpoint_opens_the_circuit_until_it_recovers(
    server, configure_language_model, monkeypatch, logs
):
    configure_language_model(concurrency=1)
    server.respond = lambda _: Response(ESSAY.encode(), 503)
    assert rate_texts([ESSAY] * 50) == {}
    assert len(server.requests) == client.MAX_CONSECUTIVE_FAILURES
    assert "HTTP 503" in logs[-1]["reason"]
    server.respond = lambda _: build_completion()
    advance_clock(monkeypatch, client.OPEN_CIRCUIT_SECONDS)
    assert len(rate_texts([ESSAY] * 5)) == 5


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (Response(f'{{"error": {{"message": "{ESSAY}"}}}}'.encode(), 400), "HTTP 400"),
        (Response(ESSAY.encode(), 500), "HTTP 500"),
        (Response(status=307, headers=[("Location", "/elsewhere")]), "HTTP 307"),
        (Response(f"<html>{ESSAY}\xff".encode("latin-1")), "not a chat completion"),
        (Response(b'{"choices": []}'), "not a chat completion"),
        (Response(b"{", headers=[("Content-Length", "100")]), "connection"),
        (build_completion(ESSAY), "not a rating"),
    ],
    ids=["refused", "crashed", "redirected", "html", "no choices", "truncated", "echoed"],
)
def test_invalid_response_costs_only_its_own_rating(server, logs, response, reason):
    server.respond = lambda request: response if request.essay == ESSAY else build_completion()
    assert set(rate_texts(["one", ESSAY, "three"])) == {"text-0", "text-2"}
    assert [request.path for request in server.requests] == ["/v1/chat/completions"] * 3
    (entry,) = logs
    assert reason in entry["reason"]


@pytest.mark.parametrize("sends_whitespace", [False, True])
def test_endless_response_times_out(server, configure_language_model, logs, sends_whitespace):
    def generate_chunks():
        while not server.closed.wait(0.02):
            yield b" " * sends_whitespace

    configure_language_model(timeout=0.3)
    server.respond = lambda _: Response(generate_chunks())
    assert rate_texts([ESSAY]) == {}
    assert "timed out" in logs[-1]["reason"]


def test_closed_port_costs_no_other_prediction(server, configure_language_model, logs):
    configure_language_model(url=f"http://127.0.0.1:{find_free_port()}/v1")
    assert rate_texts([ESSAY] * 2) == {}
    assert "connection" in logs[-1]["reason"]


def test_blank_and_overlong_texts_are_not_sent(server, configure_language_model):
    configure_language_model(max_characters=len(ESSAY))
    assert set(rate_texts([" \n", ESSAY + ".", ESSAY])) == {"text-2"}
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"model": ""}, "Set both"),
        ({"timout": 3}, "CJ_LANGUAGE_MODEL__TIMOUT is not a setting"),
        ({"api_key_file": "absent"}, "CJ_LANGUAGE_MODEL__API_KEY_FILE"),
        ({"api_key_file": __file__}, "one line"),
        ({"url": "http://user:secret@127.0.0.1/v1"}, "must not hold credentials"),
        ({"url": "127.0.0.1:8000"}, "CJ_LANGUAGE_MODEL__URL"),
    ],
)
def test_invalid_setting_fails_at_start_up(server, configure_language_model, settings, expected):
    configure_language_model(**settings)
    with pytest.raises(UserError, match=expected) as error_info:
        check_named_predictors(hooks_with(plugin))
    assert "secret" not in str(error_info.value)
