"""Importing torch and Lightning makes a million objects and no garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """For a process of our own: the collector rests meanwhile, and skips those objects later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
