"""The one training loop. Batch, randomness, rate and stopping depend only on the step number."""

import logging
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment  # type: ignore[attr-defined]
from torch import Tensor, nn

from phytoscope.errors import UserError
from phytoscope.progress import progress
from phytoscope.training.batches import Batches, seed_torch
from phytoscope.training.capture import Batch, CapturedStep
from phytoscope.training.hardware import Hardware
from phytoscope.training.optimizers import rate_share
from phytoscope.training.settings import Optimization

CURVE_POINTS = 50
Curve = list[dict[str, float | None]]


@dataclass(frozen=True)
class Objective:
    """Named losses of a batch, whose sum one optimizer lowers."""

    losses: Callable[[Batch], dict[str, Tensor]]
    optimizer: torch.optim.Optimizer


@dataclass(frozen=True)
class Plan:
    name: str  # the model's section in the settings
    settings: Optimization
    hardware: Hardware
    seed: int
    steps: int  # the length of the schedule
    stop: int | None = None  # to end before the schedule does
    capture: bool = True  # False where a step has shapes that depend on the data


class Step:
    """One update of each objective, with no trip to the host."""

    def __init__(self, model: nn.Module, objectives: Sequence[Objective], plan: Plan) -> None:
        self._objectives, self._plan = objectives, plan
        self.names: list[str] = []
        moving: list[Tensor] = [weight for weight in model.parameters() if weight.requires_grad]
        moving += [buffer for name, buffer in model.named_buffers() if "running_" in name]
        self._live = [tensor.detach() for tensor in moving] if plan.settings.averaging else []
        self._average = [tensor.clone() for tensor in self._live]

    def __call__(self, batch: Batch) -> Tensor:
        settings, recorded = self._plan.settings, {}
        for objective in self._objectives:
            weights = [weight for group in objective.optimizer.param_groups for weight in group["params"]]
            objective.optimizer.zero_grad()
            with self._plan.hardware.autocast():
                losses = objective.losses(batch)
            torch.stack(list(losses.values())).sum().backward(inputs=weights)
            if settings.clip:
                nn.utils.clip_grad_norm_(weights, settings.clip)
            objective.optimizer.step()
            recorded.update(losses)
        if self._live:
            torch._foreach_lerp_(self._average, self._live, min(1, 1 / (settings.averaging * self._plan.steps)))
        self.names = list(recorded)
        return torch.stack([loss.detach().float() for loss in recorded.values()])

    def swap_average(self) -> None:
        """Exchange the model's weights with their running average."""
        for live, average in zip(self._live, self._average, strict=True):
            held = live.clone()
            live.copy_(average)
            average.copy_(held)


class Loop(pl.LightningModule):
    def __init__(
        self,
        model: nn.Module,
        objectives: Sequence[Objective],
        batches: Batches,
        plan: Plan,
        after_epoch: Callable[[], None] | None,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model, self.objectives, self.batches, self.plan, self.after_epoch = (
            model,
            objectives,
            batches,
            plan,
            after_epoch,
        )
        self.step = Step(model, objectives, plan)
        self.update = CapturedStep(self.step) if plan.capture and plan.hardware.device.type == "cuda" else self.step
        self.last = plan.stop or plan.steps
        self.bar = progress(range(self.last), f"Training ({plan.name})", "step")
        self.curve: Curve = []
        self.recent: list[Tensor] = []

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [objective.optimizer for objective in self.objectives]

    def on_train_start(self) -> None:
        self.model.train()

    def training_step(self, step: int) -> None:
        plan = self.plan
        seed_torch(plan.hardware.device, plan.seed, step)
        share = rate_share(plan.settings.schedule, step, plan.steps)
        for objective in self.objectives:
            for group in objective.optimizer.param_groups:
                group["lr"].fill_(group["peak_lr"] * share)
        self.recent.append(self.update(self.batches[step]).clone())

        done = step + 1
        if done % -(-plan.steps // CURVE_POINTS) == 0 or done == self.last:
            self._record(done)
        if self.after_epoch and done % self.batches.per_epoch == 0:
            self.step.swap_average()
            self.model.eval()
            self.after_epoch()
            self.model.train()
            self.step.swap_average()
        self.bar.update()

    def on_train_end(self) -> None:
        self.bar.close()
        self.step.swap_average()
        self._require_finite("weights", all(weight.isfinite().all() for weight in self.model.parameters()), self.last)

    def _record(self, done: int) -> None:
        means = torch.stack(self.recent).mean(0).cpu()
        self.recent.clear()
        losses = {name: round(mean, 5) for name, mean in zip(self.step.names, means.tolist(), strict=True)}
        for name, mean in zip(losses, means, strict=True):
            self._require_finite(f"{name} loss", bool(mean.isfinite()), done)
        total = round(float(means.sum()), 5)
        self.curve.append({"step": done, "epoch": round(done / self.batches.per_epoch, 3), "loss": total, **losses})
        self.bar.set_postfix(loss=total, refresh=False)

    def _require_finite(self, what: str, finite: bool, done: int) -> None:
        if not finite:
            plan = self.plan
            raise UserError(
                f"Training diverged: by step {done} the {plan.name}'s {what} had become infinite or NaN, so no model "
                f"was saved. Lower {plan.name}.learning_rate (now {plan.settings.learning_rate:g})."
            )


def fit(
    model: nn.Module,
    objectives: Sequence[Objective],
    batches: Batches,
    plan: Plan,
    after_epoch: Callable[[], None] | None = None,
) -> Curve:
    """Train `model`, which is on the plan's device, and leave it ready to predict."""
    device = plan.hardware.device
    for logger in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(logger).setLevel(logging.WARNING)
    loop = Loop(model, objectives, batches, plan, after_epoch)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*GPU available but not used|.*in eval mode at the start")  # both are meant
        warnings.filterwarnings("ignore", ".*LeafSpec")  # between Lightning and PyTorch
        trainer = pl.Trainer(
            accelerator=device.type,
            devices=[device.index] if device.type == "cuda" else 1,
            max_epochs=1,  # one pass over the step numbers
            barebones=True,
            plugins=[LightningEnvironment()],
        )
        try:
            trainer.fit(loop, train_dataloaders=range(loop.last))
        except torch.OutOfMemoryError as error:
            raise UserError(
                f"The GPU ran out of memory. Lower {plan.name}.batch_size (now {plan.settings.batch_size}) "
                f"or {plan.name}.image_size."
            ) from error
    model.to(device).eval()  # Lightning has moved it to the host
    return loop.curve
