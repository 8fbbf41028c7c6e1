"""Extracting the visible text of a docx file: its body, tables and text boxes."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml.ns import qn

from cj_plugin import limits
from cj_plugin.io.documents import visibility
from cj_plugin.io.documents.visibility import DocumentText
from cj_plugin.io.files import check_unpacked_size

_PARAGRAPH, _RUN, _VALUE = qn("w:p"), qn("w:r"), qn("w:val")
_COMPATIBILITY = "{http://schemas.openxmlformats.org/markup-compatibility/2006}"
_SKIPPED_TAGS = {qn("w:del"), qn("w:moveFrom"), f"{_COMPATIBILITY}Fallback"}
"""Tracked deletions, and the second copy of a text box that Word stores for older programs."""
_FALSE_VALUES = ("0", "false", "off")
_A4_AREA_EMU = 7_560_000 * 10_692_000
_WHITE_THEME_COLORS = ("bg1", "lt1", "white")


def extract_docx_text(name: str, data: bytes) -> DocumentText:
    """Return the visible text in `data`, the docx file `name`, with tracked changes accepted."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unpacked_size(name, archive, limits.FILE_BYTES)
        check_unpacked_size(name, archive, limits.DOCX_MARKUP_BYTES, (".xml", ".rels"))
    document = docx.Document(io.BytesIO(data))
    styles = _StyleResolver(document)
    lines, character_count = [], 0
    for paragraph in _find_descendants(document.element.body, _PARAGRAPH, is_nested=True):
        runs = _find_descendants(paragraph, _RUN, is_nested=False)
        lines.append("".join(run.text for run in runs if styles.is_visible(run, paragraph)))
        character_count += len(lines[-1]) + 1
        if character_count > 2 * limits.TEXT_CHARACTERS:  # the caller refuses it
            return DocumentText("\n".join(line or "-" for line in lines))
    text = "\n".join(lines)
    scan_count = sum(
        int(extent.get("cx")) * int(extent.get("cy")) >= visibility.MIN_SCAN_COVERAGE * _A4_AREA_EMU
        for extent in document.element.body.xpath(".//wp:extent[../a:graphic/*/pic:pic]")
    )
    return DocumentText(text, len(text.split()) < scan_count * visibility.MIN_WORDS_PER_PAGE)


def _find_descendants(parent: Any, tag: str, is_nested: bool) -> Iterator[Any]:
    """Yield the `tag` elements below `parent`, and with `is_nested` those inside them too."""
    for child in parent:
        if child.tag == tag:
            yield child
        if child.tag not in _SKIPPED_TAGS and (is_nested or child.tag not in (tag, _PARAGRAPH)):
            yield from _find_descendants(child, tag, is_nested)


def _is_white(color: str | None) -> bool:
    """Return whether `color`, six hexadecimal digits or a theme's name, is white."""
    if match := re.match(r"#?([0-9A-Fa-f]{6})", color or ""):
        return visibility.is_white(*(level / 255 for level in bytes.fromhex(match[1])))
    return (color or "").partition(" ")[0] in _WHITE_THEME_COLORS


def _is_tinted(color: str | None) -> bool:
    return color not in (None, "auto", "none") and not _is_white(color)


class _StyleResolver:
    """Resolves a run's formatting through the styles of `document`."""

    def __init__(self, document: Any) -> None:
        root = document.styles.element
        self._styles = {style.get(qn("w:styleId")): style for style in root.iter(qn("w:style"))}
        self._defaults = root.xpath("w:docDefaults/w:rPrDefault")
        self._default_style_id = "".join(
            root.xpath("w:style[@w:type='paragraph' and @w:default='1'][1]/@w:styleId")
        )
        self._is_page_tinted = any(map(_is_tinted, document.element.xpath("w:background/@w:color")))

    def is_visible(self, run: Any, paragraph: Any) -> bool:
        """Return whether `run`, in `paragraph`, is not hidden, tiny, or white on white."""
        paragraph_styles = self._list_styles(paragraph.style or self._default_style_id)
        sources = [run, *self._list_styles(run.style), *paragraph_styles, *self._defaults]

        def get_property(name: str, attribute: str = _VALUE) -> str | None:
            path = f"{qn('w:rPr')}/{qn(name)}"
            elements = (source.find(path) for source in sources)
            return next((e.get(attribute, "") for e in elements if e is not None), None)

        if get_property("w:vanish") not in (None, *_FALSE_VALUES):
            return False
        half_points = get_property("w:sz") or ""
        if half_points.isdecimal() and int(half_points) < 2 * visibility.MIN_FONT_POINTS:
            return False
        if not _is_white(get_property("w:color")):
            return True
        backgrounds = [
            get_property("w:highlight"),
            get_property("w:shd", qn("w:fill")) or None,
            *self._list_backgrounds(paragraph, paragraph_styles),
        ]
        return self._is_page_tinted or any(map(_is_tinted, backgrounds))

    def _list_styles(self, style_id: str | None) -> list[Any]:
        """Return the style `style_id`, followed by those on which it is based."""
        styles: list[Any] = []
        while (style := self._styles.get(style_id)) is not None and style not in styles:
            styles.append(style)
            style_id = style.basedOn_val
        return styles

    def _list_backgrounds(self, paragraph: Any, paragraph_styles: list[Any]) -> Iterator[str]:
        """Yield the colors of `paragraph`, and of the table cells and shapes around it."""
        for source in (paragraph, *paragraph_styles):
            yield from source.xpath("w:pPr/w:shd/@w:fill")
        yield from paragraph.xpath(
            "ancestor::w:tc/w:tcPr/w:shd/@w:fill | ancestor::w:tbl/w:tblPr/w:shd/@w:fill"
            " | ancestor::*/@fillcolor"
            " | ancestor::*/*[local-name()='spPr']/a:solidFill/*/@val"
            " | ancestor::*[not(*[local-name()='spPr']/*[self::a:noFill or self::a:solidFill])]"
            "/*[local-name()='style']/a:fillRef[@idx!='0']/*/@val"
        )
        for style_id in paragraph.xpath("ancestor::w:tbl/w:tblPr/w:tblStyle/@w:val"):
            for style in self._list_styles(style_id):
                yield from style.xpath(".//w:shd/@w:fill")
