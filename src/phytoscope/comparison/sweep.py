"""A search over a space. Its trials stop at `validate`, so no test photo has a say in the choice."""

import json
import re
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from statistics import mean
from typing import Any

from phytoscope.comparison import runners
from phytoscope.comparison.experiments import Experiment, affected_models, recorded
from phytoscope.comparison.snapshot import drop_snapshot, snapshot_note, take_snapshot
from phytoscope.comparison.space import MAX_TRIALS, Point, Space, read_space
from phytoscope.comparison.trials import absolute_paths, gpus_needed, name_for, run_trials, say, unused
from phytoscope.configuration.compose import read_params, resolve
from phytoscope.configuration.mistakes import leaves
from phytoscope.errors import UserError
from phytoscope.modelfile import HEADLINE, Kind
from phytoscope.resolved import SWITCHED_OFF
from phytoscope.tables import markdown
from phytoscope.workspace import HERE, run_tool

TIE_BREAK = {"detector": "map50_95", "classifier": "macro_f1"}
RANDOM_BEFORE_TPE = 4


@dataclass(frozen=True)
class Plan:
    """All that a sweep needs to continue, kept with its snapshot."""

    name: str
    space: dict[str, Any]
    points: list[Point | None]  # None where TPE chooses
    paths: Point
    kinds: list[Kind]
    gpus: int

    @cached_property
    def names(self) -> list[str]:
        return [f"{self.name}-t{number + 1:02}" for number in range(len(self.points))]


def _plan(space_name: str, method: str, trials: int, seed: int) -> Plan:
    space, params = read_space(space_name), read_params(HERE)
    if not 1 <= trials <= MAX_TRIALS or seed < 0:
        raise UserError(f"--trials is from 1 to {MAX_TRIALS:,}, and --seed is 0 or more.")
    drawn = trials if method == "random" else min(trials, RANDOM_BEFORE_TPE)
    points = space.grid() if method == "grid" else [space.draw(seed, number, []) for number in range(drawn)]
    base, resolved = resolve(HERE, params), []
    for point in space.extremes() + points:
        try:
            resolved.append(resolve(HERE, params | point))
        except UserError as error:
            raise UserError(f"conf/sweep/{space_name}.yaml allows settings that cannot run: {error}") from error
        if changed := [name for name in ("dataset", "ingest", "split") if resolved[-1][name] != base[name]]:
            raise UserError(
                f"conf/sweep/{space_name}.yaml changes the {changed[0]} settings, so trials would be ranked on other "
                "photos, test photos among them. Set those in params.yaml."
            )
    kinds = [kind for kind in affected_models(space.root) if all(each[kind] != SWITCHED_OFF for each in resolved)]
    if not kinds:
        raise UserError(
            f"conf/sweep/{space_name}.yaml varies a model that params.yaml switches off. Choose another space."
        )
    name = unused(name_for(space_name), (re.sub(r"-t\d+$", "", each) for each in recorded()))
    later = [None] * (trials - drawn) if method == "tpe" else []
    return Plan(name, space.model_dump(), [*points, *later], absolute_paths(params), kinds, gpus_needed(resolved))


def _result(trial: Experiment, plan: Plan) -> tuple[Point, dict[str, float]]:
    """Its settings, and its validation scores with the first to rank by first."""
    params, scores = dict(leaves(trial.read("params.yaml"))), {kind: trial.scores(kind)[0] for kind in plan.kinds}
    figures = {
        keys[kind]: own[keys[kind]]
        for keys in (HEADLINE, TIE_BREAK)
        for kind, own in scores.items()
        if keys[kind] in own
    }
    if not figures:
        raise UserError(f"There is no {plan.kinds[0]} to rank. {scores[plan.kinds[0]].get('skipped', '')}")
    return {key: params[key] for key in plan.space}, figures


def _merit(figures: dict[str, float]) -> tuple[float, ...]:
    return tuple(mean(figures[key] for key in keys.values() if key in figures) for keys in (HEADLINE, TIE_BREAK))


def sweep(space_name: str, method: str, trials: int, seed: int, ray: str | None, restart: bool) -> tuple[str, bool]:
    """The ranking, and whether every trial ran."""
    ref = f"refs/snapshots/{name_for(space_name, method, trials, seed)}"
    if ray:
        runners.require_remote()
    if not restart and (note := snapshot_note(ref)):
        plan = Plan(**json.loads(note))
        say(f"Continuing {plan.name} with the settings, code and data that it began with. --restart begins anew.")
    else:
        plan = _plan(space_name, method, trials, seed)
        run_tool(HERE, "dvc", "repro", "split")  # here and once, or each worker would
        take_snapshot(ref, json.dumps(asdict(plan)))
    done = {name: Experiment(name, commit) for name, commit in recorded().items() if name in plan.names}
    result = cache(lambda trial: _result(trial, plan))

    def overrides(name: str) -> Point:
        number = plan.names.index(name)
        if planned := plan.points[number]:
            return plan.paths | planned
        scored = [(point, _merit(figures)[0]) for point, figures in map(result, done.values())]
        return plan.paths | Space.model_validate(plan.space).draw(seed, number, scored)

    target = f"validate@{plan.kinds[0]}" if len(plan.kinds) == 1 else "validate"
    where = runners.on_ray(ray, ref, target, plan.gpus) if ray else runners.on_this_machine(ref, target, plan.gpus)
    with where as runner:
        run_trials(runner, plan.names, overrides, done)
    drop_snapshot(ref)
    if not done:
        raise UserError("Every trial failed. See their logs above.")
    ranked = sorted(
        (name for name in plan.names if name in done), key=lambda name: _merit(result(done[name])[1]), reverse=True
    )
    rows = [
        {
            "trial": name,
            **{f"validation {key}": value for key, value in figures.items()},
            **{key: str(value) for key, value in point.items()},
        }
        for name in ranked
        for point, figures in [result(done[name])]
    ]
    failed = [name for name in plan.names if name not in done]
    lines = [markdown(rows), "", *([f"Failed: {', '.join(failed)}."] if failed else [])]
    record = "dvc commit -f data.dvc; " * Path("data.dvc").exists()  # applying deletes photos added meanwhile
    lines.append(f"To adopt the best and score it on the test photos: {record}dvc exp apply {ranked[0]}; dvc repro")
    return "\n".join(lines), not failed
