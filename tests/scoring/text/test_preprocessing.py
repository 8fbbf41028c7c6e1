import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import loky
import numpy as np
import pytest

from cj_plugin.scoring.text import preprocessing
from cj_plugin.scoring.text.preprocessing import preprocess_in_workers, preprocess_text

TEXTS = [
    f"Essay {n} is short. Tired pupils learn less,\n{'far ' * (n % 4)}less." for n in range(40)
]


def test_workers_match_in_process_results_in_order():
    for text, actual in zip(TEXTS, preprocess_in_workers(TEXTS, "Why?"), strict=True):
        expected = preprocess_text(text)
        assert (actual.sentences, actual.prompt) == (expected.sentences, "Why?")
        assert np.array_equal(actual.surface_features, expected.surface_features)


def test_a_broken_pool_is_replaced():
    with pytest.raises(loky.BrokenProcessPool):
        preprocessing._get_process_pool().submit(os._exit, 1).result()
    with pytest.raises(loky.BrokenProcessPool):
        next(preprocess_in_workers(TEXTS, ""))
    assert len(list(preprocess_in_workers(TEXTS, ""))) == len(TEXTS)


def test_all_threads_share_one_pool():
    with ThreadPoolExecutor(12) as threads:
        list(threads.map(lambda text: next(preprocess_in_workers([text], "")), TEXTS))
    assert len(multiprocessing.active_children()) <= preprocessing.MAX_WORKERS


def test_workers_exit_when_their_parent_is_killed():
    code = (
        "import os; from cj_plugin.scoring.text.preprocessing import _get_process_pool\n"
        "print(_get_process_pool().submit(os.getpid).result(), flush=True); os._exit(0)"
    )
    # The workers inherit standard output, so it closes only when they have all exited.
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)
    assert int(result.stdout)


def test_workers_import_no_model_library():
    code = (
        "import sys, cj_plugin.scoring.text.preprocessing\n"
        "print(*{'scipy', 'torch', 'transformers'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", code]).strip()
