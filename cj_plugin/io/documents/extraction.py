"""The text that a judge sees in a document, whatever its format."""

import re

from cj_plugin import limits
from cj_plugin.errors import UserError
from cj_plugin.io.documents.visibility import DocumentText
from cj_plugin.io.files import DecodedText, decode_text
from cj_plugin.io.tables import normalize_text

DOCUMENT_SUFFIXES = (".txt", ".docx", ".pdf")
_MAX_TEXT_FILE_BYTES = 8 * limits.TEXT_CHARACTERS
"""Twice what the longest text takes in any encoding."""
_SCANNER_STAMP = re.compile(
    r"(scanned|gescand) (with|by|using|met|door)( \S+){1,3}|(cs )?camscanner"
    r"|(created|made|gemaakt) (with|met)( \S+)? \S*scan\S*( \S+)?",
    re.IGNORECASE,
)
_MAX_WORDS_BESIDE_STAMP = 10
"""Room for a name, a date and page numbers."""


def extract_text(
    data: bytes, suffix: str, name: str = "The document", encoding: str | None = None
) -> str:
    """Return the visible text in `data`, a file with the extension `suffix`.

    Raise `UserError` if it is damaged, empty, a scan, or past a limit. The message starts with
    `name` and never quotes the text. `encoding` overrides the detected one of a .txt file.
    """
    return extract_document(data, suffix, name, encoding).text


def extract_document(data: bytes, suffix: str, name: str, encoding: str | None) -> DecodedText:
    """Do what `extract_text` does, and also return the encoding of a .txt file."""
    suffix, other_encoding, is_scan = suffix.lower(), None, False
    if suffix not in DOCUMENT_SUFFIXES:
        raise UserError(f"{name} is not a .txt, .docx or .pdf file.")
    too_long = UserError(
        f"{name} is longer than the limit of {limits.TEXT_CHARACTERS:,} characters."
    )
    if suffix != ".txt":
        text, is_scan = _parse_document(data, suffix, name)
    elif len(data) > _MAX_TEXT_FILE_BYTES:
        raise too_long
    else:
        text, other_encoding = decode_text(name, data, encoding)
    text = normalize_text(text.encode(errors="replace").decode())
    if len(text) > limits.TEXT_CHARACTERS:
        raise too_long
    if is_scan or _is_only_stamp(text):
        raise UserError(f"{name} has no text but a stamp or a heading: it is a scan.")
    if not text:
        raise UserError(f"{name} has no text.")
    return DecodedText(text, other_encoding)


def _parse_document(data: bytes, suffix: str, name: str) -> DocumentText:
    # The parsers are imported here, since each takes a tenth of a second to load.
    if suffix == ".docx":
        from cj_plugin.io.documents.word import extract_docx_text as extract
    else:
        from cj_plugin.io.documents.pdf import extract_pdf_text as extract
    try:
        return extract(name, data)
    except UserError:
        raise
    except Exception as error:  # the parsers raise any type, and messages may quote the text
        raise UserError(f"{name} is damaged or locked ({type(error).__name__}).") from None


def _is_only_stamp(text: str) -> bool:
    remainder, stamp_count = _SCANNER_STAMP.subn("", text)
    words = re.findall(r"[^\W\d]+", remainder)
    return stamp_count > 0 and len(set(words)) <= _MAX_WORDS_BESIDE_STAMP
