"""Messages and progress on standard error: bars on a terminal, and plain lines elsewhere."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track
from rich.text import Text

from gearzoo.core.tables import printable

Item = TypeVar("Item")
LINE_SECONDS = 10.0
console = Console(stderr=True, highlight=False, soft_wrap=True)


def say(line: str) -> None:
    """Print a line above the bars. Nothing in it is taken for markup."""
    console.print(Text(printable(line)))


def tracked(items: Sequence[Item], what: str) -> Iterator[Item]:
    if console.is_interactive and len(items) > 1:
        yield from track(items, what, console=console, transient=True)
        return
    said = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - said > LINE_SECONDS:
            say(f"{done} of {len(items)} {what}")
            said = time.monotonic()
        yield item
