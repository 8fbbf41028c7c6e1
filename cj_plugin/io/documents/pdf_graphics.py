"""Following a PDF page's graphics state, to tell which of its text is visible."""

import math
from dataclasses import dataclass, replace
from typing import Any

from pypdf import PageObject, mult
from pypdf.generic import ArrayObject, ByteStringObject

from cj_plugin.io.documents import visibility

_IDENTITY = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0)
_INVISIBLE_RENDER_MODES = (3, 7)
_FILL_RENDER_MODES = (0, 4)
_FILL_OPERATORS = (b"f", b"F", b"f*", b"B", b"B*", b"b", b"b*")
_INDIRECT_COLOR_SPACES = ("/Separation", "/DeviceN", "/Indexed", "/Lab", "/Pattern")
"""Those in which a component of 1 does not mean white."""

Point = tuple[float, float]
Box = tuple[float, float, float, float]
"""Left, bottom, right and top, in points."""


@dataclass
class _GraphicsState:
    resources: Any
    matrix: Any = _IDENTITY
    is_fill_white: bool = False
    has_direct_colors: bool = True
    opacity: float = 1.0
    render_mode: int = 0
    font_size: float = math.inf
    leading: float = 0.0


def get_resource(resources: Any, category: str, name: str) -> Any:
    """Return the resource `name` of `category`, such as `/Font`, or an empty mapping."""
    for key in (category, name):  # only indexing resolves a reference; `get` does not
        resources = resources[key] if key in resources else {}  # noqa: SIM401
    return resources


class HiddenTextFilter:
    """Visitors for `PageObject.extract_text` that empty the operands of invisible text.

    With `keeps_ocr_layer`, text in the invisible render mode is kept.
    """

    def __init__(self, page: PageObject, keeps_ocr_layer: bool) -> None:
        self.image_coverage = 0.0
        """The images' area, as a share of the page's."""
        self.has_ocr_layer = False
        self._keeps_ocr_layer = keeps_ocr_layer
        left, bottom, right, top = map(float, page.mediabox)
        self._page_box = _compute_box([(left, bottom), (right, top)])
        self._state = _GraphicsState(page.get_inherited("/Resources", {}))
        self._saved_states: list[_GraphicsState] = []
        self._line_matrix: Any = _IDENTITY
        self._path: list[Point] = []
        self._backgrounds: list[tuple[Box, bool]] = []
        """The painted areas in order, and whether each is white."""

    def visit_before(self, operator: bytes, operands: Any, *_: object) -> None:
        """Apply `operator` with `operands` to the graphics state."""
        try:
            self._apply_text_operator(operator, operands)
            self._apply_graphics_operator(operator, operands)
        except (TypeError, ValueError, IndexError):
            return  # viewers also skip a malformed instruction

    def visit_after(self, operator: bytes, *_: object) -> None:
        """Restore the graphics state after an image or a form."""
        if operator == b"Do":
            self._apply_graphics_operator(b"Q", [])

    def _apply_text_operator(self, operator: bytes, operands: Any) -> None:
        state = self._state
        match operator:
            case b"BT":
                self._line_matrix = _IDENTITY
            case b"Tm":
                self._line_matrix = _parse_matrix(operands)
            case b"Td" | b"TD":
                self._move_line(float(operands[0]), float(operands[1]))
                state.leading = -float(operands[1]) if operator == b"TD" else state.leading
            case b"TL":
                state.leading = float(operands[0])
            case b"T*" | b"'" | b'"':
                self._move_line(0, -state.leading)
            case b"Tr":
                state.render_mode = int(operands[0])
            case b"Tf":
                # A Type 3 font scales its own glyphs, so its nominal size says nothing.
                font = get_resource(state.resources, "/Font", operands[0])
                is_type_3 = font.get("/Subtype") == "/Type3"
                state.font_size = math.inf if is_type_3 else abs(float(operands[1]))
        if operator in (b"Tj", b"TJ", b"'", b'"') and not self._is_text_visible():
            operands[-1] = ArrayObject() if operator == b"TJ" else ByteStringObject(b"")

    def _apply_graphics_operator(self, operator: bytes, operands: Any) -> None:
        state = self._state
        match operator:
            case b"q":
                self._saved_states.append(replace(state))
            case b"Q" if self._saved_states:
                self._state = self._saved_states.pop()
            case b"cm":
                state.matrix = mult(_parse_matrix(operands), state.matrix)
            case b"gs":
                parameters = get_resource(state.resources, "/ExtGState", operands[0])
                state.opacity = float(parameters.get("/ca", state.opacity))
            case b"cs":
                space = get_resource(state.resources, "/ColorSpace", operands[0]) or operands[0]
                family = space[0] if isinstance(space, list) else space
                state.has_direct_colors = family not in _INDIRECT_COLOR_SPACES
                state.is_fill_white = False
            case b"g" | b"rg" | b"k":
                state.has_direct_colors, state.is_fill_white = True, _is_white(operands)
            case b"sc" | b"scn":
                state.is_fill_white = state.has_direct_colors and _is_white(operands)
            case b"re":
                x, y, width, height = map(float, operands)
                self._path += self._transform_points(x, y, x + width, y + height)
            case b"m" | b"l" | b"c" | b"v" | b"y":
                self._path += self._transform_points(*map(float, operands))
            case b"n" | b"S" | b"s":
                self._path = []
            case _ if operator in _FILL_OPERATORS and self._path:
                self._backgrounds.append((_compute_box(self._path), state.is_fill_white))
                self._path = []
            case b"sh":
                self._backgrounds.append((self._page_box, False))
            case b"INLINE IMAGE":
                self._paint_image()
            case b"Do":
                self._saved_states.append(replace(state))
                self._enter_object(get_resource(state.resources, "/XObject", operands[0]))

    def _enter_object(self, external_object: Any) -> None:
        if external_object.get("/Subtype") == "/Image":
            self._paint_image()
            return
        if "/Matrix" in external_object:
            self._state.matrix = mult(_parse_matrix(external_object["/Matrix"]), self._state.matrix)
        if "/Resources" in external_object:
            self._state.resources = external_object["/Resources"]

    def _paint_image(self) -> None:
        box = _compute_box(self._transform_points(0, 0, 0, 1, 1, 0, 1, 1))
        self._backgrounds.append((box, False))
        self.image_coverage += _compute_area(box) / max(_compute_area(self._page_box), 1)

    def _move_line(self, x: float, y: float) -> None:
        self._line_matrix = mult([1, 0, 0, 1, x, y], self._line_matrix)

    def _transform_points(self, *coordinates: float) -> list[Point]:
        """Return the page positions of the points with alternating x and y `coordinates`."""
        a, b, c, d, e, f = self._state.matrix
        points = zip(coordinates[::2], coordinates[1::2], strict=True)
        return [(a * x + c * y + e, b * x + d * y + f) for x, y in points]

    def _is_text_visible(self) -> bool:
        state = self._state
        if state.render_mode in _INVISIBLE_RENDER_MODES:
            self.has_ocr_layer = True
            return self._keeps_ocr_layer
        _, _, c, d, x, y = mult(self._line_matrix, state.matrix)
        is_tiny = state.font_size * math.hypot(c, d) < visibility.MIN_FONT_POINTS
        if is_tiny or not _contains_point(self._page_box, x, y):
            return False
        if state.render_mode not in _FILL_RENDER_MODES:
            return True
        if not state.is_fill_white:
            return state.opacity > 0
        colors = (
            is_white for box, is_white in reversed(self._backgrounds) if _contains_point(box, x, y)
        )
        return not next(colors, True)


def _parse_matrix(operands: Any) -> list[float]:
    a, b, c, d, e, f = map(float, operands)
    return [a, b, c, d, e, f]


def _is_white(operands: Any) -> bool:
    """Return whether the grey, RGB or CMYK `operands` are white."""
    levels = [float(operand) for operand in operands]
    return visibility.is_white(*([1 - ink for ink in levels] if len(levels) == 4 else levels))


def _compute_box(points: list[Point]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def _compute_area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def _contains_point(box: Box, x: float, y: float) -> bool:
    return box[0] <= x <= box[2] and box[1] <= y <= box[3]
