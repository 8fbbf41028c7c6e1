"""Each command imports only the libraries that it needs: some take seconds to import."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("modules", "libraries"),
    [
        ("commands.score commands.training", {"numpy", "pydantic", "torch"}),
        (
            "registry backend.xlm_roberta evaluation metrics_table plugin_evaluation",
            {"jax", "scipy", "sklearn", "transformers"},
        ),
        ("added_heads training datasets.loading", {"jax", "transformers"}),
    ],
    ids=["registration", "scoring", "training"],
)
def test_unneeded_libraries_are_not_imported(modules, libraries):
    names = ", ".join(f"cj_plugin.scoring.{name}" for name in modules.split())
    code = f"import sys, {names}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert libraries.intersection(imported) == set()
