"""The choice of a pivot language and of translation models, without importing transformers."""

from dataclasses import dataclass

DEFAULT_PIVOT = "tr"
_OPUS_NAMES = {("en", "tr"): "tc-big-en-tr"}


@dataclass(frozen=True)
class TranslationRoute:
    """The pivot language and the two models. A model of None selects the OPUS-MT one."""

    pivot: str = DEFAULT_PIVOT
    forward_model: str | None = None
    backward_model: str | None = None

    def get_model_names(self, language: str) -> tuple[str, str]:
        """Return the forward and the backward model for essays in `language`."""
        return (
            self.forward_model or _get_opus_model_name(language, self.pivot),
            self.backward_model or _get_opus_model_name(self.pivot, language),
        )


def _get_opus_model_name(source: str, target: str) -> str:
    return f"Helsinki-NLP/opus-mt-{_OPUS_NAMES.get((source, target), f'{source}-{target}')}"
