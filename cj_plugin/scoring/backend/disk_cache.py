"""A disk cache of expensive results by the hash of their input, so that a run can resume."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import diskcache  # type: ignore[import-untyped]

from cj_plugin.console.progress import iterate_batches
from cj_plugin.errors import UserError

_CHUNK_SIZE = 64


def compute_fingerprint(*parts: object) -> str:
    """Return a hash of the plain values `parts` that is the same in every process."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def compute_model_fingerprint(model: str) -> str:
    """Return a hash of the name `model` and, for a directory, its files' sizes and times."""
    files = sorted(Path(model).iterdir()) if Path(model).is_dir() else []
    return compute_fingerprint(
        model, [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files]
    )


def create_private_directory(path: Path) -> Path:
    """Create and return `path`, readable only by its owner: its content derives from essays."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"{path}: {error.strerror}. Set CJ_SCORING__CACHE to a writable directory."
        ) from None
    return path


def get_or_compute(
    cache_directory: Path,
    namespace: str,
    producer_id: str,
    texts: Sequence[str],
    compute: Callable[[list[str]], Sequence[bytes]],
) -> list[bytes]:
    """Return the result for each of `texts`, calling `compute` for those that are not cached.

    `namespace` names the subdirectory of `cache_directory`. `producer_id` identifies everything
    besides the text that the result depends on.
    """
    directory = create_private_directory(cache_directory / f"{namespace}-v1") / producer_id
    with diskcache.Cache(directory, disk=_BytesDisk, eviction_policy="none") as store:
        results: dict[str, bytes] = {
            text: value
            for text in texts
            if (value := store.get(compute_fingerprint(text))) is not None
        }
        missing = [text for text in dict.fromkeys(texts) if text not in results]
        for chunk in iterate_batches(missing, _CHUNK_SIZE, f"Computing {namespace}"):
            results.update(zip(chunk, compute(chunk), strict=True))
            with store.transact():
                for text in chunk:
                    store[compute_fingerprint(text)] = results[text]
    return [results[text] for text in texts]


class _BytesDisk(diskcache.Disk):  # type: ignore[misc]
    """Treats every entry that is not bytes as a miss, so that nothing is ever unpickled."""

    def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> object:
        is_bytes = mode in (diskcache.core.MODE_RAW, diskcache.core.MODE_BINARY)
        return super().fetch(mode, filename, value, read) if is_bytes else None
