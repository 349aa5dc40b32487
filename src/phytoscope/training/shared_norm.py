"""BatchNorm over the whole batch when processes share it out. PyTorch's SyncBatchNorm runs only on GPUs."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


class _Total(torch.autograd.Function):
    """The sum over all processes, whose gradient is such a sum too."""

    @staticmethod
    def forward(_: Any, own: Tensor) -> Tensor:
        torch.distributed.all_reduce(total := own.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(_: Any, gradient: Tensor) -> Tensor:
        return _Total.forward(_, gradient)


def _batch_norm(
    values: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float,
    eps: float,
    training: bool,
) -> Tensor:
    exact, axes, shape = values.float(), [0, *range(2, values.dim())], [-1, *[1] * (values.dim() - 2)]
    spread, centre = torch.var_mean(exact, axes, correction=0)
    own = torch.stack([torch.ones_like(centre), centre, spread + centre.square()]) * (values.numel() // len(centre))
    count, total, squares = _Total.apply(own)
    mean = total / count
    variance = (squares / count - mean.square()).clamp(min=0)
    if running_mean is not None and running_var is not None:
        running_mean.lerp_(mean.detach(), momentum)
        running_var.lerp_((variance * count / (count - 1)).detach(), momentum)
    scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - mean * scale
    return torch.addcmul(shift.view(shape), exact, scale.view(shape)).to(values.dtype)


class SharedNorm(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        shared = function is F.batch_norm and kwargs["training"]
        return (_batch_norm if shared else function)(*args, **kwargs or {})
