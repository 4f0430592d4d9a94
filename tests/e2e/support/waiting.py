"""Waiting on a condition, which the tests do instead of sleeping."""

import time
from collections.abc import Callable

# Generous, because only a failing test waits this long.
PATIENCE_SECONDS = 40.0


def wait_until[T](condition: Callable[[], T], what: str, timeout: float = PATIENCE_SECONDS) -> T:
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result
