import pytest

from cj_plugin.errors import UserError
from cj_plugin.scoring.text.languages import lemmatize_text


def test_lemmatization_returns_lower_case_lemmas():
    assert lemmatize_text("The Children were reading books.", "en-GB") == "the child be read book."
    with pytest.raises(UserError, match="no lemmatiser for xx"):
        lemmatize_text("word", "xx")
