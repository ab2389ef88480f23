"""Progress bars for long work."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, with a bar on standard error if that is a terminal."""
    console = Console(stderr=True)
    yield from track(
        items, description, total, console=console, transient=True, disable=not console.is_terminal
    )


@contextmanager
def no_loading_bar() -> Iterator[None]:
    """Hide transformers' bar for reading weights. A download's bar is the Hub's own, and stays."""
    from transformers.utils import logging

    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": 1}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
