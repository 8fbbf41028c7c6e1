"""The configured scorers, and the selection of one for a request."""

import threading
from functools import cache
from pathlib import Path

from cj_plugin.errors import UserError
from cj_plugin.predictions import (
    PredictorUnavailableError,
    ScorerResult,
    ScoringRequest,
    UnknownScorerError,
)
from cj_plugin.scoring.card import BUNDLED_SCORER_DIRECTORY, read_card
from cj_plugin.scoring.scorer import Scorer
from cj_plugin.scoring.settings import DEFAULT_SCORER_NAME, ScoringSettings, load_scoring_settings
from cj_plugin.scoring.text.languages import get_primary_language, normalize_language_tag


class Registry:
    """Loads each scorer on first use. Thread-safe."""

    def __init__(self, settings: ScoringSettings) -> None:
        self._settings = settings
        configured = {name.lower(): directory for name, directory in settings.scorers.items()}
        self.directories: dict[str, Path] = {
            DEFAULT_SCORER_NAME: BUNDLED_SCORER_DIRECTORY
        } | configured
        self._names_by_language: dict[str, str] = {}
        for name in sorted(configured.keys() - {DEFAULT_SCORER_NAME}):
            for language in read_card(configured[name]).languages:
                self._names_by_language.setdefault(normalize_language_tag(language), name)
        self._scorers: dict[str, Scorer] = {}
        self._locks = {name: threading.Lock() for name in self.directories}

    def select_scorer(self, scorer: str | None, language: str | None) -> str:
        """Return the name of the scorer for `scorer` if it is given, or else for `language`.

        `scorer` comes from events, so it is looked up by name and never treated as a path.
        """
        if not scorer:
            tags = normalize_language_tag(language or ""), get_primary_language(language or "")
            return next(
                (self._names_by_language[tag] for tag in tags if tag in self._names_by_language),
                DEFAULT_SCORER_NAME,
            )
        if scorer.lower() not in self.directories:
            known = ", ".join(self.directories)
            raise UnknownScorerError(
                f"There is no scorer named {scorer!r}; CJ_SCORING__SCORERS has {known}."
            )
        return scorer.lower()

    def predict(self, request: ScoringRequest) -> list[ScorerResult]:
        """Return the predictions of the scorer selected for `request`."""
        name = self.select_scorer(request.scorer, request.language)
        with self._locks[name]:
            if name not in self._scorers:
                try:
                    self._scorers[name] = Scorer(self.directories[name], self._settings)
                except UserError as error:
                    raise PredictorUnavailableError(str(error)) from None
        return self._scorers[name].predict(request)


_lock = threading.Lock()
_create_registry = cache(lambda: Registry(load_scoring_settings()))


def get_registry() -> Registry:
    """Return this process's registry, which is configured from the environment."""
    with _lock:
        return _create_registry()
