"""What an interrupted trainer carries on from."""

import io
import os
import time
from pathlib import Path
from typing import Any

import torch

MOST_TIME_SAVING = 0.05


class Checkpoints:
    """Named states, each with the random generator's. One is whole or absent, whenever the process dies."""

    def __init__(self, folder: Path, seconds: float, writes: bool) -> None:
        self._folder, self._seconds, self._writes = folder, seconds, writes
        self._next = time.monotonic() + seconds

    @property
    def due(self) -> bool:
        return self._writes and time.monotonic() >= self._next

    def save(self, name: str, state: Any, device: torch.device) -> None:
        if not self._writes:
            return
        began = time.monotonic()
        random = torch.get_device_module(device).get_rng_state() if device.type != "cpu" else None
        torch.save((state, torch.get_rng_state(), random), content := io.BytesIO())
        partial = self._folder / "partial"
        try:
            with partial.open("wb") as file:
                file.write(content.getbuffer())
                file.flush()
                os.fsync(file.fileno())  # or a power cut could keep the name and lose the content
            partial.replace(self._folder / f"{name}.pt")
        finally:
            partial.unlink(missing_ok=True)
        ended = time.monotonic()
        self._next = ended + (self._seconds and max(self._seconds, (ended - began) / MOST_TIME_SAVING))

    def load(self, name: str, device: torch.device) -> Any:
        """The state on the host, or None."""
        path = self._folder / f"{name}.pt"
        if not path.exists():
            return None
        state, on_host, random = torch.load(path, "cpu", weights_only=True)
        torch.set_rng_state(on_host)
        if random is not None:
            torch.get_device_module(device).set_rng_state(random)
        return state
