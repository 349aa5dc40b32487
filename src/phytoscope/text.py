"""Keeping file and class names as text, in a terminal and in a spreadsheet."""

import re

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(line: str) -> str:
    """A name cannot move the terminal's cursor or forge a line."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], line)


def cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"'*\s*[=+@-]|[\t\r]", value) else value
