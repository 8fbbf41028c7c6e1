"""Detection of the optional `scorer` extra, without importing its libraries."""

from importlib.util import find_spec

_EXTRA_MODULES = ("torch", "transformers", "sklearn", "accelerate", "diskcache")


def has_scorer_extra() -> bool:
    """Return whether the libraries of the `scorer` extra are installed."""
    return all(find_spec(name) for name in _EXTRA_MODULES)
