"""Threads for work that NumPy, Arrow and the decompressor do outside Python's lock."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

_MOST = 8


@contextmanager
def threads() -> Iterator[ThreadPoolExecutor]:
    """Work that has not begun by the end of the block is dropped."""
    pool = ThreadPoolExecutor(min(_MOST, os.cpu_count() or 1))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
