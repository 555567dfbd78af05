"""Threads for work that NumPy, Arrow and the decompressor do outside Python's lock."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

_MOST = 8


@contextmanager
def threads() -> Iterator[ThreadPoolExecutor]:
    """Work that has not begun by the end of the block is dropped."""
    from loky import cpu_count  # It heeds a container's limit, and is slow to import.

    pool = ThreadPoolExecutor(min(_MOST, cpu_count()))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
