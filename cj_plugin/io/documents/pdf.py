"""Extracting the visible text of a PDF file."""

import io
import logging
from collections.abc import Iterator
from typing import Any

import pypdf

from cj_plugin import limits
from cj_plugin.errors import UserError
from cj_plugin.io.documents import visibility
from cj_plugin.io.documents.pdf_graphics import HiddenTextFilter
from cj_plugin.io.documents.visibility import DocumentText
from cj_plugin.io.files import MEBIBYTE

_MIN_WORDS_PER_SCANNED_PAGE = 2 * visibility.MIN_WORDS_PER_PAGE
"""With fewer, the typed part is a cover sheet. With more, the images illustrate a typed essay."""


def extract_pdf_text(name: str, data: bytes) -> DocumentText:
    """Return the visible text in `data`, the PDF file `name`, and any OCR text of its scans."""
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # its warnings quote the document
    pages = pypdf.PdfReader(io.BytesIO(data)).pages
    _check_limits(name, pages)
    texts, scanned_page_count = [], 0
    for page in pages:
        text, text_filter = _extract_page_text(page, keeps_ocr_layer=False)
        is_image = text_filter.image_coverage >= visibility.MIN_SCAN_COVERAGE
        if is_image and text_filter.has_ocr_layer and _is_nearly_empty(text):
            text, _ = _extract_page_text(page, keeps_ocr_layer=True)
        scanned_page_count += is_image and _is_nearly_empty(text)
        texts.append(text)
        if sum(map(len, texts)) > 2 * limits.TEXT_CHARACTERS:  # the caller refuses it
            break
    text = "\n".join(texts)
    return DocumentText(text, len(text.split()) < scanned_page_count * _MIN_WORDS_PER_SCANNED_PAGE)


def _is_nearly_empty(page_text: str) -> bool:
    return len(page_text.split()) < visibility.MIN_WORDS_PER_PAGE


def _extract_page_text(
    page: pypdf.PageObject, keeps_ocr_layer: bool
) -> tuple[str, HiddenTextFilter]:
    text_filter = HiddenTextFilter(page, keeps_ocr_layer)
    text = page.extract_text(
        visitor_operand_before=text_filter.visit_before,
        visitor_operand_after=text_filter.visit_after,
    )
    return text, text_filter


def _check_limits(name: str, pages: Any) -> None:
    if len(pages) > limits.PDF_PAGES:
        raise UserError(f"{name} has {len(pages):,} pages; the limit is {limits.PDF_PAGES}.")
    byte_count, seen_forms = 0, set[int]()
    for page in pages:
        forms = _iterate_forms(page.get_inherited("/Resources", {}), seen_forms)
        for stream in (page.get_contents(), *forms):
            byte_count += 0 if stream is None else len(stream.get_data())
            if byte_count > limits.PDF_CONTENT_BYTES:
                limit = limits.PDF_CONTENT_BYTES // MEBIBYTE
                raise UserError(f"{name} has more than the limit of {limit} MB of page content.")


def _iterate_forms(resources: Any, seen_forms: set[int]) -> Iterator[Any]:
    """Yield the form objects in `resources`, at any depth, whose id is not in `seen_forms`."""
    for reference in resources["/XObject"].values() if "/XObject" in resources else ():
        form = reference.get_object()
        if form.get("/Subtype") == "/Form" and id(form) not in seen_forms:
            seen_forms.add(id(form))
            yield form
            if "/Resources" in form:
                yield from _iterate_forms(form["/Resources"], seen_forms)
