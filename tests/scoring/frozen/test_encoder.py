import pytest

from cj_plugin.scoring.backend import pretrained
from cj_plugin.scoring.frozen.encoder import Encoder
from cj_plugin.scoring.settings import ScoringSettings
from cj_plugin.scoring.text.cleaning import split_sentences


@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_windows_cover_a_long_text_once(tiny_models, name):
    encoder = Encoder(str(tiny_models[name]), [2], ScoringSettings())
    text = "the teacher reads a book . " * 50
    ids, _, is_text = encoder._build_batch(
        encoder.split_into_windows(encoder.tokenize([split_sentences(text)]).ids)
    )
    tokenizer = pretrained.load_tokenizer(str(tiny_models[name]))
    assert ids[is_text == 1].tolist() == tokenizer(text, add_special_tokens=False).input_ids
    assert ids[0].tolist() == tokenizer(tokenizer.decode(ids[0][is_text[0] == 1])).input_ids
    assert ids.shape[1] <= 64


@pytest.mark.parametrize("half", [False, True])
def test_padded_batches_match_unbatched_results(tiny_models, half):
    encoder = Encoder(
        str(tiny_models["bert"]), [1, 2], ScoringSettings(precision="float32", device="cpu")
    )
    windows = encoder.tokenize([["a book"], ["the pupil reads a careful book ."]]).split_by_text()
    unbatched = [encoder._compute_window_sums([window])[0] for window in windows]
    if half:
        encoder._network.half()
    for batched, single in zip(encoder._compute_window_sums(windows), unbatched, strict=True):
        assert batched.tolist() == pytest.approx(single.tolist(), abs=0.05 if half else 1e-4)
