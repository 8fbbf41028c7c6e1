"""`scoring-v1.jsonl` was written by release 0.1.0, from `REQUEST` and `REPLIES`. Never edit it."""

from pathlib import Path

from cj_adapters.kafka.client.factory import RECORD_BYTES
from cj_adapters.kafka.scoring_codec import (
    decode_reply,
    decode_request,
    encode_reply,
    encode_request,
)
from cj_adapters.service.scoring_queue import ScoringTask, merge_tasks
from cj_plugin import limits
from cj_plugin.engine.prediction_replies import build_replies
from cj_plugin.predictions import Prediction, ScoringRequest, SubmissionText

RELEASED_REQUEST, *RELEASED_REPLIES = (
    Path(__file__).with_name("scoring-v1.jsonl").read_bytes().splitlines()
)
REQUEST = ScoringRequest(
    assignment_id="class-4b",
    texts=[
        SubmissionText(submission_id="s1", text='Één "opstel"\n😀'),
        SubmissionText(submission_id="s2", text="A text that fails."),
    ],
    prompt="Describe a journey.",
    language="nl",
    scorer="dutch",
)
REPLIES = list(
    build_replies(
        REQUEST,
        [Prediction(submission_id="s1", score=0.25, features=[1.5, -2.0], scorer_version="v7")],
    )
)


def test_a_request_of_version_1_is_decoded_and_encoded_byte_for_byte():
    assert decode_request(RELEASED_REQUEST) == (REQUEST, 5)
    assert list(encode_request(REQUEST, 5)) == [RELEASED_REQUEST]


def test_replies_of_version_1_are_decoded_and_encoded_byte_for_byte():
    decoded = [decode_reply(value) for value in RELEASED_REPLIES]

    assert [reply.prediction.score for reply in decoded] == [0.25, None]
    assert decoded == REPLIES
    assert [encode_reply(reply) for reply in REPLIES] == RELEASED_REPLIES


def test_the_largest_valid_request_is_split_into_records_within_the_broker_limit():
    longest_id, prompt = "\x01" * limits.ID_CHARACTERS, "\x01" * limits.PROMPT_CHARACTERS
    for length in limits.TEXT_CHARACTERS, 6942, 10:
        texts = [SubmissionText(submission_id=longest_id, text="\x01" * length)] * 33
        request = ScoringRequest(
            assignment_id=longest_id, texts=texts, prompt=prompt, scorer=longest_id
        )
        records = list(encode_request(request, 5))
        parts, partitions = zip(*map(decode_request, records), strict=True)
        assert max(map(len, records)) < RECORD_BYTES - 1000
        assert merge_tasks([ScoringTask(0, part, 5) for part in parts]) == request
        assert set(partitions) == {5}
