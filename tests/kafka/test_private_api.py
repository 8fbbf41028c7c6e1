"""Only `client/patches.py` may depend on kafka-python's internals."""

import ast
from pathlib import Path

import cj_adapters.kafka

PACKAGE_DIRECTORY = Path(cj_adapters.kafka.__file__).parent
PUBLIC_NAMES = {"os._exit"}


def is_private(name):
    return name.startswith("_") and name not in {"__name__", "_replace"}


def find_private_accesses(path):
    """Return the private names that `path` imports, or accesses on any object but `self`."""
    accesses = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Attribute) and is_private(node.attr):
            if ast.unparse(node.value) != "self":
                accesses.add(ast.unparse(node))
        elif isinstance(node, ast.ImportFrom):
            accesses.update(alias.name for alias in node.names if is_private(alias.name))
    return accesses - PUBLIC_NAMES


def test_only_the_patches_module_accesses_private_names():
    accesses = {
        path.relative_to(PACKAGE_DIRECTORY).as_posix(): names
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        if (names := find_private_accesses(path))
    }

    assert "consumer._coordinator" in accesses.pop("client/patches.py")
    assert accesses == {}
