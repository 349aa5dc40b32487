"""Errors that the user can mend."""

import difflib
from collections.abc import Iterable
from pathlib import Path


class UserError(Exception):
    """Shown without a traceback, so the message names the file or setting and the remedy."""


def require_known_format(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise UserError(
            f"{path} has format version {version}, but this phytoscope reads up to {newest}. Upgrade phytoscope."
        )


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice most like a mistyped word."""
    return difflib.get_close_matches(word, list(choices), n=1, cutoff=0)[0]
