"""Warm-started reliability and a stopping rule for comparative judgment.

The names in `__all__` are public: see docs/python.md.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cj_plugin.api.analysis import analyse_judgments

__all__ = ["analyse_judgments"]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # a type checker would otherwise accept any attribute

    def __getattr__(name: str) -> object:
        """Import `name` on first use, since every command and plugin imports this package."""
        if name in __all__:
            from importlib import import_module

            return getattr(import_module("cj_plugin.api.analysis"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
