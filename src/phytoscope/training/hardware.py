"""The device, its precision, and memory for data."""

import ctypes
import math
import platform
import tempfile
from dataclasses import dataclass

import numpy as np
import psutil
import torch
from torch import Tensor

from phytoscope.errors import UserError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool
    workers: int

    def autocast(self) -> torch.autocast:
        # A captured step cannot use autocast's cache of weights.
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16, cache_enabled=False)


def choose_hardware(device: str = "auto", precision: str = "fp32", workers: int = 0) -> Hardware:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    chosen = torch.device(device)
    if chosen.type == "cuda":
        chosen = torch.device("cuda", chosen.index or 0)
        if chosen.index >= torch.cuda.device_count():
            raise UserError(f"runtime.device is {device}, but PyTorch sees no such GPU. Set it to auto or cpu.")
        torch.cuda.set_device(chosen)
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
        _keep_freed_memory()
    return Hardware(chosen, precision == "bf16" or (precision == "auto" and native), workers or torch.get_num_threads())


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel after every layer, which then has to zero them again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def allocate(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """Room for a data set on the host: in memory, or in a temporary file if it would take half of what is free."""
    size = math.prod(shape) * dtype.itemsize
    if size < psutil.virtual_memory().available / 2:
        return torch.empty(shape, dtype=dtype)
    with tempfile.TemporaryFile(dir=".") as file:  # the system's temporary folder is often memory itself
        return torch.from_numpy(np.memmap(file, np.uint8, "w+", shape=size)).view(dtype).view(shape)


def place(data: Tensor, device: torch.device) -> Tensor:
    """On the device if that leaves half of its free memory for training."""
    if device.type == "cuda" and data.nbytes < torch.cuda.mem_get_info(device)[0] / 2:
        return data.to(device)
    return data
