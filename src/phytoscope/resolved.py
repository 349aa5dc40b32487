"""A stage's view of resolved.yaml. Every stage depends on this file, so it stays small."""

import errno
import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, TypeAdapter

from phytoscope.errors import UserError

T = TypeVar("T")
RESOLVED = Path("resolved.yaml")
SWITCHED_OFF = {"architecture": "none"}


class Settings(BaseModel):
    """Base of every settings schema."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def header(workspace: Path) -> str:
    """The first line of a resolved.yaml that is up to date."""
    conf = workspace / "conf"
    sources = [
        workspace / "params.yaml",
        *sorted(
            [*conf.glob("[!.]*.yaml"), *conf.glob("[!.]*/[!.]*.yaml"), *conf.glob("*/[!.]*.py")], key=Path.as_posix
        ),
    ]
    digest = hashlib.sha256(b"\0".join(path.read_bytes().replace(b"\r", b"") for path in sources))
    return f"# Written by the configure stage from params.yaml and conf/ ({digest.hexdigest()[:12]}). Do not edit.\n"


class Resolved:
    def __init__(self) -> None:
        text = RESOLVED.read_text(encoding="utf-8") if RESOLVED.exists() else ""
        if not text.startswith(header(Path())):
            raise UserError(f"{RESOLVED} is older than params.yaml or conf/. Run `dvc repro configure` first.")
        self._sections: dict[str, Any] = yaml.safe_load(text)
        self.seed: int = self._sections["seed"]
        self.workers: int = self._sections["runtime"]["workers"]
        self.device: str = self._sections["runtime"]["device"]
        self.checkpoint_seconds: float = self._sections["runtime"]["checkpoint_seconds"]

    def section(self, name: str, schema: type[T]) -> T:
        return TypeAdapter(schema).validate_python(self._sections[name])

    def model(self, name: str, schema: type[T]) -> T | None:
        """A model's settings, or None where `use.<name>` is none."""
        return None if self._sections[name] == SWITCHED_OFF else self.section(name, schema)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        sys.exit(f"error: The disk of {Path.cwd()} is full. Make room and run `dvc repro`, which carries on.")


@contextmanager
def stage() -> Iterator[Resolved]:
    with plain_errors():
        yield Resolved()
