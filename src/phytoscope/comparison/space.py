"""A sweep's space, from conf/sweep, and the settings that each method draws from it."""

import itertools
import math
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import optuna
import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import Field, RootModel, ValidationError, model_validator

from phytoscope.configuration.compose import PARAMS, choices
from phytoscope.configuration.mistakes import require_choice, require_keys
from phytoscope.errors import UserError
from phytoscope.resolved import Settings

MAX_TRIALS = 1000
Point = dict[str, Any]


class Range(Settings):
    low: int | float
    high: int | float
    log: bool = False
    points: Annotated[int, Field(ge=2, le=MAX_TRIALS)] = 3  # for a grid

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 with log")
        return self

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def tidy(self, value: float) -> float:
        """Three digits of the way through the range are plenty, and easier to read."""
        digits = 2 - math.floor(math.log10(min(self.high - self.low, value if self.log else math.inf)))
        return min(max(round(value) if self.whole else round(value, digits), self.low), self.high)

    def grid(self) -> list[float]:
        spaced = (
            np.geomspace(self.low, self.high, self.points)
            if self.log
            else np.linspace(self.low, self.high, self.points)
        )
        return list(dict.fromkeys(map(self.tidy, spaced.tolist())))


Axis = Range | Annotated[list[Any], Field(min_length=1)]


def _distribution(axis: Axis) -> BaseDistribution:
    if isinstance(axis, list):
        return CategoricalDistribution(range(len(axis)))  # by position, since a value may be a list
    return (
        IntDistribution(int(axis.low), int(axis.high), axis.log)
        if axis.whole
        else FloatDistribution(axis.low, axis.high, axis.log)
    )


class Space(RootModel[Annotated[dict[str, Axis], Field(min_length=1)]]):
    def extremes(self) -> list[Point]:
        """Every choice and both ends of every range, each with the first value of the other keys."""
        ends = {key: axis if isinstance(axis, list) else [axis.low, axis.high] for key, axis in self.root.items()}
        first = {key: values[0] for key, values in ends.items()}
        return [first, *(first | {key: value} for key, values in ends.items() for value in values[1:])]

    def grid(self) -> list[Point]:
        axes = [axis if isinstance(axis, list) else axis.grid() for axis in self.root.values()]
        if (size := math.prod(map(len, axes))) > MAX_TRIALS:
            raise UserError(f"The grid has {size:,} trials, over the limit of {MAX_TRIALS:,}. Use --method random.")
        return [dict(zip(self.root, values, strict=True)) for values in itertools.product(*axes)]

    def draw(self, seed: int, number: int, scored: list[tuple[Point, float]]) -> Point:
        """TPE's choice in the light of `scored`, or a random one without any. Stateless, so a sweep can continue."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        own_seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(n_startup_trials=1, seed=own_seed)
        )
        distributions = {key: _distribution(axis) for key, axis in self.root.items()}
        for point, value in scored:
            params = {
                key: axis.index(point[key]) if isinstance(axis, list) else point[key] for key, axis in self.root.items()
            }
            study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=value))
        drawn = study.ask(distributions).params
        return {
            key: axis[drawn[key]] if isinstance(axis, list) else axis.tidy(drawn[key])
            for key, axis in self.root.items()
        }


def read_space(name: str) -> Space:
    require_choice("The space", name, choices(Path(), "sweep") or ["a file in conf/sweep"])
    path = Path(f"conf/sweep/{name}.yaml")
    try:
        space = Space.model_validate(OmegaConf.to_container(OmegaConf.load(path)))
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise UserError(f"{path} cannot be read: {error}") from error
    except ValidationError as error:
        fault = error.errors()[0]
        raise UserError(
            f"{path}: {next(iter(fault['loc']), 'the file')}: {fault['msg'].removeprefix('Value error, ')}. Give each "
            "dotted key a list of values, or a range such as {low: 0.0001, high: 0.01, log: true}."
        ) from error
    require_keys(dict.fromkeys(space.root, ""), PARAMS, str(path))
    return space
