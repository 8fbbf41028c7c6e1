"""Numbers and lists as text, in the active locale."""

from collections.abc import Sequence

from cj_plugin.events.incoming import Grade
from cj_plugin.events.outgoing import Reliability
from cj_plugin.localization.messages import format_number, gettext

MAX_LISTED_ITEMS = 30
"""The number of items that a listing prints. The report shows them all."""
_MAX_MARK_DECIMALS = 4


def format_count(count: int, noun: str) -> str:
    """Return `count` with the English `noun`, for output that is never translated: `2 judges`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_decimal(value: float | None, decimals: int = 2, sign: str = "-") -> str:
    """Return `value` for a page, or a dash for None. A `sign` of `+` shows it on gains too."""
    return "–" if value is None else format_number(value, f"{sign}z,.{decimals}f").replace("-", "−")


def format_range(low: float, high: float, decimals: int = 2) -> str:
    """Return the range for a page: `−0.20 to 1.10`."""
    return gettext(
        "{low} to {high}", low=format_decimal(low, decimals), high=format_decimal(high, decimals)
    )


def format_probability(probability: float) -> str:
    """Return `probability` as a percentage, rounded down.

    The ends are `under 1%` and `over 99%`, because a finite sample cannot show certainty.
    """
    if not 0.01 <= probability <= 0.99:
        return gettext("over 99%") if probability > 0.5 else gettext("under 1%")
    return f"{int(probability * 100 + 1e-9)}%"


def format_target(reliability: float) -> str:
    """Return the target `reliability` unrounded, with at least two decimals."""
    return format_number(reliability, ".2f" if round(reliability, 2) == reliability else "")


def format_estimate(mean: float, low: float, high: float, decimals: int = 2) -> str:
    """Return `mean` with its interval: `0.72 (90% interval 0.61 to 0.80)`."""
    texts = [format_number(value, f"z.{decimals}f") for value in (mean, low, high)]
    return gettext(
        "{mean} (90% interval {low} to {high})", mean=texts[0], low=texts[1], high=texts[2]
    )


def format_reliability(reliability: Reliability) -> str:
    """Return the squared correlation `reliability` with its interval."""
    return format_estimate(reliability.mean, reliability.low, reliability.high)


def choose_mark_decimals(mark: float, bands: Sequence[Grade]) -> int:
    """Return the fewest decimals, from 1, that do not round `mark` into another of the `bands`."""
    for decimals in range(1, _MAX_MARK_DECIMALS):
        if all((round(mark, decimals) < b.min_mark) == (mark < b.min_mark) for b in bands):
            return decimals
    return _MAX_MARK_DECIMALS


def format_items(items: Sequence[str]) -> str:
    """Return the first `MAX_LISTED_ITEMS` of `items`, and how many more there are."""
    listed = list(items[:MAX_LISTED_ITEMS])
    if (overflow_count := len(items) - len(listed)) > 0:
        listed.append(gettext("and {count:,} more", count=overflow_count))
    return ", ".join(listed)


def format_listing(heading: str, items: Sequence[str]) -> str:
    """Return `heading`, the number of `items`, and the first of them."""
    return f"{heading} ({format_number(len(items), ',')}): {format_items(items)}"


def format_enumeration(items: Sequence[str]) -> str:
    """Return the non-empty `items` as `a`, `a and b` or `a, b and c`."""
    *others, last = items
    return gettext("{others} and {last}", others=others, last=last) if others else last
