"""Hashes that are equal in every process and every release. State and event ids depend on them."""

from hashlib import blake2b


def hash_string(serialized: str) -> int:
    """Return the 64-bit BLAKE2b hash of `serialized`."""
    return int.from_bytes(blake2b(serialized.encode(), digest_size=8).digest())


def hash_values(*values: object) -> int:
    """Return a 64-bit hash of `values`, serialised as an ASCII Python literal.

    Pass only built-in types: the representation of any other class changes when it is renamed.
    """
    return hash_string(ascii(values))


def hash_text(text: str) -> str:
    """Return the 128-bit hexadecimal hash that the state stores instead of `text`."""
    return blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()
