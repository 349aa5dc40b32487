"""The device, its precision, and this process's place among those that train one model."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import torch
from torch.nn import functional as F

from phytoscope.errors import UserError
from phytoscope.training.checkpoints import Checkpoints
from phytoscope.training.memory import keep_freed_memory
from phytoscope.training.small_maps import SmallMapsInFp32

T = TypeVar("T")


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool
    workers: int
    rank: int = 0
    processes: int = 1  # on all nodes
    checkpoints: Checkpoints | None = None

    @contextmanager
    def autocast(self) -> Iterator[None]:
        with (
            # A captured step cannot use autocast's cache of weights.
            torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16, cache_enabled=False),
            SmallMapsInFp32() if self.bf16 and self.device.type == "cpu" else nullcontext(),
        ):
            yield

    def gather(self, own: T) -> list[T]:
        """Every process's value, by rank."""
        values = [own] * self.processes
        if self.processes > 1:
            torch.distributed.all_gather_object(values, own)
        return values


def _rare_operators(device: str) -> torch.Tensor:
    from torchvision.ops import nms, ps_roi_align, roi_align

    maps = torch.linspace(0, 1, 9 * 64).view(1, 9, 8, 8).to(device).requires_grad_()
    regions = torch.tensor([[0.0, 1, 1, 6, 7], [0, 1, 1, 6, 6]]).to(device)
    grid = maps.detach()[:, :2].permute(0, 2, 3, 1)
    results = [
        F.grid_sample(maps.detach(), grid, padding_mode="reflection", align_corners=False),
        F.interpolate(maps, 5, mode="bicubic"),
        roi_align(maps, regions, 3),
        ps_roi_align(maps, regions, 3),
    ]
    torch.stack([each.sum() for each in results]).sum().backward()
    torch.optim.AdamW([maps], torch.tensor(0.1).to(device), fused=True).step()
    results += [maps, nms(regions[:, 1:], regions[:, 4], 0.5).float()]
    return torch.cat([each.detach().flatten() for each in results]).cpu()


@cache
def has_the_operators(device: str) -> bool:
    """Apple's GPU lacks some, depending on the versions of macOS and PyTorch. They must give the CPU's values."""
    try:
        with torch.inference_mode(False), torch.enable_grad():
            return torch.allclose(_rare_operators(device), _rare_operators("cpu"), atol=1e-3)
    except (RuntimeError, TypeError):
        return False


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() and has_the_operators("mps") else "cpu"


def choose_hardware(device: str = "auto", precision: str = "fp32", workers: int = 0) -> Hardware:
    chosen, native = torch.device(best_device() if device == "auto" else device), False
    if chosen.type == "cuda":
        chosen = torch.device("cuda", chosen.index or 0)
        if chosen.index >= torch.cuda.device_count():
            raise UserError(f"runtime.device is {device}, but PyTorch sees no such GPU. Set it to auto or cpu.")
        torch.cuda.set_device(chosen)
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    elif chosen.type == "cpu":
        native = torch.cpu._is_avx512_bf16_supported()
        keep_freed_memory()
    return Hardware(chosen, precision == "bf16" or (precision == "auto" and native), workers or torch.get_num_threads())
