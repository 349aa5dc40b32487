"""PlantVillage's colour photos, with boxes from its segmented copies and groups from its leaf map."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from scipy import ndimage

from phytoscope.errors import UserError
from phytoscope.listing import Entry, Reader, list_files
from phytoscope.photos import decode
from phytoscope.progress import progress
from phytoscope.text import FOR_PROGRAMS, write_csv

BLACK = 24  # JPEG leaves a segmented copy's background a little above 0
RUN = 20


def leaf_key(name: str) -> str:
    return PurePosixPath(name).stem.split("___")[-1].split("copy")[0].strip().lower()


def leaf_groups(names: Iterable[str], leaf_map: dict[str, list[str]]) -> dict[str, str]:
    """The leaf of each `class/file`. A leaf's photos are consecutive, so unmapped ones are grouped in runs."""
    groups = {}
    unmapped: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in names:
        label, key = name.split("/")[0], leaf_key(name)
        leaves = [leaf for leaf in leaf_map.get(key, ()) if leaf.split(":::")[0] == label]  # keys recur across classes
        if leaves:
            groups[name] = leaves[0]
        else:
            unmapped[label][key].append(name)
    for label, by_key in unmapped.items():
        in_shooting_order = sorted(by_key, key=lambda key: re.sub(r"\d+", lambda digits: digits[0].zfill(12), key))
        for position, key in enumerate(in_shooting_order):
            groups.update(dict.fromkeys(by_key[key], f"{label}:::run {position // RUN}"))
    return groups


def leaf_box(segmented: bytes, name: str) -> list[int] | None:
    """Width, height and the corners of the largest patch that is not black."""
    photo = decode(segmented, name)
    patches, count = ndimage.label(np.asarray(photo.image).max(2) > BLACK)
    if not count:
        return None
    rows, columns = ndimage.find_objects(patches)[np.bincount(patches.ravel())[1:].argmax()]
    return [photo.width, photo.height, columns.start, rows.start, columns.stop, rows.stop]


def _below(entries: list[Entry], folder: str) -> dict[str, Entry]:
    named = ((f"/{entry.member}".partition(f"/{folder}/")[2], entry) for entry in entries)
    return {name: entry for name, entry in named if "/" in name}


def list_plantvillage(archive: Path, leaf_map: Path, tables: Path, workers: int) -> list[Entry]:
    entries = list_files(archive)
    colour = _below(entries, "color")
    if not colour:
        raise UserError(f"{archive} has no raw/color folder, so it is not PlantVillage's data.zip. Fetch that.")
    segmented = {name.rpartition("_final_masked")[0]: entry for name, entry in _below(entries, "segmented").items()}

    with Reader() as reader, ThreadPoolExecutor(workers or None) as pool:

        def box_row(name: str) -> list[object] | None:
            copy = segmented.get(name.rpartition(".")[0])
            box = copy and leaf_box(reader.read(copy), copy.name)
            return [name, *box[:2], name.split("/")[0], *box[2:]] if box else None

        rows = list(progress(pool.map(box_row, colour), "Boxing leaves", "photo", len(colour)))
    header = ("filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax")
    write_csv(tables / "boxes.csv", header, filter(None, rows), FOR_PROGRAMS)
    groups = leaf_groups(colour, json.loads(leaf_map.read_bytes()))
    write_csv(tables / "groups.csv", ("filename", "group"), sorted(groups.items()), FOR_PROGRAMS)
    return [replace(entry, name=name) for name, entry in colour.items()] + list_files(tables)
