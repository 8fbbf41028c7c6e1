import docx
import pytest
from matplotlib.figure import Figure

from cj_plugin.errors import UserError
from cj_plugin.io.text_reader import read_texts


def write_pdf(path, text):
    figure = Figure()
    figure.text(0.1, 0.5, text)
    figure.savefig(path, format="pdf")


def test_directory_yields_supported_documents_and_lists_unreadable_files(tmp_path):
    (tmp_path / "007.txt").write_bytes("\ufeffEén\r\ntwee".encode())
    document = docx.Document()
    document.add_paragraph("Before")
    document.add_table(1, 1).cell(0, 0).text = "In a table"
    document.add_paragraph("After")
    document.save(tmp_path / "word.DOCX")
    write_pdf(tmp_path / "printed.pdf", "Printed words")
    write_pdf(tmp_path / "scan.pdf", "")
    (tmp_path / "broken.docx").write_text("secret words")
    (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8")
    (tmp_path / "long.txt").write_text("x" * 100_001)
    (tmp_path / "~$word.docx").write_text("Word's lock file")

    texts = read_texts(tmp_path)

    assert texts.index_by_id() == {
        "007": "Eén\ntwee",
        "printed": "Printed words",
        "word": "Before\nIn a table\nAfter",
    }
    expected = [
        "broken.docx is damaged",
        "long.txt is longer",
        "photo.jpg is not",
        "scan.pdf has no",
    ]
    assert all(part in line for part, line in zip(expected, texts.unreadable, strict=True))
    assert "secret" not in str(texts)


def test_two_texts_for_one_id_are_rejected(tmp_path):
    (tmp_path / "t.csv").write_text("submission_id,text\na,one\na,two\n")
    with pytest.raises(UserError, match="'a' has two different texts"):
        read_texts(tmp_path / "t.csv").index_by_id()


def test_empty_directory_is_rejected(tmp_path):
    with pytest.raises(UserError, match="no usable text"):
        read_texts(tmp_path)
