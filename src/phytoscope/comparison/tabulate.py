"""Experiments side by side, with the papers' figures beside ours."""

from pathlib import Path
from typing import Any

from phytoscope.comparison.experiments import Experiment
from phytoscope.comparison.published import CAVEATS, PUBLISHED
from phytoscope.errors import UserError
from phytoscope.modelfile import HEADLINE, KINDS
from phytoscope.report import charts
from phytoscope.tables import latex, markdown, write_rows
from phytoscope.text import write_csv

PER_CLASS = {"detector": "ap50_voc11", "classifier": "sensitivity"}


def _row(experiment: Experiment, kind: str) -> dict[str, Any] | None:
    (validation, test), key = experiment.scores(kind), HEADLINE[kind]
    if key not in validation:
        return None
    settings = experiment.read("resolved.yaml")[kind]
    return {
        "experiment": experiment.name,
        "model": " on ".join(filter(None, (settings["architecture"], settings["trunk"]))),
        "optimizer": None if settings["architecture"] == "svm" else settings["optimizer"],
        "data": validation["data"] + (", derived boxes" if "boxes" in validation else ""),
        "validation": validation[key],
        "test": test.get(key),
        "test_low": test.get(f"{key}_low"),
        "test_high": test.get(f"{key}_high"),
        "paper": PUBLISHED[kind].get(experiment.read("params.yaml")["use"].get("study")),
    }


def _plot(experiments: list[Experiment], rows: list[dict[str, Any]], kind: str, out: Path) -> None:
    names = [experiment.name for experiment in experiments]
    columns = {key: [row[key] for row in rows] for key in ("validation", "test", "paper")}
    drawn = " on drawn leaves" * any("(drawn)" in row["data"] for row in rows)
    summary = {key: values for key, values in columns.items() if any(value is not None for value in values)}
    (out / f"{kind}_summary.svg").write_bytes(charts.bars(names, summary, HEADLINE[kind] + drawn))

    curves = {each.name: each.read(f"plots/{kind}/curve.json") for each in experiments}
    if losses := {
        name: [(point["epoch"], point["loss"]) for point in curve] for name, curve in curves.items() if curve
    }:
        (out / f"{kind}_loss.svg").write_bytes(charts.lines(losses, "Epoch", "Training loss"))

    tested = [each for each, row in zip(experiments, rows, strict=True) if row["test"] is not None]
    scores = {
        each.name: {row["class"]: row[PER_CLASS[kind]] for row in each.read(f"plots/{kind}/per_class.json")}
        for each in tested
    }
    if classes := sorted({name for by_class in scores.values() for name in by_class}):
        series = {name: [by_class.get(each) for each in classes] for name, by_class in scores.items()}
        (out / f"{kind}_per_class.svg").write_bytes(charts.bars(classes, series, PER_CLASS[kind] + drawn))
        write_csv(out / f"{kind}_per_class.csv", ["class", *series], zip(classes, *series.values(), strict=True))


def tabulate(experiments: list[Experiment], out: Path) -> str:
    """Write tables and charts to `out`, and return the tables as Markdown."""
    sections = []
    for kind in KINDS:
        having = [(each, row) for each in experiments if (row := _row(each, kind))]
        if not having:
            continue
        rows = [row for _, row in having]
        write_rows(out / f"{kind}.csv", rows)
        (out / f"{kind}.tex").write_text(latex(rows), encoding="utf-8")
        _plot([each for each, _ in having], rows, kind, out)
        sections += [f"## {kind.capitalize()}: {HEADLINE[kind]}", markdown(rows)]
        sections += [CAVEATS[kind]] * any(row["paper"] for row in rows)
    if not sections:
        raise UserError("Nothing here has scores yet. Run `dvc repro` or `dvc exp run` first.")
    text = "\n\n".join(sections) + "\n"
    (out / "comparison.md").write_text(text, encoding="utf-8")
    return text
