"""Extraction of an uploaded document's text, in a child process."""

import sys
from concurrent.futures import BrokenExecutor
from http import HTTPStatus

from cj_adapters.http.child_process import ChildProcess
from cj_adapters.http.problems import ProblemError
from cj_plugin.errors import UserError

SUFFIXES_BY_MEDIA_TYPE = {
    "text/plain": ".txt",
    "application/pdf": ".pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
}
_SUFFIXES_BY_SIGNATURE = {b"%PDF-": ".pdf", b"PK\x03\x04": ".docx"}
_TIMEOUT_SECONDS = 30
_MAX_MEMORY_BYTES = 2**30


class DocumentReader:
    """Reads one document at a time, within `_TIMEOUT_SECONDS` and `_MAX_MEMORY_BYTES`."""

    def __init__(self) -> None:
        self._process = ChildProcess(_TIMEOUT_SECONDS)

    def read_text(self, data: bytes, media_type: str) -> str:
        """Return the text of the document `data`, or raise `ProblemError`. This blocks.

        A file's signature overrides `media_type`, which platforms often leave generic.
        """
        suffix = next(
            (suffix for start, suffix in _SUFFIXES_BY_SIGNATURE.items() if data.startswith(start)),
            SUFFIXES_BY_MEDIA_TYPE.get(media_type),
        )
        if suffix is None:
            detail = "Send a .docx or a .pdf, or text with `Content-Type: text/plain`."
            raise ProblemError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, detail)
        try:
            return self._process.call_function(_extract_text, data, suffix)
        except UserError as error:
            raise ProblemError(HTTPStatus.UNPROCESSABLE_ENTITY, str(error)) from None
        except (BrokenExecutor, MemoryError, TimeoutError):
            detail = (
                f"The document cannot be read within {_TIMEOUT_SECONDS} seconds and "
                f"{_MAX_MEMORY_BYTES} bytes of memory."
            )
            raise ProblemError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail) from None


def _extract_text(data: bytes, suffix: str) -> str:
    from cj_plugin.io.documents.extraction import extract_text

    if sys.platform == "linux":  # other systems do not enforce it
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    return extract_text(data, suffix)
