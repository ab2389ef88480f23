"""Whole files: replacing one safely, and naming some by their contents."""

import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import file_digest, sha256
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only once it is complete."""
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        if target.exists():  # It may be private, so its draft is too.
            draft.touch(0o600, exist_ok=False)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()


def discard_drafts(folder: Path) -> None:
    """Remove what killed runs of `replacing` left in a folder that no one else is writing to."""
    for draft in folder.glob(".*.tmp*"):
        draft.unlink()


def digest(paths: Iterable[Path]) -> str:
    contents = sha256()
    for path in sorted(paths):
        with path.open("rb") as file:
            contents.update(file_digest(file, "sha256").digest())
    return contents.hexdigest()
