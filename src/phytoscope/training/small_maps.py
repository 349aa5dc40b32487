"""On a CPU, PyTorch's bf16 convolution can give garbage weight gradients for a map that is smaller than its kernel.

SSD's last layers have such maps. In fp32 the gradients are right.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


def _convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    spacing = dilation if isinstance(dilation, int) else max(dilation)
    if all(input.shape[axis] > spacing * (weight.shape[axis] - 1) for axis in (-2, -1)):
        return F.conv2d(input, weight, bias, stride, padding, dilation, groups)
    with torch.autocast("cpu", enabled=False):
        return F.conv2d(input.to(weight.dtype), weight, bias, stride, padding, dilation, groups).bfloat16()


class SmallMapsInFp32(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_convolve if function is F.conv2d else function)(*args, **kwargs or {})
