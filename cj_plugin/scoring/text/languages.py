"""Language tags, and lemmatization."""

from cj_plugin.errors import UserError
from cj_plugin.scoring.text.cleaning import WORD


def normalize_language_tag(tag: str) -> str:
    """Return `tag` in lower case and with hyphens: `nl-be` for `nl_BE`."""
    return tag.strip().lower().replace("_", "-")


def get_primary_language(tag: str) -> str:
    """Return the primary subtag of `tag`: `nl` for `nl-BE`, `nl_BE` or `NL`."""
    return normalize_language_tag(tag).partition("-")[0]


def lemmatize_text(text: str, language: str) -> str:
    """Return `text` in lower case, with each word replaced by its lemma in `language`."""
    import simplemma

    code = get_primary_language(language)
    try:
        return WORD.sub(lambda word: simplemma.lemmatize(word[0], code), text.lower()).lower()
    except ValueError:
        raise UserError(f"There is no lemmatiser for {code}. Use --set lemmatise=false.") from None
