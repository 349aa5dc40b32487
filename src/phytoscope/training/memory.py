"""Where a data set lives: on the GPU, in host memory, or in a mapped file."""

import ctypes
import math
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

from phytoscope.errors import UserError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel after every layer, which then has to zero them again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """What Slurm or a container allows. Any group round the process may set it."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers):
            for folder in (Path(group), *Path(group).parents):
                path = root / "sys/fs/cgroup" / controllers / folder.relative_to("/") / name
                if path.exists() and (limit := path.read_text().strip()).isdigit():
                    yield int(limit)


def free_memory() -> int:
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        used, (ulimit, _) = psutil.Process().memory_info(), psutil.Process().rlimit(psutil.RLIMIT_DATA)
        room += [limit - used.rss + used.shared for limit in cgroup_limits()]
        room += [ulimit - used.data] if ulimit != psutil.RLIM_INFINITY else []
    return int(min(room)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def allocate(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """Room for a data set on the host: in memory, or in a temporary file if it would take half of what is free."""
    size = math.prod(shape) * dtype.itemsize
    if not size or size < free_memory() / 2:
        return torch.empty(shape, dtype=dtype)
    if size > shutil.disk_usage(".").free:  # a mapped file that fills the disk ends the process without a word
        raise UserError(
            f"The decoded photos take {size / 1e9:.1f} GB, which fits neither in memory nor on the disk of "
            f"{Path.cwd()}. Make room there, or lower image_size."
        )
    with tempfile.TemporaryFile(dir=".") as file:  # the system's temporary folder is often memory itself
        return torch.from_numpy(np.memmap(file, np.uint8, "w+", shape=size)).view(dtype).view(shape)


def concatenate(parts: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(parts), out=allocate((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype))


def place(data: Tensor, device: torch.device) -> Tensor:
    """On the device if that leaves half of its free memory for training."""
    if device.type == "cuda" and data.nbytes < torch.cuda.mem_get_info(device)[0] / 2:
        return data.to(device)
    return data
