"""Shared by the benchmarks: options, summary statistics, Markdown tables and a result cache."""

import argparse
import hashlib
import pickle
from functools import cache, wraps
from pathlib import Path

import numpy as np

import cj_plugin
from cj_plugin.btl.hmc.compilation import get_cache_directory
from cj_plugin.study.curves import Measurement

_HASHED_PACKAGES = "btl", "measures", "policies", "engine", "study", "planning"
_HASHED_TEST_MODULES = (
    "benchmarks/known_truth.py",
    "support/bundled_heads.py",
    "support/criteria_experiments.py",
    "support/datasets.py",
    "support/study_experiments.py",
    "support/group_experiments.py",
    "support/pair_experiments.py",
    "support/plan_experiments.py",
    "support/machine_experiments.py",
    "support/synthetic_data.py",
)


def parse_options(description, parts, **defaults):
    """Return the selected values of `parts` (one by name, or all), and the parsed options.

    Each of `defaults` adds an integer option of its name.
    """
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("part", nargs="?", choices=list(parts), help="by default, all")
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"by default, {default}")
    options = parser.parse_args()
    return [parts[options.part]] if options.part else list(parts.values()), options


def compute_mean(values):
    """Return the mean of `values` with its standard error."""
    values = np.asarray(values, float)
    return Measurement(values.mean(), values.std(ddof=1) / np.sqrt(len(values)))


def print_table(header, rows):
    """Print a Markdown table, flushing each of `rows` as soon as it is computed."""
    print("\n| " + " | ".join(header) + " |\n|" + " --- |" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


@cache
def _create_results_directory(module_path):
    """Create a directory named by a hash of the code and predictions that results depend on."""
    package_root, tests_root = Path(cj_plugin.__file__).parent, Path(__file__).parents[1]
    paths = [path for name in _HASHED_PACKAGES for path in (package_root / name).rglob("*.py")]
    paths += [tests_root / name for name in _HASHED_TEST_MODULES]
    paths += [Path(module_path), *(get_cache_directory() / "study").glob("*.npz")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths)))
    directory = get_cache_directory() / "benchmarks" / digest.hexdigest()[:16]
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def cache_on_disk(function):
    """Cache the results of `function` on disk, so that an interrupted benchmark can resume."""

    @wraps(function)
    def load_or_compute(*arguments):
        key = hashlib.sha256(repr((function.__name__, arguments)).encode()).hexdigest()
        path = _create_results_directory(function.__code__.co_filename) / key
        if not path.exists():
            path.with_suffix(".new").write_bytes(pickle.dumps(function(*arguments)))
            path.with_suffix(".new").replace(path)
        return pickle.loads(path.read_bytes())

    return load_or_compute
