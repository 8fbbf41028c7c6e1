"""Model names, hub files and loading errors, without importing transformers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError

from cj_plugin.errors import UserError


def split_revision(model: str) -> tuple[str, str | None]:
    """Return the name in `model`, and its `@revision` if it has one."""
    if not Path(model).is_dir() and (match := re.fullmatch(r"(.+)@([\w.-]+)", model)):
        return match[1], match[2]
    return model, None


def resolve_revision(model: str) -> str:
    """Return a stable name for `model`: a directory's absolute path, or `hub/name@commit`."""
    if Path(model).is_dir():
        return str(Path(model).resolve())
    if _is_pinned(model):
        return model
    with translate_load_errors(model):
        commit = fetch_file(model, "config.json").parent.name
    return f"{split_revision(model)[0]}@{commit}"


def find_cached_file(model: str, filename: str) -> Path | None:
    """Return the cached `filename` of `model`, if that is pinned to a commit and cannot change."""
    if not _is_pinned(model):
        return None
    name, revision = split_revision(model)
    path = try_to_load_from_cache(name, filename, revision=revision)
    return Path(path) if isinstance(path, str) else None


def fetch_file(model: str, filename: str) -> Path:
    """Return the path of `filename` of the hub's `model`, which is downloaded if necessary."""
    name, revision = split_revision(model)
    # `hf_hub_download` contacts the hub to build its headers, even for a cached file.
    cached_path = find_cached_file(model, filename)
    return cached_path or Path(hf_hub_download(name, filename, revision=revision))


@contextmanager
def translate_load_errors(model: str) -> Iterator[None]:
    """Raise a failure to download or read `model` as a `UserError`."""
    try:
        yield
    except (OSError, ValueError, HfHubHTTPError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"The model {model} could not be loaded ({cause}). Check the name and the connection "
            "to the model hub, or download it elsewhere and point HF_HOME at the copy."
        ) from error


def _is_pinned(model: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40}", split_revision(model)[1] or ""))
