"""glibc keeps what is freed, so that a long run's memory would creep upwards without a leak."""

import ctypes
import platform

M_ARENA_MAX = -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """Or each reconnect's threads fill further heaps. It holds for the rest of the process."""
    if _GLIBC:
        _GLIBC.mallopt(M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
