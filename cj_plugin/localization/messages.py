"""gettext for messages with `str.format` fields, in the locale that `use_locale` activates.

The catalogues are `<locale>/LC_MESSAGES/messages.po`. They are compiled when first used, so there
is no .mo file to keep up to date.
"""

import io
import string
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from gettext import GNUTranslations, NullTranslations
from importlib import resources
from typing import Any, Literal, NamedTuple

LocaleName = Literal["en", "nl"]
SOURCE_LOCALE: LocaleName = "en"

_active_locale: ContextVar[LocaleName] = ContextVar("locale", default=SOURCE_LOCALE)


class DeferredText(str):
    """English text that keeps its message and values, so that it can be translated for display."""

    message: str
    values: Mapping[str, object]

    def __str__(self) -> str:
        return self  # so that it survives `str(error)`


class _CommaSeparatedList(list[object]):
    """Formats as its items, separated by commas."""

    def __format__(self, format_spec: str) -> str:
        return ", ".join([format(item, format_spec) for item in self])


class _Catalog(NamedTuple):
    translations: NullTranslations
    separators: dict[int, str]
    """A `str.translate` table from Python's decimal and group separators to the locale's."""


class _MessageFormatter(string.Formatter):
    """Formats numbers for the active locale, and lists with commas."""

    def __init__(self, convert_string: Callable[[str], str] = str) -> None:
        self._convert_string = convert_string

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, DeferredText):
            return self.vformat(
                _get_catalog().translations.gettext(value.message), (), value.values
            )
        if isinstance(value, str):
            return self._convert_string(value)
        if isinstance(value, list):
            return ", ".join(self.format_field(item, format_spec) for item in value)
        if isinstance(value, int | float):
            return format_number(value, format_spec)
        return self._convert_string(format(value, format_spec))


@contextmanager
def use_locale(locale: LocaleName) -> Iterator[None]:
    """Translate to `locale` within the block, on this thread or task only."""
    token = _active_locale.set(locale)
    try:
        yield
    finally:
        _active_locale.reset(token)


def get_locale() -> LocaleName:
    """Return the active locale."""
    return _active_locale.get()


def gettext(message: str, /, **values: object) -> str:
    """Return `message` in the active locale, with its fields filled from `values`."""
    return _MessageFormatter().vformat(_get_catalog().translations.gettext(message), (), values)


def ngettext(singular: str, plural: str, count: int, /, **values: object) -> str:
    """Like `gettext`, in the form that goes with `count`, which also fills the field `count`."""
    message = _get_catalog().translations.ngettext(singular, plural, count)
    return _MessageFormatter().vformat(message, (), {"count": count, **values})


def defer_gettext(message: str, /, **values: object) -> str:
    """Return `message` in English, filled from `values`, for `translate_text` to translate later.

    Use it for constants, and for text that also goes into an event.
    """
    # Every update calls this, and `str.format` is ten times as fast as `_MessageFormatter`.
    fields = {
        name: _CommaSeparatedList(value) if isinstance(value, list) else value
        for name, value in values.items()
    }
    text = DeferredText(message.format_map(fields))
    text.message, text.values = message, values
    return text


def translate_text(text: str, convert_string: Callable[[str], str] = str) -> str:
    """Return a `DeferredText` in the active locale, and any other `text` unchanged.

    `convert_string` is applied to each string that is not from the catalogue, such as an id.
    """
    return _MessageFormatter(convert_string).format_field(text, "")


def keep_deferred_text(value: object, validate: Callable[[object], str]) -> str:
    """A pydantic wrap validator. Without it, a `DeferredText` field becomes a plain string."""
    text = validate(value)
    return value if isinstance(value, DeferredText) else text


def format_number(value: float, format_spec: str) -> str:
    """Return `format(value, format_spec)` with the active locale's separators."""
    return format(value, format_spec).translate(_get_catalog().separators)


def _get_catalog() -> _Catalog:
    return _load_catalog(_active_locale.get())


@cache
def _load_catalog(locale: LocaleName) -> _Catalog:
    if locale == SOURCE_LOCALE:
        return _Catalog(NullTranslations(), {})
    from babel.messages.mofile import write_mo
    from babel.messages.pofile import read_po
    from babel.numbers import get_decimal_symbol, get_group_symbol

    compiled = io.BytesIO()
    with (resources.files(__package__) / locale / "LC_MESSAGES" / "messages.po").open("rb") as file:
        write_mo(compiled, read_po(file, abort_invalid=True))
    compiled.seek(0)
    separators = {ord("."): get_decimal_symbol(locale), ord(","): get_group_symbol(locale)}
    return _Catalog(GNUTranslations(compiled), separators)
