import stat

import diskcache

from cj_plugin.scoring.backend.disk_cache import compute_fingerprint, get_or_compute


def encode_texts(texts):
    return [text.encode() for text in texts]


def test_only_missing_results_are_computed_in_a_private_directory(tmp_path):
    texts = ["", "short", "long " * 20_000]
    get_or_compute(tmp_path, "translations", "model", texts, encode_texts)
    results = get_or_compute(tmp_path, "translations", "model", [*texts, "new"], lambda _: [b"x"])
    assert results == [*encode_texts(texts), b"x"]
    assert stat.S_IMODE((tmp_path / "translations-v1").stat().st_mode) == 0o700


def test_a_pickled_entry_is_a_cache_miss(tmp_path):
    with diskcache.Cache(tmp_path / "translations-v1" / "model") as store:
        store[compute_fingerprint("text")] = ["not bytes"]
    assert get_or_compute(tmp_path, "translations", "model", ["text"], encode_texts) == [b"text"]
