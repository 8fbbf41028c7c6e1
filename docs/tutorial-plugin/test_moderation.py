from pathlib import Path

import cj_moderation

from cj_plugin.testing import Events, message, run

LINES = Path(__file__).with_name("messages.jsonl").read_bytes().splitlines()
MESSAGES = [message(line) for line in LINES]


def test_stop_is_blocked_until_the_moderator_signs_off():
    assert run(MESSAGES, cj_moderation).reason_codes == ["moderation"]
    sign_off = message({"number": 200, "task": "poems", "action": "sign-off"})
    assert run([*MESSAGES, sign_off], cj_moderation).stop


def test_duplicate_message_counts_once():
    assert run(MESSAGES * 2, cj_moderation).last().judgments == len(MESSAGES) - 1


def test_assignment_without_moderation_is_unaffected():
    assert run(map(message, Events().until_reliable()), cj_moderation).stop
