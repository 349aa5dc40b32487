"""Progress bars with time remaining."""

import os
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], action: str, unit: str, total: int | None = None) -> "tqdm[T]":
    """A bar on stderr that appears only if the work lasts, and rarely redraws into a log file."""
    interval = 0.2 if sys.stderr.isatty() else 30
    repeats = os.environ.get("LOCAL_RANK", "0") != "0"  # the bar of a trainer's first process
    return tqdm(
        items, disable=repeats, desc=action, unit=unit, total=total, mininterval=interval, delay=1, smoothing=0.05
    )
