"""Where outputs go, and JSON whose bytes depend only on its content."""

import json
import os
from pathlib import Path
from typing import Any

from phytoscope.errors import UserError

SKIPPED = "skipped.json"


def local_cache(name: str) -> Path:
    """An ignored folder in the real workspace, which its queued experiments share."""
    return Path(os.environ.get("DVC_ROOT", "."), ".cache", name)


def require_new_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} already exists and is not empty. Name a new folder.")


def write_json(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8", newline="\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def skip(reason: str, *outputs: Path) -> None:
    """Say why a stage has nothing to do, and record it in each JSON file or folder that the stage owes."""
    print(f"Skipped: {reason}")
    for path in outputs:
        write_json(path if path.suffix == ".json" else path / SKIPPED, {"skipped": reason})


def skip_reason(folder: Path) -> str | None:
    return read_json(folder / SKIPPED)["skipped"] if (folder / SKIPPED).exists() else None
