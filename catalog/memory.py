import ctypes
import gc

from headwater.limits import MEGABYTE

WORTH_RELEASING_BYTES = 4 * MEGABYTE


def release_memory(input_bytes: int = WORTH_RELEASING_BYTES) -> None:
    """After work on a large input. glibc would keep what was freed for as long as it runs."""
    if input_bytes >= WORTH_RELEASING_BYTES:
        gc.collect()
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
