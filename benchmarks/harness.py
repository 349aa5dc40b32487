"""What the cases share: rows of results, drawn photos, workspaces, and the peers' environment."""

import json
import os
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any

from phytoscope.workspace import tool_environment

CHECKOUT = Path(__file__).parents[1]
PEERS = Path(__file__).with_name("peers")
THREADS = os.cpu_count() or 1
RATE = "photos/s"


@dataclass(frozen=True)
class Figure:
    ours: float
    peer: float | None = None
    part: str = ""  # where a case gives several figures
    note: str = ""


@dataclass(frozen=True)
class Case:
    name: str
    unit: str
    measure: Callable[["Bench", str], Iterable[Figure]]
    target: float | None = None  # the least ratio; or, without a peer, the most of the unit
    device: str = "cpu"

    def rows(self, figures: Iterable[Figure] | None) -> list[dict[str, Any]]:
        blank = {"name": self.name, "ours": None, "peer": None, "unit": self.unit, "ratio": None, "target": self.target}
        if figures is None:
            return [blank | {"note": "skipped: needs a GPU"}]
        rows = []
        for each in figures:
            ratio = each.peer and (each.ours / each.peer if self.unit == RATE else each.peer / each.ours)
            values = {"ours": each.ours, "peer": each.peer, "ratio": ratio}
            name = ": ".join(filter(None, (self.name, each.part)))
            rows.append(
                blank
                | {key: value and float(f"{value:.3g}") for key, value in values.items()}
                | {"name": name, "note": each.note}
            )
        return rows


def run(folder: Path, *command: object, expected_error: str = "", **environment: str) -> str:
    settings = {"PYTHONPATH": str(CHECKOUT), "OMP_NUM_THREADS": str(THREADS), **environment}
    result = subprocess.run(
        list(map(str, command)), cwd=folder, env=tool_environment(settings), capture_output=True, text=True
    )
    if bool(result.returncode) != bool(expected_error) or expected_error not in result.stderr:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{result.stdout[-2000:]}{result.stderr[-4000:]}")
    return result.stdout


def python(folder: Path, *arguments: object, **environment: str) -> str:
    return run(folder, sys.executable, "-m", *arguments, **environment)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def last_json(printed: str) -> Any:
    return json.loads(printed.splitlines()[-1])


@dataclass
class Bench:
    scratch: Path
    repeats: int
    _made: dict[str, Path] = field(default_factory=dict)

    def once(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file or folder that several cases use."""
        if name not in self._made:
            make(self.scratch / name)
            self._made[name] = self.scratch / name
        return self._made[name]

    def median_seconds(self, work: Callable[[], object]) -> float:
        return median(seconds(work) for _ in range(self.repeats))

    def workspace(self, name: str, photos: Path, settings: dict[str, object]) -> Path:
        options = [f"--set={key}={value}" for key, value in ({"use.budget": "quick"} | settings).items()]
        return self.once(
            name, lambda folder: python(self.scratch, "phytoscope", "init", folder, "--photos", photos, *options)
        )

    @cached_property
    def _peer_python(self) -> Path:
        """An environment of their own, which sees our PyTorch so that both sides have the same kernels."""
        folder = CHECKOUT / ".cache/peers"
        if not folder.exists():
            venv.create(folder)
        paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
        Path(paths["purelib"], "ours.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
        program = Path(paths["scripts"], "python")
        run(self.scratch, program, "-m", "pip", "install", "--quiet", "-r", PEERS / "requirements.txt")
        return program

    def peer(self, script: str, **job: object) -> str:
        offline = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "False", "YOLO_CONFIG_DIR": str(self.scratch)}
        job |= {"threads": THREADS}
        return run(self.scratch, self._peer_python, PEERS / f"{script}.py", json.dumps(job, default=str), **offline)
