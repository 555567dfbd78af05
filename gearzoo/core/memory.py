"""By default glibc returns each batch's buffers to the system, only to fault them in again."""

import ctypes
import platform
from functools import cache

import numpy as np

#: glibc maps any larger block on its own, whatever it is told.
_LARGEST_KEPT = 2**25


@cache
def keep_freed_memory() -> None:
    """For a process of our own: keep up to 512 MiB."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**29)
        ctypes.CDLL(None).mallopt(mmap_threshold, _LARGEST_KEPT)


@cache
def keep_some_freed_memory() -> None:
    """For the user's process, whose settings stay: glibc keeps twice the largest block it freed."""
    np.empty(_LARGEST_KEPT - 2**16, np.uint8)
