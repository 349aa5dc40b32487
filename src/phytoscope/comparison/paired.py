"""Does a setting help? Each of its values over several seeds, as differences paired by seed and by photo."""

import json
import tempfile
import time
from pathlib import Path
from statistics import mean, median, stdev
from typing import Any

import numpy as np
from dvc.api import DVCFileSystem

from phytoscope.comparison.experiments import Experiment, affected_models
from phytoscope.comparison.trials import name_for, run_all
from phytoscope.errors import UserError
from phytoscope.metrics.repeats import mean_intervals
from phytoscope.modelfile import HEADLINE, read_card
from phytoscope.tables import latex, markdown, write_rows
from phytoscope.workspace import parse_overrides

Run = dict[str, Any]  # `photos`, a hash; and `scores`, on them as they are and then under each resample of groups
GAPS = ("difference", "seeds_low", "seeds_high", "groups_low", "groups_high", "verdict")
TIMED_CALLS = 9


def _gap(own: list[Run], baseline: list[Run]) -> dict[str, Any]:
    """A difference is clear only if neither other seeds nor other photos would be likely to turn it round."""
    gaps = np.array([run["scores"] for run in own], float) - np.array([run["scores"] for run in baseline], float)
    seeds, groups = mean_intervals(gaps[:, 0].tolist()), [None, None]
    verdict = "scored on different photos"
    if all(mine["photos"] == theirs["photos"] for mine, theirs in zip(own, baseline, strict=True)):
        groups = np.nanpercentile(gaps[:, 1:].mean(0), [2.5, 97.5]).tolist()
        ends = np.array([seeds["t_low"], seeds["t_high"], *groups])
        verdict = "better" if (ends > 0).all() else "worse" if (ends < 0).all() else "no clear difference"
    return dict(zip(GAPS, (seeds["mean"], seeds["t_low"], seeds["t_high"], *groups, verdict), strict=True))


def paired_rows(runs: dict[str, list[Run]]) -> list[dict[str, Any]]:
    """Each value's runs by seed, against those of the first."""
    rows, baseline = [], next(iter(runs.values()))
    for value, own in runs.items():
        scores = [run["scores"][0] for run in own]
        against = dict.fromkeys(GAPS) if own is baseline else _gap(own, baseline)
        rows.append({"value": value, "mean": mean(scores), "sd": stdev(scores), **against})
    return rows


def _cost(experiment: Experiment, kind: str) -> dict[str, Any]:
    """Latency is of the network alone on one image, on this machine."""
    from phytoscope.inference.model import load_model
    from phytoscope.inference.torch_network import load_module

    with tempfile.TemporaryDirectory() as scratch:
        DVCFileSystem(".", rev=experiment.commit).get(
            f"models/{kind}", str(folder := Path(scratch, kind)), recursive=True
        )
        model, module = load_model(folder), load_module(folder, read_card(folder))
    image = np.random.default_rng(0).integers(256, size=(*model.card.canvas[::-1], 3), dtype=np.uint8)
    seconds = []
    for _ in range(TIMED_CALLS):
        began = time.perf_counter()
        model.run([image])
        seconds.append(time.perf_counter() - began)
    parameters = sum(weight.numel() for weight in module.parameters())
    return {"parameters": parameters or None, "latency_ms": round(1000 * median(seconds), 1)}


def _for_reading(row: dict[str, Any]) -> dict[str, Any]:
    def interval(name: str) -> str | None:
        return None if row[f"{name}_low"] is None else f"{row[f'{name}_low']:+.4f} to {row[f'{name}_high']:+.4f}"

    return {
        "value": row["value"],
        "mean ± SD": f"{row['mean']:.4f} ± {row['sd']:.4f}",
        "difference": row["difference"],
        "95% over seeds": interval("seeds"),
        "95% over groups": interval("groups"),
        "verdict": row["verdict"],
        "parameters": row["parameters"] and f"{row['parameters']:,}",
        "latency, ms": str(row["latency_ms"]),
    }


def vary(choice: str, seeds: int, common: dict[str, Any], out: Path, split: str) -> str:
    key, _, listed = choice.partition("=")
    values = list(dict.fromkeys(listed.split(",")))
    if len(values) < 2 or seeds < 2 or key == "seed":
        raise UserError(
            "Give a setting with two values or more, and two seeds or more: --vary use.synthesis=none,dcgan --seeds 3"
        )
    names = {(value, seed): name_for(key, value, "seed", seed) for seed in range(seeds) for value in values}
    trials = {
        name: common | parse_overrides([f"{key}={value}"], "--vary") | {"seed": seed}
        for (value, seed), name in names.items()
    }
    kinds, stage = affected_models([key]), "evaluate" if split == "test" else "validate"
    done = run_all(trials, f"{stage}@{kinds[0]}" if len(kinds) == 1 else stage)
    if len(done) < len(trials):
        raise UserError(
            f"{len(trials) - len(done)} of the runs failed, so the pairs are incomplete. See their logs above."
        )

    sections = []
    for kind in kinds:
        path = f"build/resampled/{split}-{kind}.json"
        runs = {
            value: [
                json.loads(DVCFileSystem(".", rev=done[names[value, seed]].commit).read_bytes(path))
                for seed in range(seeds)
            ]
            for value in values
        }
        if any("skipped" in run for own in runs.values() for run in own):
            continue
        rows = [row | _cost(done[names[row["value"], 0]], kind) for row in paired_rows(runs)]
        write_rows(out / f"{kind}_paired.csv", rows)
        (out / f"{kind}_paired.tex").write_text(latex(readable := list(map(_for_reading, rows))), encoding="utf-8")
        data = done[names[values[0], 0]].scores(kind)[0]["data"]
        sections += [
            f"## {key}: the {kind}'s {split} {HEADLINE[kind]} on {data}, over {seeds} seeds",
            markdown(readable),
            f"Differences are from {values[0]}: a t interval over paired seeds, and a paired bootstrap over groups.",
        ]
    if not sections:
        raise UserError(f"No model was trained under every value of {key}, so there is nothing to pair.")
    (out / "paired.md").write_text(text := "\n\n".join(sections) + "\n", encoding="utf-8")
    return text
