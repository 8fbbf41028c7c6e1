import unicodedata

from cj_plugin.events.decoding import make_event
from cj_plugin.io.submissions import get_added_submissions
from cj_plugin.io.text_matching import attach_texts
from cj_plugin.io.text_reader import Text, Texts, read_texts


def build_created_event(subject, *submission_ids):
    submissions = [{"submission_id": submission_id} for submission_id in submission_ids]
    return make_event("cj.assignment-created", subject, subject, "/t", submissions=submissions)


def get_attached_texts(matching):
    return {
        (event.subject, item.submission_id): item.text
        for event in matching.events
        for item in get_added_submissions(event)
        if item.text
    }


def test_matching_ignores_suffix_case_and_unicode_normalization():
    entries = [
        Text("one", "1", suffix=".txt"),
        Text(unicodedata.normalize("NFD", "ZOË"), "2", suffix=".docx"),
        Text("7", "3"),
    ]
    matching = attach_texts([build_created_event("a", "one.pdf", "Zoë", "007")], Texts(entries))
    assert get_attached_texts(matching) == {("a", "one.pdf"): "1", ("a", "Zoë"): "2"}
    assert (matching.unmatched, matching.without_text) == (["7"], ["007"])


def test_ambiguous_text_is_not_attached():
    events = [build_created_event("a", "essay.pdf (Ann)", "essay.pdf (Bo)", "twice")]
    entries = [Text("essay", "?", suffix=".pdf"), Text("Bo", "B"), Text("twice", "1")]
    matching = attach_texts(events, Texts([*entries, Text("twice", "2")]))
    assert get_attached_texts(matching) == {("a", "essay.pdf (Bo)"): "B"}
    assert matching.ambiguous == ["essay.pdf fits 2 submissions", "twice has 2 different texts"]


def test_id_in_two_assignments_requires_assignment_id():
    events = [build_created_event("a", "1", "2"), build_created_event("b", "1", "2")]
    entries = [Text("1", "A", "a"), Text("1", "B", "b"), Text("2", "?")]
    matching = attach_texts(events, Texts(entries))
    assert get_attached_texts(matching) == {("a", "1"): "A", ("b", "1"): "B"}
    assert matching.ambiguous == ["2 fits 2 submissions"]


def test_text_from_another_assignment_is_not_attached(tmp_path):
    (tmp_path / "t.csv").write_text("task,id,text\nspring,1,A\nautumn,1,B\nautumn,2,C\n")
    matching = attach_texts(
        [build_created_event("spring", "1", "2")], read_texts(tmp_path / "t.csv")
    )
    assert get_attached_texts(matching) == {("spring", "1"): "A"}
