"""A trainer's run from start to end: its processes, and the checkpoints that only the same run may use."""

import hashlib
import io
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import torch
from filelock import FileLock
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import LightningEnvironment  # type: ignore[attr-defined]

from phytoscope.errors import UserError
from phytoscope.outputs import local_cache
from phytoscope.resolved import Resolved
from phytoscope.training.checkpoints import Checkpoints
from phytoscope.training.hardware import Hardware, choose_hardware
from phytoscope.training.loop import quieten_lightning
from phytoscope.training.settings import Optimization

LIBRARY = Path(__file__).parents[1]


def _fingerprint(name: str, *facts: object) -> str:
    """Of settings, data, and the code that this trainer stands on."""
    own = {"detector": "detection", "classifier": "classification"}.get(name, name)
    digest = hashlib.sha256(repr((facts, *map(metadata.version, ("torch", "timm", "pillow")))).encode())
    for package in ("", "training", "trunks", own):
        for path in sorted((LIBRARY / package).glob("*.py")):
            digest.update(path.read_bytes())
    return f"{name}-{digest.hexdigest()[:16]}"


def _start_on_nodes(name: str, nodes: int) -> int:
    if "SLURM_JOB_ID" not in os.environ:
        raise UserError(
            f"{name}.nodes is {nodes}, but this is no Slurm job. Set it to 1, or set MASTER_ADDR, MASTER_PORT and "
            "NODE_RANK and start the stage on each node."
        )
    meeting = {"MASTER_ADDR": socket.gethostname(), "MASTER_PORT": str(20000 + int(os.environ["SLURM_JOB_ID"]) % 9999)}
    numbered = ["sh", "-c", 'NODE_RANK=$SLURM_NODEID exec "$@"', "sh", sys.executable, *sys.orig_argv[1:]]
    return subprocess.call(["srun", f"--nodes={nodes}", "--ntasks-per-node=1", *numbered], env=meeting | os.environ)


def _launch(name: str, settings: Optimization, hardware: Hardware) -> Hardware:
    """Starts the other processes now, and not at the first step, so that they share the feature passes too."""
    if settings.nodes > 1 and "NODE_RANK" not in os.environ:
        sys.exit(_start_on_nodes(name, settings.nodes))
    on_gpus = hardware.device.type == "cuda"
    if on_gpus and settings.processes > torch.cuda.device_count():
        raise UserError(
            f"{name}.processes is {settings.processes}, but PyTorch sees {torch.cuda.device_count()} GPUs. Lower it."
        )
    os.environ["LOCAL_WORLD_SIZE"] = str(settings.processes)
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME") if settings.nodes == 1 and os.name == "posix" else ():
        os.environ.setdefault(variable, socket.if_indextoname(1))  # gradients stay on the loopback
    quieten_lightning()
    fabric = Fabric(
        accelerator="cuda" if on_gpus else "cpu",
        strategy="ddp",
        devices=settings.processes,
        num_nodes=settings.nodes,
        plugins=[LightningEnvironment()],
    )
    fabric.launch()
    if fabric.global_rank:  # it would only repeat what the first says
        sys.stdout = io.StringIO()
    return replace(hardware, device=fabric.device, rank=fabric.global_rank, processes=fabric.world_size)


@contextmanager
def training_session(name: str, resolved: Resolved, settings: Optimization, *data: object) -> Iterator[Hardware]:
    """Only the process of rank 0 saves anything, and only it goes on after the block."""
    hardware = choose_hardware(resolved.device, settings.precision, resolved.workers)
    if settings.processes * settings.nodes > 1:
        hardware = _launch(name, settings, hardware)
    run = _fingerprint(name, resolved.seed, settings, data, hardware.device.type, hardware.bf16)
    folder, leads = local_cache("resume") / run, hardware.rank == 0
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")) if leads else nullcontext():
        hardware.gather(None)  # the others read nothing before the lock is held
        folder.mkdir(exist_ok=True)
        try:
            yield replace(hardware, checkpoints=Checkpoints(folder, resolved.checkpoint_seconds, writes=leads))
        except torch.OutOfMemoryError as error:
            raise UserError(
                f"The GPU ran out of memory. Lower {name}.batch_size (now {settings.batch_size}) or {name}.image_size."
            ) from error
        hardware.gather(None)
        if not leads:
            sys.exit()
        shutil.rmtree(folder)
