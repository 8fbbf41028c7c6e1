import io
import json

import pytest
import sentencepiece
import torch
import transformers

from cj_plugin.errors import UserError
from cj_plugin.scoring.backend import pretrained
from cj_plugin.scoring.datasets.back_translation import (
    back_translate_texts,
    split_into_segments,
    translate_texts,
)
from cj_plugin.scoring.datasets.translation_route import TranslationRoute
from cj_plugin.scoring.settings import load_scoring_settings
from tests.support.synthetic_essays import write_table

ROUND_TRIPS = [
    ("the cat sleeps.", "kedi uyuyor.", "a cat is asleep."),
    ("we read books.", "kitap okuruz.", "books are read."),
]


@pytest.fixture(scope="module")
def marian(tmp_path_factory):
    """A Marian model that is overfitted to `ROUND_TRIPS`, in both directions."""
    directory = tmp_path_factory.mktemp("marian")
    pairs = [pair for a, b, c in ROUND_TRIPS for pair in ((a, b), (b, c))]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(sentence for row in ROUND_TRIPS for sentence in row),
        model_writer=model,
        model_type="word",
        vocab_size=19,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    spm = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    words = [*map(spm.id_to_piece, range(len(spm))), "<pad>"]
    (directory / "pieces.spm").write_bytes(model.getvalue())
    (directory / "vocab.json").write_text(json.dumps({word: i for i, word in enumerate(words)}))
    files = (str(directory / name) for name in ("pieces.spm", "pieces.spm", "vocab.json"))
    tokenizer = transformers.MarianTokenizer(*files)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    config = transformers.MarianConfig(
        **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()},
        vocab_size=len(words),
        d_model=32,
        dropout=0.0,
        scale_embedding=True,
        init_std=0.1,
        pad_token_id=tokenizer.pad_token_id,
        decoder_start_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
        forced_eos_token_id=tokenizer.eos_token_id,
    )
    torch.manual_seed(0)
    network = transformers.MarianMTModel(config)
    sources, targets = map(list, zip(*pairs, strict=True))
    batch = tokenizer(sources, text_target=targets, padding=True, return_tensors="pt")
    optimizer = torch.optim.Adam(network.parameters(), 1e-2)
    for _ in range(80):
        optimizer.zero_grad()
        network(**batch).loss.backward()
        optimizer.step()
    network.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)


def test_a_long_essay_is_translated_whole_and_then_comes_from_the_cache(marian, monkeypatch):
    essay = "the cat sleeps. we read books.\n" * 400
    arguments = [essay], "en", TranslationRoute("tr", marian, marian), load_scoring_settings()
    expected = [" ".join(["a cat is asleep. books are read."] * 400)]
    assert back_translate_texts(*arguments) == expected
    monkeypatch.delattr(pretrained, "load_network")
    assert back_translate_texts(*arguments) == expected


def test_an_overlong_sentence_is_split_within_the_token_limit(marian):
    text = "we read the cat " * 300
    segments = split_into_segments(text, pretrained.load_tokenizer(marian))
    assert " ".join(segments).split() == text.split()
    assert max(len(segment.split()) for segment in segments) <= 96


def test_a_t5_model_receives_a_translation_prefix():
    texts = ["The house is small."]
    (german,) = translate_texts(texts, "en", "de", "google-t5/t5-small", load_scoring_settings())
    assert german == "Das Haus ist klein."


def test_augment_prints_the_originals_and_their_back_translations(run_command, marian, tmp_path):
    rows = [{"id": i, "text": row[0], "score": i} for i, row in enumerate(ROUND_TRIPS)]
    table = write_table(tmp_path / "essays.csv", rows)
    output_rows = run_command("augment", table, "--language", "en", "--translator", marian)
    assert [(row["submission_id"], row["origin"], row["text"]) for row in output_rows] == [
        ("0", "original", "the cat sleeps."),
        ("1", "original", "we read books."),
        ("0", "back-translation", "a cat is asleep."),
        ("1", "back-translation", "books are read."),
    ]
    with pytest.raises(UserError, match="Give --language"):
        run_command("augment", table, "--translator", marian)
