"""The report stage."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from phytoscope.canvas import labelled_regions
from phytoscope.inference.drawing import data_url
from phytoscope.modelfile import HEADLINE, KINDS, file_hash
from phytoscope.outputs import read_json
from phytoscope.report import charts, verdict
from phytoscope.report.galleries import Galleries
from phytoscope.report.results import Result, Rows, read_result
from phytoscope.resolved import RESOLVED
from phytoscope.store import SPLITS, TRAIN, Collection, Pixels, read_collection
from phytoscope.text import write_csv

PROBLEMS_PER_KIND = 8


class Files:
    """Writes each figure and table beside the page, and hands it back for the page to hold too."""

    def __init__(self, out: Path) -> None:
        self._out = out
        (out / "figures").mkdir(parents=True, exist_ok=True)

    def figure(self, name: str, svg: bytes) -> str:
        (self._out / "figures" / f"{name}.svg").write_bytes(svg)
        return data_url(svg, "image/svg+xml")

    def table(self, name: str, columns: tuple[str, ...], rows: Rows) -> Rows:
        write_csv(self._out / "tables" / f"{name}.csv", columns, ([row[key] for key in columns] for row in rows))
        return rows

    def curves(self, name: str, curve: Rows) -> list[str]:
        if not curve:
            return []
        keys = [key for key in curve[-1] if key not in ("step", "epoch", "loss")]
        series = {key: [(point["epoch"], point[key]) for point in curve if point[key] is not None] for key in keys}
        accuracy = series.pop("validation_accuracy", None)
        figures = [self.figure(f"{name}_loss", charts.lines(series, "Epoch", "Training loss"))]
        if accuracy:
            figures.append(
                self.figure(f"{name}_accuracy", charts.lines({"": accuracy}, "Epoch", "Validation accuracy"))
            )
        return figures


def _data(photos: Collection, audit: dict[str, Any], files: Files) -> dict[str, Any]:
    counts = Counter(
        (label, photo.split)
        for photo in photos.photos
        for label in {photo.label, *(box.label for box in photo.boxes or ())}
    )
    rows = [{"class": name, **{split: counts[name, split] for split in SPLITS}} for name in photos.classes]
    problems: dict[str, list[str]] = {}
    for problem in files.table("audit", ("file", "kind", "message"), audit["problems"]):
        problems.setdefault(problem["kind"].replace("_", " "), []).append(problem["message"])
    return {
        "audit": audit,
        "split": read_json(Path("metrics/split.json")),
        "classes": files.table("photos_per_class", ("class", *SPLITS), rows),
        "problems": [(kind, len(messages), messages[:PROBLEMS_PER_KIND]) for kind, messages in problems.items()],
    }


def _by_column(result: Result, files: Files) -> dict[str, Rows]:
    key, columns = HEADLINE[result.card.kind], dict[str, Rows]()
    for split, scores in (("test", result.test), ("validation", result.validation)):
        for column, values in scores.get("by", {}).items():
            for value, own in values.items():
                figures = {"score": own[key], "low": own[f"{key}_low"], "high": own[f"{key}_high"]}
                row = {"column": column, "value": value, "split": split, "photos": own[f"{split}_photos"], **figures}
                columns.setdefault(column, []).append(row)
    if rows := [row for own in columns.values() for row in own]:
        files.table(f"{result.card.kind}_by_column", tuple(rows[0]), rows)
    return columns


def _detector(result: Result, galleries: Galleries, files: Files) -> dict[str, Any]:
    names, scores = ([row[key] for row in result.per_class] for key in ("class", "ap50_voc11"))
    examples, worst = galleries.detections()
    chart = charts.bars(names, {"": scores}, "Average precision (11 points, IoU 0.5)")
    return {"chart": files.figure("detector_ap", chart), "examples": examples, "worst": worst}


def _classifier(result: Result, galleries: Galleries, files: Files, out: Path) -> dict[str, Any]:
    classes = result.card.classes
    pairs = Counter((row["actual"], row["label"]) for row in result.predictions)
    counts = np.array([[pairs[actual, label] for label in classes] for actual in classes])
    rows = ([name, *row] for name, row in zip(classes, counts.tolist(), strict=True))
    write_csv(out / "tables/confusion.csv", ["labelled \\ predicted", *classes], rows)
    columns = ("file", "actual", "label", "confidence")
    return {
        "chart": files.figure("confusion", charts.confusion(classes, counts)),
        "mistakes": galleries.disagreements(files.table("mistakes", columns, galleries.mistakes())),
        "suspects": galleries.disagreements(files.table("likely_mislabelled", columns, galleries.suspects())),
        "heat": galleries.heat_maps(),
    }


def _synthesis(files: Files) -> dict[str, Any] | None:
    figures = read_json(Path("metrics/synthesis.json"))
    if "skipped" in figures:
        return None
    trained = read_collection(Path("build/splits/classifier.parquet")).part(TRAIN)
    return figures | {  # type: ignore[no-any-return]
        "classes": sorted({label for photo in trained for label, _ in labelled_regions(photo)}),
        "samples": data_url(Path("build/synthetic/samples.png").read_bytes(), "image/png"),
        "curves": files.curves("synthesis", read_json(Path("plots/synthesis/curve.json"))),
    }


def _recipe() -> dict[str, str]:
    settings = yaml.safe_load(RESOLVED.read_bytes())
    del settings["runtime"]
    recipe = {"settings": yaml.safe_dump(settings, sort_keys=False, allow_unicode=True), "version": ""}
    if settings["dataset"]["name"] == "photos":
        recipe["version"] = yaml.safe_load(Path("data.dvc").read_bytes())["outs"][0].get("md5", "")
    return recipe | {"listing": file_hash(Path("build/download/listing.parquet"))}


def write_report(out: Path) -> None:
    files, pixels = Files(out), Pixels(Path("build/store/pixels.arrow"))
    photos, audit = read_collection(Path("build/splits/all.parquet")), read_json(Path("build/store/audit.json"))
    outcomes = {kind: read_result(kind) for kind in reversed(KINDS)}
    results = {kind: result for kind, result in outcomes.items() if isinstance(result, Result)}
    models, holdout = {}, read_json(Path("metrics/split.json")).get("holdout")
    for kind, result in results.items():
        galleries = Galleries(pixels, result)
        own = _detector(result, galleries, files) if kind == "detector" else _classifier(result, galleries, files, out)
        files.table(f"{kind}_per_class", tuple(result.per_class[0]), result.per_class)
        models[kind] = {
            **vars(result),
            **own,
            "curves": files.curves(kind, result.curve),
            "by": _by_column(result, files),
        }

    pages = Environment(loader=PackageLoader("phytoscope.report", "."), autoescape=True, undefined=StrictUndefined)
    pages.filters["share"] = lambda value: "–" if value is None else f"{value:.1%}"
    pages.filters["thousands"] = "{:,}".format
    page = pages.get_template("page.html").render(
        headlines=[verdict.headline(result, holdout) for result in results.values()],
        skipped={kind: reason for kind, reason in outcomes.items() if isinstance(reason, str)},
        doubts=verdict.doubts(list(results.values()), photos, audit, holdout),
        provenance=photos.provenance,
        data=_data(photos, audit, files),
        models=models,
        synthesis=_synthesis(files),
        recipe=_recipe(),
    )
    (out / "index.html").write_text(page, encoding="utf-8", newline="\n")
    print(f"Open {out / 'index.html'} to read the results.")
