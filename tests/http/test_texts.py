import io

import docx
from matplotlib.figure import Figure

from cj_plugin.hashing import hash_text
from cj_plugin.testing import Events
from tests.support.deployment import wait_until
from tests.support.simulated_assignment import SimulatedAssignment

ESSAY = "Reading shows us how other people live, and that is why we should read more. " * 3


def build_documents():
    """Return the content type and the bytes of `ESSAY` in each format."""
    word_file, pdf_file, document, figure = io.BytesIO(), io.BytesIO(), docx.Document(), Figure()
    document.add_paragraph(ESSAY)
    document.save(word_file)
    figure.text(0, 0.5, ESSAY, wrap=True)
    figure.savefig(pdf_file, format="pdf")
    return [
        ("text/plain; charset=utf-8", ESSAY.encode()),
        ("application/octet-stream", word_file.getvalue()),
        ("application/pdf", pdf_file.getvalue()),
    ]


def test_the_text_of_each_type_of_document_is_scored(api):
    def put_document(submission_id, content_type, content):
        url = f"/assignments/documents/submissions/{submission_id}/document"
        return api.client.put(url, content=content, headers={"content-type": content_type})

    documents = build_documents()
    assert put_document("s0", *documents[0]).status_code == 404
    api.send_events(Events("documents").created(["s0"]))
    for index, document in enumerate(documents):
        response = put_document(f"s{index}", *document)
        assert response.status_code == 202, response.text
    assert put_document("s3", "image/png", b"\x89PNG").status_code == 415
    assert put_document("s3", "text/plain", b" ").status_code == 422
    assert put_document("s3", "application/pdf", documents[1][1][:100]).status_code == 422

    api.wait_for_estimate("documents", predictions={"predicted": 3})
    assert hash_text(ESSAY.strip()).encode() in api.read_database_files()


def test_a_text_that_ends_the_scorers_process_fails_alone(api):
    texts = ["One essay.", "This ends the process.", "Another essay."]
    api.send_events(SimulatedAssignment("crash", 3).create_opening_event(texts))
    api.wait_for_estimate("crash", predictions={"predicted": 2, "failed": 1})


def test_unscored_texts_survive_a_kill_and_leave_the_files_once_scored(stopped_api):
    api, stall_file = stopped_api, stopped_api.directory / "stall-scorer"
    stall_file.touch()
    api.start_service(CJ_WORKER__BUFFER_MIB="0.1")
    assignment, early = SimulatedAssignment("stored", 30), Events("early")
    texts = [f"<essay> {index} " * (1 + index**2) for index in range(30)]
    api.send_events(
        early.event("cj.submission-added", submission_id="a", text="<essay> before its creation"),
        assignment.create_opening_event([*texts[:28], "<withdrawn>", "<replaced>"]),
        assignment.create_event("submission-withdrawn", submission_id="s28"),
        assignment.create_event("submission-updated", submission_id="s29", text="<essay>" * 9000),
    )
    late_text = assignment.create_event("submission-added", submission_id="x", text="Late.")
    refusal = api.post_event(late_text)
    assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
    assert api.post_event(assignment.create_judgment()).status_code == 202
    wait_until(lambda: b"<replaced>" not in api.read_database_files())
    assert b"<withdrawn>" not in api.read_database_files()
    assert b"<essay>" in api.read_database_files()

    api.kill_service()
    stall_file.unlink()
    api.start_service().send_events(early.created())
    api.wait_for_estimate("stored", predictions={"predicted": 29})
    api.wait_for_estimate("early", predictions={"predicted": 1})
    wait_until(lambda: b"<essay>" not in api.read_database_files())
