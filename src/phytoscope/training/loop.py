"""The one training loop. Batch, randomness, rate and stopping depend only on the step number."""

import logging
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment  # type: ignore[attr-defined]
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch import Tensor, nn

from phytoscope.errors import UserError
from phytoscope.progress import progress
from phytoscope.training.batches import Batches, seed_torch
from phytoscope.training.capture import Batch, CapturedStep
from phytoscope.training.hardware import Hardware
from phytoscope.training.optimizers import rate_share
from phytoscope.training.settings import Optimization
from phytoscope.training.shared_norm import SharedNorm
from phytoscope.trunks.general import GeneralTrunk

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
    checkpoint: str = "fit"  # its name among the run's fits


@dataclass(frozen=True)
class Check:
    """Work to do after each epoch, on the averaged weights. What it keeps in `findings` survives an interruption."""

    run: Callable[[], None]
    findings: dict[str, Any]


class Step:
    """One update of each objective, with no trip to the host."""

    def __init__(
        self,
        model: nn.Module,
        objectives: Sequence[Objective],
        plan: Plan,
        backward: Callable[..., Any] = Tensor.backward,
    ) -> None:
        self._objectives, self._plan, self._backward = objectives, plan, backward
        self.names: list[str] = []
        moving: list[Tensor] = [weight for weight in model.parameters() if weight.requires_grad]
        moving += [buffer for name, buffer in model.named_buffers() if "running_" in name]
        self._live = [tensor.detach() for tensor in moving] if plan.settings.averaging else []
        self.average = [tensor.clone() for tensor in self._live]

    def __call__(self, batch: Batch) -> Tensor:
        settings, hardware, recorded = self._plan.settings, self._plan.hardware, {}
        for objective in self._objectives:
            weights = [weight for group in objective.optimizer.param_groups for weight in group["params"]]
            objective.optimizer.zero_grad()
            with hardware.autocast(), SharedNorm() if hardware.processes > 1 else nullcontext():
                losses = objective.losses(batch)
            self._backward(torch.stack(list(losses.values())).sum(), inputs=weights)
            if settings.clip:
                nn.utils.clip_grad_norm_(weights, settings.clip)
            objective.optimizer.step()
            recorded.update(losses)
        if self._live:
            torch._foreach_lerp_(self.average, self._live, min(1, 1 / (settings.averaging * self._plan.steps)))
        self.names = list(recorded)
        return torch.stack([loss.detach().float() for loss in recorded.values()])

    def swap_average(self) -> None:
        """Exchange the model's weights with their running average."""
        for live, average in zip(self._live, self.average, strict=True):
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
        check: Check | None,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model, self.objectives, self.batches, self.plan, self.check = model, objectives, batches, plan, check
        alone = plan.hardware.processes == 1
        self.step = Step(model, objectives, plan, Tensor.backward if alone else self.manual_backward)
        captured = plan.capture and alone and plan.hardware.device.type == "cuda"
        self.update = CapturedStep(self.step) if captured else self.step
        self.done, self.last = 0, plan.stop or plan.steps
        self.curve: Curve = []
        self.recent: list[Tensor] = []
        self._resume()
        self.bar = progress(range(self.done, self.last), f"Training ({plan.name})", "step")

    def _save(self) -> None:
        frozen = {name for name, weight in self.model.named_parameters() if not weight.requires_grad}
        state = {
            "weights": {name: value for name, value in self.model.state_dict().items() if name not in frozen},
            "optimizers": [objective.optimizer.state_dict() for objective in self.objectives],
            "average": self.step.average,
            "progress": (self.done, self.curve, self.recent),
            "findings": self.check and self.check.findings,
        }
        if checkpoints := self.plan.hardware.checkpoints:
            checkpoints.save(self.plan.checkpoint, state, self.plan.hardware.device)

    def _resume(self) -> None:
        checkpoints, device = self.plan.hardware.checkpoints, self.plan.hardware.device
        if not (state := checkpoints and checkpoints.load(self.plan.checkpoint, device)):
            return
        self.model.load_state_dict(state["weights"], strict=False)
        for objective, saved in zip(self.objectives, state["optimizers"], strict=True):
            objective.optimizer.load_state_dict(saved)
            for group in objective.optimizer.param_groups:
                group.update({key: value.to(device) for key, value in group.items() if isinstance(value, Tensor)})
        for average, saved in zip(self.step.average, state["average"], strict=True):
            average.copy_(saved)
        self.done, self.curve, recent = state["progress"]
        self.recent = [losses.to(device) for losses in recent]
        if self.check:
            self.check.findings.update(state["findings"])
        print(f"Carrying on from step {self.done} of {self.last}.", flush=True)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [objective.optimizer for objective in self.objectives]

    def on_train_start(self) -> None:
        self.model.train()

    def training_step(self, step: int) -> None:
        plan = self.plan
        seed_torch(plan.hardware.device, plan.seed, step, plan.hardware.rank)
        share = rate_share(plan.settings.schedule, step, plan.steps)
        for objective in self.objectives:
            for group in objective.optimizer.param_groups:
                group["lr"].fill_(group["peak_lr"] * share)
        self.recent.append(self.update(self.batches[step]).clone())

        done = self.done = step + 1
        if done % -(-plan.steps // CURVE_POINTS) == 0 or done == self.last:
            self._record(done)
        if self.check and done % self.batches.per_epoch == 0:
            self.step.swap_average()
            self.model.eval()
            self.check.run()
            self.model.train()
            self.step.swap_average()
        if (checkpoints := plan.hardware.checkpoints) and (checkpoints.due or done == self.last):
            self._save()
        self.bar.update()

    def on_train_end(self) -> None:
        self.bar.close()
        self.step.swap_average()
        self._require_finite("weights", all(weight.isfinite().all() for weight in self.model.parameters()), self.last)

    def _record(self, done: int) -> None:
        means = torch.stack(self.plan.hardware.gather(torch.stack(self.recent).mean(0).cpu())).mean(0)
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


def quieten_lightning() -> None:
    for logger in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(logger).setLevel(logging.WARNING)


def _trainer(loop: Loop) -> pl.Trainer:
    device, settings, shared = loop.plan.hardware.device, loop.plan.settings, loop.plan.hardware.processes > 1
    # Each of a GAN's objectives leaves the other's weights idle, and a trunk of unknown build may have idle ones.
    some_idle = len(loop.objectives) > 1 or any(isinstance(module, GeneralTrunk) for module in loop.modules())
    strategy = DDPStrategy(find_unused_parameters=some_idle) if shared else "auto"
    return pl.Trainer(
        accelerator=device.type,
        strategy=strategy,
        devices=settings.processes if shared else [device.index] if device.type == "cuda" else 1,
        num_nodes=settings.nodes if shared else 1,
        use_distributed_sampler=False,  # every process takes every step, on its part of the batch
        max_epochs=1,  # one pass over the step numbers
        barebones=True,
        plugins=[LightningEnvironment()],
    )


def fit(
    model: nn.Module, objectives: Sequence[Objective], batches: Batches, plan: Plan, check: Check | None = None
) -> Curve:
    """Train `model`, which is on the plan's device, and leave it ready to predict."""
    quieten_lightning()
    loop = Loop(model, objectives, batches, plan, check)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*GPU available but not used|.*in eval mode at the start")  # both are meant
        warnings.filterwarnings("ignore", ".*LeafSpec")  # between Lightning and PyTorch
        warnings.filterwarnings("ignore", "The `srun` command is available")  # we call it where it is needed
        try:
            if loop.done < loop.last:
                _trainer(loop).fit(loop, train_dataloaders=range(loop.done, loop.last))
            else:
                loop.on_train_end()
        except SIGTERMException:  # which would exit as if all were well
            raise UserError("Training was told to stop. Run `dvc repro` to carry on.") from None
    model.to(plan.hardware.device).eval()  # Lightning has moved it to the host
    return loop.curve
