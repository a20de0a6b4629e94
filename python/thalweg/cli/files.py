"""Writes files whole or not at all, and finds out before a long run whether it can."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click


@contextmanager
def _draft(path: str) -> Iterator[tuple[Path, Path]]:
    """A new path beside the real file, so that renaming it is one step, and that file."""
    real = Path(os.path.realpath(path))
    try:
        with tempfile.TemporaryDirectory(prefix=".thalweg-", dir=real.parent) as folder:
            yield Path(folder, real.name), real
    except OSError as error:
        raise click.ClickException(f"cannot write {path}: {error.strerror or error}") from None


def suffix(path: str) -> str:
    return Path(path).suffix.lower()


def check(path: str, source: str | None) -> None:
    """Fail now if `path` cannot be replaced, or is the `source` of the data."""
    with _draft(path) as (draft, real):
        draft.touch()
        if not real.exists():
            return
        if not real.is_file():
            raise OSError("it is not an ordinary file")
        if not os.access(real, os.W_OK):
            raise OSError("it is read-only")
        if source and os.path.exists(source) and real.samefile(source):
            raise OSError("it is the file that the data comes from")


@contextmanager
def replacing(path: str) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block ends well."""
    with _draft(path) as (draft, real):
        yield draft
        with draft.open("ab") as written:
            os.fsync(written.fileno())
        if real.exists():
            shutil.copymode(real, draft)
        draft.replace(real)
