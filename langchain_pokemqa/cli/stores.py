"""Opening the store that a command's options name."""

import os
import re
from typing import TYPE_CHECKING

from langchain_pokemqa.errors import InputError

if TYPE_CHECKING:
    from langchain_pokemqa.edits import EditStore

_HEADER = re.compile(r"([\w-]+) *: *([ -~]+)", re.ASCII)


def open_store(
    store: str,
    namespace: str,
    headers: list[str] | None = None,
    *,
    read_only: bool = False,
    create: bool = False,
) -> "EditStore":
    """Unless `create` is set, a mistyped folder is an error and not an empty store."""
    from langchain_pokemqa.edits import EditStore

    if not headers and "://" in store:
        headers = os.environ.get("POKEMQA_STORE_HEADERS", "").splitlines()
    parsed = dict(_header(line) for line in headers or () if line.strip())
    return EditStore(store, namespace=namespace, headers=parsed, read_only=read_only, create=create)


def _header(line: str) -> tuple[str, str]:
    if match := _HEADER.fullmatch(line.strip()):
        return match[1], match[2]
    raise InputError("Write a header as 'Name: value', in ASCII.")  # Unquoted: it may be a secret.
