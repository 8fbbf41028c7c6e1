"""Reading the sheets of an xlsx file as rows of text, as a spreadsheet shows them.

openpyxl reads the package, the strings and the styles. The cells are streamed here, because its
read-only mode hides merged cells and formulas without a value, and builds every empty cell.
"""

import io
import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from lxml import etree
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.styles.stylesheet import Stylesheet
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter, range_boundaries
from openpyxl.utils.datetime import from_excel
from openpyxl.xml.constants import ARC_STYLE, SHEET_MAIN_NS
from openpyxl.xml.functions import fromstring

from cj_plugin import limits
from cj_plugin.errors import UserError
from cj_plugin.io.files import MEBIBYTE, check_unpacked_size
from cj_plugin.io.tables import UNCALCULATED_PREFIX, Row, build_row

_ROW, _VALUE, _FORMULA, _INLINE_STRING, _TEXT, _RUN, _MERGED_RANGE = (
    f"{{{SHEET_MAIN_NS}}}{name}" for name in ("row", "v", "f", "is", "t", "r", "mergeCell")
)
_ROW_START = b'<row r="'
_CONTENT_MARKERS = (b"<v", b"<f", b"<is", b"</sheetData")
_MAX_DATE_SERIAL = 2_958_465
"""31 December 9999."""


class ParsedSheet(NamedTuple):
    """A sheet's non-empty rows. A hidden sheet's rows are not read."""

    title: str
    is_hidden: bool
    rows: list[Row]


def read_sheets(name: str, data: bytes) -> list[ParsedSheet]:
    """Return the worksheets in `data`, the xlsx file `name`."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about features that are not needed
            package = ExcelReader(io.BytesIO(data), read_only=True, keep_links=False)
            check_unpacked_size(name, package.archive, limits.FILE_BYTES)
            package.read_manifest()
            package.read_strings()
            package.read_workbook()
            reader, sheets = _SheetReader(name, package), []
            for sheet, relationship in package.parser.find_sheets():
                is_hidden = sheet.state not in (None, "visible")
                with package.archive.open(relationship.target) as source:
                    rows = [] if is_hidden else reader.read_rows(source)
                sheets.append(ParsedSheet(sheet.name, is_hidden, rows))
            return sheets
    except UserError:
        raise
    except Exception as error:  # openpyxl propagates its parsers' exceptions
        raise UserError(f"{name} is not a readable xlsx file ({type(error).__name__}).") from None


class _SheetReader:
    """Formats the cells of one workbook."""

    def __init__(self, name: str, package: Any) -> None:
        self._name = name
        self._strings = package.shared_strings
        self._epoch = package.wb.epoch
        self._number_formats: dict[str, str] = {}
        if ARC_STYLE in package.valid_files:
            root = fromstring(package.archive.read(ARC_STYLE))
            formats = BUILTIN_FORMATS | Stylesheet.from_tree(root).custom_formats
            for index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
                self._number_formats[str(index)] = formats.get(int(style.get("numFmtId", 0)), "")

    def read_rows(self, source: IO[bytes]) -> list[Row]:
        """Return the non-empty rows of the sheet XML in `source`."""
        rows, merged_ranges, line, has_content = [], [], 0, False
        tags = _ROW, _VALUE, _FORMULA, _INLINE_STRING, _MERGED_RANGE
        for element in _iterate_elements(source, tags):
            if element.tag == _ROW:
                line = int(float(element.get("r", line + 1)))
                if has_content and (row := self._read_row(line, element)).cells:
                    rows.append(row)
                has_content = False
                element.clear()
                if (previous := element.getprevious()) is not None:
                    element.getparent().remove(previous)
            elif element.tag == _MERGED_RANGE:
                merged_ranges.append(element.get("ref"))
            else:
                has_content = True
        for merged_range in merged_ranges:
            _fill_merged_range(rows, merged_range)
        return rows

    def _read_row(self, line: int, element: Any) -> Row:
        cells: list[str] = []
        column = 0
        for cell in element:
            column = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else column + 1
            if not len(cell) or not (text := self._format_cell(cell, line, column)).strip():
                continue
            if column > limits.TABLE_COLUMNS:
                raise UserError(
                    f"{self._name}: cell {get_column_letter(column)}{line} is past the limit of "
                    f"{limits.TABLE_COLUMNS} columns."
                )
            cells += [""] * (column - len(cells))
            cells[column - 1] = text.replace("_x000D_", "").replace("\r\n", "\n")
        return build_row(line, cells)

    def _format_cell(self, cell: Any, line: int, column: int) -> str:
        cell_type, value = cell.get("t", "n"), cell.findtext(_VALUE)
        if cell_type == "inlineStr":
            # Phonetic guides also hold text elements, so only those of the string's runs count.
            parts = (t for t in cell.iter(_TEXT) if t.getparent().tag in (_INLINE_STRING, _RUN))
            return "".join(part.text or "" for part in parts)
        if not value:
            is_empty_string = cell_type == "str" and value is not None
            if cell.find(_FORMULA) is None or is_empty_string:
                return ""
            return f"{UNCALCULATED_PREFIX}{get_column_letter(column)}{line}"
        if cell_type == "s":
            return str(self._strings[int(value)])
        if cell_type == "b":
            return str(value in ("1", "true"))
        if cell_type == "n":
            return self._format_number(value, self._number_formats.get(cell.get("s", "0"), ""))
        return str(value)

    def _format_number(self, digits: str, number_format: str) -> str:
        value = int(digits) if digits.lstrip("-").isdigit() else float(digits)
        if number_format != "General":
            if "%" in re.sub(r'"[^"]*"|\\.', "", number_format):
                return f"{value * 100:.12g}%"
            if is_date_format(number_format) and 0 <= value <= _MAX_DATE_SERIAL:
                return str(from_excel(value, self._epoch))
        if value % 1:
            return str(value)
        width = len(number_format) if re.fullmatch("0+", number_format) else 0  # as in 007
        return str(int(value)).zfill(width)


def _iterate_elements(source: IO[bytes], tags: tuple[str, ...]) -> Iterator[Any]:
    """Yield each element with one of `tags` in the sheet XML in `source`, once it is complete.

    Formatting a whole column leaves a million empty rows. Blocks of those are not parsed.
    """
    parser, remainder = etree.XMLPullParser(tag=tags, resolve_entities=False), b""
    while chunk := source.read(MEBIBYTE):
        block = remainder + chunk
        end = block.rfind(_ROW_START)
        block, remainder = (block[:end], block[end:]) if end > 0 else (block, b"")
        is_whole_rows = block.startswith(_ROW_START) and remainder
        if not is_whole_rows or any(marker in block for marker in _CONTENT_MARKERS):
            parser.feed(block)
            yield from (element for _, element in parser.read_events())
    parser.feed(remainder)
    parser.close()
    yield from (element for _, element in parser.read_events())


def _fill_merged_range(rows: list[Row], merged_range: str) -> None:
    """Copy the value of `merged_range`, such as A2:A4, to its other non-empty `rows`."""
    column, first_line, _, last_line = range_boundaries(merged_range)
    start = bisect_left(rows, first_line, key=lambda row: row.line)
    end = bisect_right(rows, last_line, key=lambda row: row.line)
    if start == end or rows[start].line != first_line or len(rows[start].cells) < column:
        return
    for index in range(start + 1, end):
        cells = [*rows[index].cells, *[""] * (column - len(rows[index].cells))]
        cells[column - 1] = rows[start].cells[column - 1]
        rows[index] = build_row(rows[index].line, cells)
