"""Optimizers whose rate is a tensor, so that a captured step follows the schedule."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn, optim

from phytoscope.training.settings import Optimization

WARM_UP = 0.08


class TensorFlowOptimizer(optim.Optimizer):
    """Base of the rules whose ε PyTorch places differently. With the detection paper's large ε, it matters."""

    first_square: float

    def __init__(self, groups: list[dict[str, Any]], settings: Optimization) -> None:
        super().__init__(groups, {})
        self.settings = settings

    def moves(self, gradients: list[Tensor], means: list[Tensor], squares: list[Tensor], group: dict[str, Any]) -> Any:
        raise NotImplementedError

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            if not weights:
                continue
            for weight in weights:
                if not self.state[weight]:
                    self.state[weight].update(
                        mean=torch.zeros_like(weight), square=torch.full_like(weight, self.first_square)
                    )
            gradients = [weight.grad for weight in weights]
            if group["weight_decay"]:
                torch._foreach_add_(gradients, weights, alpha=group["weight_decay"])
            means, squares = ([self.state[weight][name] for weight in weights] for name in ("mean", "square"))
            torch._foreach_mul_(squares, self.settings.square_decay)
            torch._foreach_addcmul_(squares, gradients, gradients, 1 - self.settings.square_decay)
            torch._foreach_sub_(weights, self.moves(gradients, means, squares, group))


class TensorFlowAdam(TensorFlowOptimizer):
    """ε is added before the bias is corrected."""

    first_square = 0.0

    def moves(self, gradients: list[Tensor], means: list[Tensor], squares: list[Tensor], group: dict[str, Any]) -> Any:
        if "step" not in group:
            group["step"] = torch.zeros_like(group["lr"], dtype=torch.float32 if group["lr"].is_mps else torch.float64)
        step, settings = group["step"].add_(1), self.settings
        rate = group["lr"] * (1 - settings.square_decay**step).sqrt() / (1 - settings.momentum**step)
        torch._foreach_lerp_(means, gradients, 1 - settings.momentum)
        roots = torch._foreach_sqrt(squares)
        torch._foreach_add_(roots, settings.epsilon)
        return torch._foreach_mul(torch._foreach_div(means, roots), rate.float())


class TensorFlowRMSProp(TensorFlowOptimizer):
    """ε is inside the root, the mean square starts at 1, and momentum gathers moves, not gradients."""

    first_square = 1.0

    def moves(self, gradients: list[Tensor], means: list[Tensor], squares: list[Tensor], group: dict[str, Any]) -> Any:
        roots = torch._foreach_sqrt(torch._foreach_add(squares, self.settings.epsilon))
        torch._foreach_mul_(means, self.settings.momentum)
        torch._foreach_addcdiv_(means, torch._foreach_mul(gradients, group["lr"]), roots)
        return means


def build_optimizer(rated: Iterable[tuple[nn.Parameter, float]], settings: Optimization) -> optim.Optimizer:
    """Each parameter comes with its share of the learning rate. Biases and norms do not decay."""
    by_kind: dict[tuple[float, bool], list[nn.Parameter]] = {}
    for weight, share in rated:
        if weight.requires_grad:
            by_kind.setdefault((share, weight.dim() > 1), []).append(weight)
    groups: list[dict[str, Any]] = [
        {
            "params": weights,
            "peak_lr": settings.learning_rate * share,
            "lr": torch.tensor(settings.learning_rate * share, device=weights[0].device),
            "weight_decay": settings.weight_decay * decays,
        }
        for (share, decays), weights in by_kind.items()
    ]
    betas = settings.momentum, settings.square_decay
    common: dict[str, Any] = {"eps": settings.epsilon, "capturable": groups[0]["lr"].is_cuda}
    return {
        "adamw": lambda: optim.AdamW(groups, betas=betas, fused=True, **common),
        "sgd": lambda: optim.SGD(groups, momentum=settings.momentum, fused=True),
        "adam": lambda: TensorFlowAdam(groups, settings),
        "rmsprop": lambda: TensorFlowRMSProp(groups, settings),
        "adamax": lambda: optim.Adamax(groups, betas=betas, **common),
        "nadam": lambda: optim.NAdam(groups, betas=betas, **common),
        "adadelta": lambda: optim.Adadelta(groups, rho=settings.square_decay, **common),
    }[settings.optimizer.removesuffix("_modified")]()  # type: ignore[no-untyped-call]


def rate_share(schedule: str, step: int, steps: int) -> float:
    """The share of the peak rate at a step, counted from 0."""
    if schedule == "three_step":  # the detection paper's 90k, 30k and 80k of 200k
        return 0.1 ** ((step >= 0.45 * steps) + (step >= 0.6 * steps))
    if schedule == "cosine":
        return min(1, (step + 1) / (WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
    return 1.0
