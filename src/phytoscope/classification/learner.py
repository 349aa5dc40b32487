"""Fitting one classifier to some rows of the examples, and cross-validating that."""

import statistics
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional as F

from phytoscope.classification.base import Classifier
from phytoscope.classification.examples import REAL, Examples
from phytoscope.classification.settings import ClassifierSettings
from phytoscope.training.augment import augment
from phytoscope.training.batches import Batches
from phytoscope.training.capture import Batch
from phytoscope.training.familiar import evenly
from phytoscope.training.hardware import Hardware
from phytoscope.training.images import NO_FOLD, as_float, compute_once
from phytoscope.training.loop import Check, Curve, Objective, Plan, fit
from phytoscope.training.optimizers import build_optimizer
from phytoscope.training.transfer import rated_parameters


@dataclass(frozen=True)
class Fit:
    curve: Curve
    logits_by_epoch: list[Tensor]  # of the held-out rows
    epoch: int  # whose weights the model now has, counted from 1
    held_out: dict[str, Tensor]  # logits, strangeness and labels


class Learner:
    """Every fit starts from the weights that the model has now, and leaves its result in that model."""

    def __init__(
        self,
        model: Classifier,
        examples: Examples,
        settings: ClassifierSettings,
        seed: int,
        hardware: Hardware,
    ) -> None:
        self.model, self.examples, self.settings, self.seed, self.hardware = (
            model,
            examples,
            settings,
            seed,
            hardware,
        )
        self._initial = self._weights()

    def _weights(self) -> dict[str, Tensor]:
        fixed = self.model.embedding_is_fixed
        return deepcopy(
            {
                name: value
                for name, value in self.model.state_dict().items()
                if not (fixed and name.startswith("trunk."))
            }
        )

    def embeddings(self, rows: Tensor) -> Tensor:
        inputs = self.examples.inputs
        if self.model.embedding_is_fixed:
            inputs = inputs[rows]
        else:
            (inputs,) = compute_once(
                lambda images: [self.model.embed(as_float(images))], inputs, self.hardware, "Checking", rows
            )
        return inputs.float().to(self.hardware.device)

    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        inputs = batch["inputs"]
        if not self.model.embedding_is_fixed:
            inputs = self.model.embed(augment(as_float(inputs), self.settings.augmentation))
        smoothing = self.settings.label_smoothing
        return {"class": F.cross_entropy(self.model.classify(inputs), batch["labels"], label_smoothing=smoothing)}

    def fit(self, rows: Tensor, held_out: Tensor, epoch: int | None = None, name: str = "fit") -> Fit:
        """Stop at `epoch` if it is given, and otherwise keep the epoch that does best on `held_out`."""
        model = self.model
        model.load_state_dict(self._initial, strict=False)
        if self.settings.architecture == "svm":
            from phytoscope.classification.svm import Svm  # its libraries are slow to import

            cast(Svm, model).fit(self.examples.inputs[rows], self.examples.labels[rows], self.settings.svm_penalty)
            model.to(self.hardware.device)
            result = Fit([], [], 1, {})
        else:
            result = self._descend(rows, held_out, epoch, name)
        model.familiar.remember(self.embeddings(evenly(rows[self.examples.kinds[rows] == REAL])))
        if not len(held_out):
            return result
        with torch.no_grad():
            outputs = {name: value.cpu() for name, value in model.judge(self.embeddings(held_out)).items()}
        by_epoch = result.logits_by_epoch or [outputs["logits"]]
        return replace(result, logits_by_epoch=by_epoch, held_out={**outputs, "labels": self.examples.labels[held_out]})

    def _descend(self, rows: Tensor, held_out: Tensor, epoch: int | None, name: str) -> Fit:
        model, settings, truth = self.model, self.settings, self.examples.labels[held_out]
        data = {"inputs": self.examples.inputs, "labels": self.examples.labels}
        batches = Batches(data, rows, settings.batch_size, self.seed, self.hardware)
        epochs = max(settings.epochs, -(-settings.min_steps // batches.per_epoch))
        stop = min(epoch or epochs, epochs)
        found: dict[str, Any] = {"logits": [], "merits": [], "best": {}}

        @torch.no_grad()
        def check() -> None:
            found["logits"].append(logits := model.classify(self.embeddings(held_out)).cpu())
            merit = float((logits.argmax(1) == truth).double().mean()), -float(F.cross_entropy(logits, truth))
            found["merits"].append(merit)
            if epoch is None and merit == max(found["merits"]):
                found["best"] = self._weights()

        optimizer = build_optimizer(rated_parameters(model, model.transferred, settings), settings)
        plan = Plan(
            "classifier",
            settings,
            self.hardware,
            self.seed,
            epochs * batches.per_epoch,
            stop * batches.per_epoch,
            checkpoint=name,
        )
        curve = fit(
            model, [Objective(self._losses, optimizer)], batches, plan, Check(check, found) if len(held_out) else None
        )
        logits_by_epoch, merits, best = found["logits"], found["merits"], found["best"]
        model.load_state_dict(best, strict=False)
        for point in curve if merits else ():  # DVC plots only points that all have the same keys
            done = int(point["step"] or 0) // batches.per_epoch
            point["validation_accuracy"] = round(merits[done - 1][0], 5) if done else None
        return Fit(curve, logits_by_epoch, merits.index(max(merits)) + 1 if best else stop, {})

    def cross_validate(self) -> tuple[int, dict[str, Tensor]]:
        """The median best epoch, and each training photo's outputs at that epoch from the fold that held it out."""
        examples, fits, rows = self.examples, [], []
        folds = examples.folds[(examples.kinds == REAL) & (examples.folds != NO_FOLD)].unique().tolist()
        for number, fold in enumerate(folds, 1):
            print(f"Fold {number} of {len(folds)}", flush=True)
            rows.append(examples.held_out_rows(fold))
            fits.append(self.fit(examples.training_rows(fold), rows[-1], name=f"fold {fold}"))
        epoch = statistics.median_low(each.epoch for each in fits)
        outputs = [{**each.held_out, "logits": each.logits_by_epoch[:epoch][-1]} for each in fits]
        joined = torch.cat(rows)
        pooled = {name: torch.cat([each[name] for each in outputs])[joined.argsort()] for name in outputs[0]}
        return epoch, {**pooled, "folds": examples.folds[joined.sort().values]}
