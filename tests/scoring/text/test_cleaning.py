import pytest
from hypothesis import given
from hypothesis import strategies as st

from cj_plugin.scoring.text.cleaning import clean_text, split_sentences
from cj_plugin.scoring.text.surface_features import compute_surface_features
from tests.support.padded_texts import LOREM_IPSUM

ESSAY = "Schools should start later. Tired pupils learn less, and they are late more often."


@pytest.mark.parametrize("copies", [2, 3, 7])
@pytest.mark.parametrize("separator", [" ", "\n\n", ""])
def test_a_duplicated_essay_is_reduced_to_one_copy(copies, separator):
    assert clean_text(separator.join([ESSAY] * copies)) == ESSAY


def test_a_title_above_an_essay_pasted_three_times_does_not_lose_the_essay():
    assert clean_text("Sleep. " + " ".join([ESSAY] * 3)) == f"Sleep. {ESSAY}"


def test_a_recurring_sentence_is_removed():
    assert clean_text(ESSAY + " This is very important." * 9) == ESSAY


def test_lorem_ipsum_is_cut_to_a_word_and_real_latin_stays():
    assert clean_text(f"{ESSAY} {LOREM_IPSUM.upper()}") == f"{ESSAY} LOREM."
    latin = "Nosce te ipsum, et in dubio non est agendum."
    assert clean_text(latin) == latin


def test_invisible_characters_and_case_do_not_hide_a_copy():
    assert clean_text(ESSAY + " " + "\u200b".join(ESSAY.upper())) == ESSAY


def test_repeats_are_found_in_a_script_without_spaces():
    text = "学校应该晚一点开始上课。疲倦的学生学得更少。"
    assert clean_text(text * 2) == text


@given(st.text(st.characters(), max_size=60))
def test_any_text_has_finite_surface_features(text):
    assert "".join(split_sentences(text)) == text
    assert (abs(compute_surface_features(clean_text(text))) < 100).all()
