"""Reading a file's bytes within the limits, and decoding them."""

import io
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cj_plugin import limits
from cj_plugin.errors import UserError

ENCODING_NAMES = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
"""The encodings that are detected, in order of preference: nearly any bytes are valid cp1252."""
MEBIBYTE = 2**20

if TYPE_CHECKING:
    _ConcretePath = Path
else:  # before Python 3.12, `Path` itself cannot be subclassed
    _ConcretePath = type(Path())


class InMemoryFile(_ConcretePath):
    """A file name with its `content`, which `read_bytes` returns without touching the disk."""

    content: bytes


class DecodedText(NamedTuple):
    """A file's text, and the name of its encoding if that is not UTF-8."""

    text: str
    other_encoding: str | None = None


def read_bytes(path: Path) -> bytes:
    """Return the content of `path`. Raise `UserError` if it is unreadable or past a limit."""
    if isinstance(path, InMemoryFile):
        return path.content
    try:
        if path.is_file():
            _check_size(str(path), path.stat().st_size)
            check_lines(path)
            return path.read_bytes()
        with path.open("rb") as stream:
            data = stream.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    _check_size(str(path), len(data))
    return data


def check_lines(path: Path) -> None:
    """Raise `UserError` if `path` has too many lines or one too long, in constant memory."""
    newline_count = return_count = 0
    # Unreadable files are reported by whoever opens them next.
    with suppress(OSError), path.open("rb") as file:
        while chunk := file.read(limits.EVENT_BYTES):
            if len(chunk) == limits.EVENT_BYTES and b"\n" not in chunk and b"\r" not in chunk:
                limit = limits.EVENT_BYTES // MEBIBYTE
                raise UserError(f"{path} has a line longer than the limit of {limit} MB.")
            newline_count += chunk.count(b"\n")
            return_count += chunk.count(b"\r")
            if max(newline_count, return_count) > limits.FILE_LINES:
                raise UserError(
                    f"{path} has more than the limit of {limits.FILE_LINES:,} lines; "
                    "split it by assignment."
                )


def check_unpacked_size(
    name: str, archive: zipfile.ZipFile, max_bytes: int, suffixes: tuple[str, ...] = ("",)
) -> None:
    """Raise `UserError` if the members of `archive` that end in `suffixes` pass `max_bytes`."""
    members = (member for member in archive.infolist() if member.filename.endswith(suffixes))
    if sum(member.file_size for member in members) > max_bytes:
        raise UserError(f"{name} unpacks larger than the limit of {max_bytes // MEBIBYTE} MB.")


def _check_size(name: str, byte_count: int) -> None:
    if byte_count > limits.FILE_BYTES:
        raise UserError(f"{name} is larger than the limit of {limits.FILE_BYTES // MEBIBYTE} MB.")


def decode_text(name: str, data: bytes, encoding: str | None = None) -> DecodedText:
    """Decode `data` as `encoding`, or else as one of `ENCODING_NAMES`. `name` is for errors.

    Line ends become `\\n`. Byte order marks are removed, also where files were joined.
    """
    codec = encoding or _detect_encoding(data)
    text = None
    try:
        with suppress(UnicodeError):
            text = io.TextIOWrapper(io.BytesIO(data), codec).read() if codec else None
    except LookupError:
        raise UserError(f"--encoding: {encoding!r} is not a text encoding; try cp1252.") from None
    if codec is None or text is None or "\0" in text:
        expected = encoding or " or ".join(ENCODING_NAMES.values())
        cause = f"is not text in {expected}" if text is None else "holds NUL characters"
        raise UserError(
            f"{name} {cause}. Name its encoding with --encoding, or save it as UTF-8 "
            '(in Excel, "CSV UTF-8" or xlsx).'
        )
    is_utf8 = codec.lower().replace("-", "").replace("_", "").startswith("utf8")
    other_encoding = None if is_utf8 else ENCODING_NAMES.get(codec, codec)
    return DecodedText(text.replace("\ufeff", ""), other_encoding)


def _detect_encoding(data: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # Ids and numbers do not look like prose, so no candidate is dropped for looking chaotic.
    candidates = list(ENCODING_NAMES)
    matches = from_bytes(data, cp_isolation=candidates, threshold=float("inf"))
    return min((match.encoding for match in matches), key=candidates.index, default=None)
