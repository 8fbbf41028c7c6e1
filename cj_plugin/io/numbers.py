"""Parsing numbers and durations as people and spreadsheets write them."""

import re
from collections.abc import Iterable

_SECONDS_BY_UNIT = {
    unit: seconds
    for seconds, units in (
        (0.001, "ms msec msecs millis millisecond milliseconds milliseconden"),
        (1.0, "s sec secs second seconds seconde seconden"),
        (60.0, "m min mins minute minutes minuut minuten"),
        (3600.0, "h hr hrs hour hours u uur uren"),
        (86_400.0, "d day days dag dagen"),
    )
    for unit in units.split()
}
_QUANTITY = re.compile(r"(\d[\d.,]*) ?([a-z]+)[., ]*")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_MAX_NUMBER_CHARACTERS = 64


def parse_number(text: str, is_integer: bool = False) -> float | None:
    """Parse `text` as a number with a decimal point or a decimal comma.

    Return None if it is invalid, or ambiguous like `1,234`. With `is_integer`, a separator before
    three digits is a thousands separator.
    """
    if len(text) > _MAX_NUMBER_CHARACTERS:
        return None
    text = re.sub(r"[\s'’]", "", text).replace("−", "-")
    if grouped := re.fullmatch(r"([+-]?[1-9]\d{0,2}([.,])\d{3}(?:\2\d{3})*)(?!\2)([.,]\d+)?", text):
        digits, separator, decimals = grouped.groups("")
        if is_integer or decimals or digits.count(separator) > 1:
            text = digits.replace(separator, "") + decimals
        elif separator == ",":
            return None
    text = text.replace(",", ".")
    return float(text) if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?", text) else None


def parse_number_column(cells: Iterable[str]) -> dict[str, float | None]:
    """Return the value of each of `cells`, or None. They are one column, so share a notation.

    If any cell has a clear decimal comma, `1,234` has one too, and `1.234` is ambiguous. So is
    `1.234` among whole numbers that reach the hundreds.
    """
    values = {cell: parse_number(cell) for cell in cells}
    unclear_cells = {cell for cell in values if _THOUSANDS_OR_DECIMALS.fullmatch(cell)}
    clear_values = {
        cell: value
        for cell, value in values.items()
        if value is not None and cell not in unclear_cells
    }
    has_decimal_commas = any(re.fullmatch(r"[^,]*,\d+", cell) for cell in clear_values)
    has_large_integers = max(map(abs, clear_values.values()), default=0) >= 100 and not any(
        "." in cell for cell in clear_values
    )
    for cell in unclear_cells:
        if has_decimal_commas and "," in cell:
            values[cell] = parse_number(cell.replace(",", "."))
        elif has_decimal_commas or has_large_integers:
            values[cell] = None
    return values


def get_unit_seconds(unit: str) -> float | None:
    """Return the seconds in the lower-case English or Dutch time `unit`, or None if it is none."""
    return _SECONDS_BY_UNIT.get(unit)


def parse_duration(text: str) -> float | None:
    """Return the seconds in `text`, which gives its units, as in `1 min 30 s` or `0:01:30`.

    Return None for anything else. `1:30` could be minutes or hours.
    """
    text = " ".join(text.casefold().split())
    if len(text) > _MAX_NUMBER_CHARACTERS:
        return None
    if clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)", text):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3])
    if not text or _QUANTITY.sub("", text):
        return None
    seconds = 0.0
    for digits, unit in _QUANTITY.findall(text):
        amount, unit_seconds = parse_number(digits), get_unit_seconds(unit)
        if amount is None or unit_seconds is None:
            return None
        seconds += amount * unit_seconds
    return seconds
