"""Whether this computer can run the pipeline, and what to do if not."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from phytoscope.training.hardware import best_device
from phytoscope.trunks.build import weights_on_disk

LEAST_FREE_BYTES = 2e9
COPIES_OF_THE_DATA = 3  # in DVC's cache, in the store, and the store's in the cache


class Finding(NamedTuple):
    state: str  # ok, note or problem
    text: str


def pretrained_trunks(resolved: dict[str, Any]) -> set[str]:
    models = [resolved[kind] for kind in ("detector", "classifier")]
    names = {each.get("trunk") for each in models if each.get("pretrained") and not each["start_from"]}
    return set(filter(None, names | {resolved["synthesis"].get("judge")}))


def _output(*command: str) -> str:
    if not (program := shutil.which(command[0])):
        return ""
    result = subprocess.run([program, *command[1:]], capture_output=True, encoding="utf-8", errors="replace")
    return "" if result.returncode else result.stdout.strip()


def _tools() -> Iterator[Finding]:
    if version := _output("git", "--version"):
        yield Finding("ok", version)
    else:
        yield Finding("problem", "git is not installed, and DVC needs it. Install it from git-scm.com.")
    if _output("python", "-c", "import sys; print(sys.prefix)") != sys.prefix:
        yield Finding(
            "problem", f"The stages run `python`, which is not the one in {sys.prefix}. Activate that environment."
        )


def _torch() -> Finding:
    build, device = f"PyTorch {torch.__version__}", best_device()
    cards = re.findall(r"GPU \d+: (.*?) \(UUID", _output("nvidia-smi", "-L"))
    reinstall = "Install a build that suits it, as the README shows under Install."
    if device == "cuda":
        try:
            torch.ones(1, device=device).add(1).item()
        except RuntimeError:
            return Finding("problem", f"{build} cannot run on this {torch.cuda.get_device_name()}. {reinstall}")
        return Finding("ok", f"{build} uses the {torch.cuda.get_device_name()}.")
    if cards and not torch.version.cuda:
        return Finding("problem", f"{build} is built without CUDA, so the {cards[0]} stays idle. {reinstall}")
    if cards:
        remedy = f"Update NVIDIA's driver for CUDA {torch.version.cuda}, and check CUDA_VISIBLE_DEVICES."
        return Finding("problem", f"{build} does not see the {cards[0]}. {remedy}")
    if device == "cpu" and torch.backends.mps.is_available():
        return Finding(
            "note", f"{build} lacks operators on Apple's GPU, so it uses the CPU. A newer macOS may have them."
        )
    return Finding(
        "ok", f"{build} uses {'the GPU' if device == 'mps' else 'the CPU, for which use.budget=quick is meant'}."
    )


def _disk() -> Finding:
    photos = sum(path.stat().st_size for path in Path("data").rglob("*") if path.is_file())
    free, needed = shutil.disk_usage(".").free, LEAST_FREE_BYTES + COPIES_OF_THE_DATA * photos
    if free >= needed:
        return Finding("ok", f"{free / 1e9:.0f} GB of disk is free.")
    return Finding(
        "problem",
        f"{free / 1e9:.1f} GB of disk is free, and a first run needs about {needed / 1e9:.1f}. Make room; "
        "the .cache folder of a workspace can go while nothing runs.",
    )


def examine(resolved: dict[str, Any]) -> Iterator[Finding]:
    yield from (*_tools(), _torch(), _disk())
    for name in sorted(pretrained_trunks(resolved)):
        if weights_on_disk(name):
            yield Finding("ok", f"The weights of {name} are here.")
        else:
            yield Finding("note", f"The weights of {name} are not here yet. Run `phytoscope fetch` while online.")
