import pytest

from cj_plugin import limits
from cj_plugin.errors import UserError
from cj_plugin.io.documents.extraction import extract_text
from tests.support.documents import FULL_PAGE_IMAGE, build_docx, build_pdf, show_text
from tests.support.inputs import CASES, list_submissions, load_file

WHITE = '<w:color w:val="FFFFFF"/>'
LONG_TEXT = " ".join(["word"] * 120)


def build_paragraph(run_properties="", paragraph_properties=""):
    return (
        f"<w:p><w:pPr>{paragraph_properties}</w:pPr>"
        f"<w:r><w:rPr>{run_properties}</w:rPr><w:t>candidate</w:t></w:r></w:p>"
    )


def test_document_cases_give_the_text_that_a_judge_sees():
    loaded = load_file(CASES / "tables" / "judgments.csv", texts=CASES / "documents")
    assert {key: item.text for key, item in list_submissions(loaded).items()} == {
        "s1": "Name: Ann. Write your essay in the box.\n\nTHE WHOLE ESSAY IS IN THIS TEXT BOX.",
        "s2": "Kept inserted end",
        "s3": "Before\ncell one\ncell two\nAfter\nin customXml",
        "s4": None,
    }


TEXT_BOX = f"<w:txbxContent>{build_paragraph()}</w:txbxContent>"
DARK_CELL = '<w:tbl><w:tr><w:tc><w:tcPr><w:shd w:fill="1F3864"/></w:tcPr>{}</w:tc></w:tr></w:tbl>'


@pytest.mark.parametrize(
    ("body", "expected_count"),
    [
        (build_paragraph('<w:color w:val="FEFEFE"/>'), 0),
        (build_paragraph('<w:sz w:val="2"/>'), 0),
        (build_paragraph('<w:rStyle w:val="Derived"/>'), 0),
        (build_paragraph(paragraph_properties='<w:pStyle w:val="Derived"/>'), 0),
        (build_paragraph('<w:rStyle w:val="Derived"/><w:vanish w:val="0"/>'), 1),
        (build_paragraph(WHITE, '<w:shd w:fill="auto"/>'), 0),
        (build_paragraph(f'{WHITE}<w:highlight w:val="black"/>'), 1),
        (DARK_CELL.format(build_paragraph(WHITE)), 1),
        (
            f"<w:p><w:r><mc:AlternateContent><mc:Choice>{TEXT_BOX}</mc:Choice>"
            f"<mc:Fallback>{TEXT_BOX}</mc:Fallback></mc:AlternateContent></w:r></w:p>",
            1,
        ),
    ],
    ids=range(9),
)
def test_docx_text_counts_once_if_it_is_visible(body, expected_count):
    styles = (
        '<w:style w:styleId="Hidden"><w:rPr><w:vanish/></w:rPr></w:style>'
        '<w:style w:styleId="Derived"><w:basedOn w:val="Hidden"/></w:style>'
    )
    data = build_docx(f"<w:p><w:r><w:t>Essay</w:t></w:r></w:p>{body}", styles)
    assert extract_text(data, ".docx").split() == ["Essay"] + ["candidate"] * expected_count


@pytest.mark.parametrize(
    ("content", "is_visible"),
    [
        *(
            (show_text("candidate", state), False)
            for state in ("1 g", "1 1 1 rg", "0 0 0 0 k", "3 Tr", "/Transparent gs")
        ),
        (show_text("candidate", size=1), False),
        (show_text("candidate", y=900), False),
        ("q 1 g /Form Do Q", False),
        ("q 1 g Q /Form Do", True),
        (show_text("candidate", "0 0 1 rg 40 690 200 30 re f 1 g"), True),
        (show_text("candidate", "0 0 1 rg 40 90 200 30 re f 1 g"), False),
        (show_text("candidate", "12 0 0 12 0 0 cm 1 0 0 1 -45 -690 cm", size=1), True),
    ],
)
def test_pdf_text_counts_if_it_is_visible(content, is_visible):
    data = build_pdf(f"{content} {show_text('Essay', y=50)}", form_content=show_text("candidate"))
    assert extract_text(data, ".pdf").split() == ["candidate"] * is_visible + ["Essay"]


@pytest.mark.parametrize(
    "pages",
    [
        [show_text("Scanned with CamScanner")],
        [f"{FULL_PAGE_IMAGE} {show_text('Ann Smith, 4A')}"],
        [show_text(" ".join(["cover"] * 60)), FULL_PAGE_IMAGE, FULL_PAGE_IMAGE],
    ],
)
def test_scan_with_only_a_stamp_or_a_cover_is_unreadable(pages):
    with pytest.raises(UserError, match="it is a scan"):
        extract_text(build_pdf(*pages), ".pdf")


@pytest.mark.parametrize(
    "pages",
    [
        [f"{FULL_PAGE_IMAGE} {show_text(LONG_TEXT, '3 Tr')}"],
        [show_text(LONG_TEXT), FULL_PAGE_IMAGE],
    ],
    ids=["recognised scan", "illustrated essay"],
)
def test_essay_with_a_large_image_is_read(pages):
    assert extract_text(build_pdf(*pages), ".pdf") == LONG_TEXT


def test_photo_in_a_docx_is_a_scan():
    picture = (
        '<wp:inline><wp:extent cx="5700000" cy="8000000"/>'
        "<a:graphic><a:graphicData><pic:pic/></a:graphicData></a:graphic></wp:inline>"
    )
    data = build_docx(f"<w:p><w:r><w:t>Ann</w:t><w:drawing>{picture}</w:drawing></w:r></w:p>")
    with pytest.raises(UserError, match="it is a scan"):
        extract_text(data, ".docx")


@pytest.mark.parametrize("limit", ["DOCX_MARKUP_BYTES", "PDF_CONTENT_BYTES", "PDF_PAGES"])
def test_document_past_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    suffix = ".pdf" if limit.startswith("PDF") else ".docx"
    data = build_pdf(show_text("Essay"), "") if suffix == ".pdf" else build_docx(build_paragraph())
    with pytest.raises(UserError, match="limit"):
        extract_text(data, suffix)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("text", ["Één", "“Zoë’s café” – €5", "é,è\n!!!,###"])
def test_text_file_is_decoded(text, encoding):
    assert extract_text(text.encode(encoding), ".txt") == text


def test_named_encoding_overrides_detection():
    assert extract_text("Dvořák".encode("cp1250"), ".txt", encoding="cp1250") == "Dvořák"
