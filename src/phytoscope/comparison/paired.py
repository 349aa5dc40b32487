"""Does a setting help? Each of its values over several seeds, as a difference paired by seed.

The answer chooses a setting, so it comes from validation photos and the runs stop before the test.
"""

from pathlib import Path
from statistics import mean, stdev
from typing import Any

from phytoscope.comparison.experiments import name_for, run_all
from phytoscope.comparison.tabulate import HEADLINE, markdown
from phytoscope.errors import UserError
from phytoscope.metrics.repeats import mean_intervals
from phytoscope.modelfile import KINDS
from phytoscope.report.tables import write_csv
from phytoscope.workspace import parse_overrides

BRANCHES = {"detector": "detector", "classifier": "classifier", "synthesis": "classifier"}


def paired_rows(scores: dict[str, list[float]]) -> list[dict[str, Any]]:
    """Each value's scores by seed, against those of the first."""
    rows, baseline = [], next(iter(scores.values()))
    for value, own in scores.items():
        gap = mean_intervals([mine - theirs for mine, theirs in zip(own, baseline, strict=True)])
        low, high = gap["t_low"], gap["t_high"]
        verdict = "better" if low > 0 else "worse" if high < 0 else "no clear difference"
        against = {"difference": gap["mean"], "difference_low": low, "difference_high": high, "verdict": verdict}
        rows.append(
            {
                "value": value,
                "mean": mean(own),
                "sd": stdev(own),
                **(dict.fromkeys(against) if own is baseline else against),
            }
        )
    return rows


def vary(choice: str, seeds: int, common: dict[str, Any], out: Path) -> str:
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
    branch = BRANCHES.get(key.removeprefix("use.").split(".")[0])
    done = run_all(trials, f"validate@{branch}" if branch else "validate")
    if len(done) < len(trials):
        raise UserError(
            f"{len(trials) - len(done)} of the runs failed, so the pairs are incomplete. See their logs above."
        )

    sections = []
    for kind in [branch] if branch else KINDS:
        metrics = {trial: done[name].scores(kind)[0] for trial, name in names.items()}
        if all(HEADLINE[kind] in each for each in metrics.values()):
            rows = paired_rows(
                {value: [metrics[value, seed][HEADLINE[kind]] for seed in range(seeds)] for value in values}
            )
            write_csv(out / f"{kind}_paired.csv", rows[0], (list(row.values()) for row in rows))
            data = metrics[values[0], 0]["data"]
            title = f"## {key}: the {kind}'s validation {HEADLINE[kind]} on {data}, over {seeds} seeds"
            sections += [
                title,
                markdown(rows),
                f"Differences are from {values[0]}, paired by seed, with 95% t intervals.",
            ]
    if not sections:
        raise UserError(f"No model was trained under every value of {key}, so there is nothing to pair.")
    return "\n\n".join(sections) + "\n"
