"""What a path says by itself: its split, and which of its folders mean something."""

import re
from functools import lru_cache

from phytoscope.store import TEST, TRAIN, VALIDATION

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), TRAIN),
    **dict.fromkeys(("val", "valid", "validate", "validation"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
_SPLIT_NAME = re.compile(rf"(?:obj_)?({'|'.join(_SPLIT_WORDS)})(?:[ _-]?(?:\d{{4}}|(?:data)?set|data|images))?")
# Folders that sort files by type, not by content.
_FILE_TYPE_FOLDER = re.compile(r"(jpeg)?images?|imgs?|photos|pictures|labels?|annotations?|anns?|xmls?|jsons?")


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def stem_of(path: str) -> str:
    name = name_of(path)
    return name.rpartition(".")[0] or name


def suffix_of(path: str) -> str:
    return name_of(path).removeprefix(stem_of(path)).lower()


def split_named(word: str) -> str | None:
    """The split that a folder, a list or a cell such as `Valid` or `train2017` stands for."""
    match = _SPLIT_NAME.fullmatch(word.strip().lower())
    return _SPLIT_WORDS[match[1]] if match else None


@lru_cache(maxsize=4096)
def split_of_folder(folder: str) -> str | None:
    return next(filter(None, map(split_named, reversed(folder.split("/")))), None)


@lru_cache(maxsize=4096)
def split_of_annotations(path: str) -> str | None:
    """The split that a file about many photos is named after, as `instances_val.json`, or lies in."""
    named = set(filter(None, map(split_named, re.split(r"[\W_]+", stem_of(path)))))
    return named.pop() if len(named) == 1 else split_of_folder(folder_of(path))


@lru_cache(maxsize=4096)
def place(folder: str) -> tuple[str, ...]:
    """A folder's parts without `images`, `labels` and the like, so that a photo and its labels share one."""
    parts = folder.split("/")
    return tuple(part for part in parts if part.strip(".") and not _FILE_TYPE_FOLDER.fullmatch(part.lower()))


def shared_start(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    """How many leading parts two paths have in common."""
    pairs = zip(first, second, strict=False)
    return next((count for count, (a, b) in enumerate(pairs) if a != b), min(len(first), len(second)))
