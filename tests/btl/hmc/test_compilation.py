import shutil
import subprocess
import sys
from pathlib import Path

import cj_plugin
from cj_plugin.btl.hmc import compilation

LIST_IMPORTED_FILES = """
import sys, cj_plugin
before = set(sys.modules)
import cj_plugin.btl.hmc.kernel
for name in set(sys.modules) - before:
    if name.startswith(("cj_plugin.", "cj_adapters")):
        print(sys.modules[name].__file__)
"""


def test_the_cache_key_covers_every_project_module_that_the_kernel_imports():
    output = subprocess.check_output([sys.executable, "-c", LIST_IMPORTED_FILES], text=True)
    imported = {Path(line).resolve() for line in output.splitlines()}
    assert {"kernel.py", "likelihood.py", "layout.py"} <= {path.name for path in imported}
    assert imported <= {path.resolve() for path in compilation.find_source_files()}


def test_the_cache_key_changes_with_each_source_file_and_with_the_signature(tmp_path, monkeypatch):
    directory = shutil.copytree(Path(cj_plugin.__file__).parent / "btl", tmp_path / "btl")
    monkeypatch.setattr(compilation, "_SOURCE_DIRECTORY", directory)
    keys = [compilation.compute_cache_key(signature) for signature in ("other", "shape")]
    assert compilation.compute_cache_key("shape") == keys[-1]
    for path in directory.rglob("*.py"):
        path.write_bytes(path.read_bytes() + b"# edited")
        keys.append(compilation.compute_cache_key("shape"))
    assert len(set(keys)) == len(keys) > 2
