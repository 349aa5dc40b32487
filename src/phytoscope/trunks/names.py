"""What a trunk's name tells, without loading torch."""

import re

INCEPTION_V2 = "inception_v2"


def is_transformer(name: str) -> bool:
    return name.startswith(("vit_", "deit"))


def side_multiple(name: str) -> int:
    """An input side is a multiple of this: a transformer's patch, or 4."""
    patch = re.search(r"_patch(\d+)", name)
    return int(patch[1]) if patch else 4
