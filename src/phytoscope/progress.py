"""Progress bars with time remaining."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], action: str, unit: str, total: int | None = None) -> "tqdm[T]":
    """A bar on stderr that appears only if the work lasts, and rarely redraws into a log file."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(items, desc=action, unit=unit, total=total, mininterval=interval, delay=1, smoothing=0.05)
