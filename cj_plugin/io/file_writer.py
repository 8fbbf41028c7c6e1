"""Checking output paths before any work is done, and writing files with clear errors."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cj_plugin.errors import UserError


def check_output_path(path: Path | None, suffixes: Sequence[str], *inputs: Path | None) -> None:
    """Raise `UserError` if `path` lacks one of `suffixes` or a directory, or is one of `inputs`."""
    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise UserError(f"{path} must end in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise UserError(f"{path} cannot be written: there is no directory {path.parent}.")
    if path.exists() and any(
        input_path and input_path.exists() and path.samefile(input_path) for input_path in inputs
    ):
        raise UserError(f"{path} is one of the inputs; write to another file.")


def check_output_directory(directory: Path | None) -> None:
    """Raise `UserError` if a file is in the way of `directory`."""
    for path in (directory, *directory.parents) if directory else ():
        if path.exists() and not path.is_dir():
            raise UserError(f"{directory} cannot be created: {path} is a file.")


def write_file(path: Path, content: bytes) -> None:
    """Write `content` to `path`, or raise `UserError` with the cause."""
    try:
        path.write_bytes(content)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}.") from None


def write_directory(directory: Path, files: Mapping[str, str]) -> None:
    """Write `files` (file name to text) into `directory`, creating it if necessary."""
    create_directory(directory)
    for name, text in files.items():
        write_file(directory / name, text.encode())


def create_directory(directory: Path) -> None:
    """Create `directory` and its parents if necessary, or raise `UserError` with the cause."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"{directory} cannot be created: {error.strerror}.") from None
