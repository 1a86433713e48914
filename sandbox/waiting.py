"""Polling, for setup and assertions."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(predicate: Callable[[], T | None], what: str = "", timeout: float = 30) -> T:
    """Return the predicate's first truthy result, or raise TimeoutError."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what or predicate}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.15)
    return result
