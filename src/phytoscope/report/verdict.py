"""How good the models are, and every reason to doubt it, in plain words."""

from typing import Any

from phytoscope.modelfile import HEADLINE
from phytoscope.report.results import Result
from phytoscope.store import Collection

FEW_EXAMPLES = 10
WIDE_INTERVAL = 0.15
WEAK_CLASS = 0.6
NAMED = 4
Holdout = dict[str, Any] | None  # its column, and the values in each split


def _listed(names: list[str]) -> str:
    return ", ".join(names[:NAMED]) + (f" and {len(names) - NAMED} more" if len(names) > NAMED else "")


def headline(result: Result, holdout: Holdout) -> dict[str, str]:
    test, key = result.test, HEADLINE[result.card.kind]
    scored = {row["file"] for row in result.predictions}
    groups = len({photo.group for photo in result.manifest.photos if photo.file in scored})
    photos = (
        f"{test['test_photos']:,} {'drawn ' * result.card.provenance.drawn}test photos in {groups:,} separate groups"
    )
    if holdout:
        photos += f" (from {holdout['column']} {_listed(holdout['test'])}, which training never saw)"
    if result.card.kind == "classifier":
        counts = [row["count"] for row in result.per_class]
        what = f"{test['test_crops']:,} boxes cut from " if result.card.crops else ""
        meaning = (
            f"of {what}{photos} get the right class, out of {len(counts)}. "
            f"Always naming the commonest class would get {max(counts) / sum(counts):.0%}."
        )
    else:
        meaning = (
            f"mean average precision on {photos}{', against derived boxes' * ('boxes' in test)}. "
            "100% would mean finding and naming every object, with no false alarm."
        )
    interval = f"95% interval {test[f'{key}_low']:.1%} to {test[f'{key}_high']:.1%}"
    return {"model": result.card.kind, "score": f"{test[key]:.1%}", "interval": interval, "meaning": meaning}


def _model_doubts(result: Result) -> list[str]:
    kind, test, key = result.card.kind, result.test, HEADLINE[result.card.kind]
    score = "sensitivity" if kind == "classifier" else "ap50_voc11"
    scored = sorted((row for row in result.per_class if row["count"]), key=lambda row: row[score])
    doubts = []
    if test[f"{key}_high"] - test[f"{key}_low"] > WIDE_INTERVAL:
        doubts.append(
            f"The {kind}'s interval is wide: there are too few independent test photos to pin its score down."
        )
    if weak := [f"{row['class']} ({row[score]:.0%})" for row in scored if row[score] < WEAK_CLASS]:
        doubts.append(f"The {kind} is weak on {_listed(weak)}.")
    return doubts


def doubts(results: list[Result], photos: Collection, audit: dict[str, Any], holdout: Holdout) -> list[str]:
    found: list[str] = [*audit["warnings"]]
    if photos.provenance.drawn:
        found.insert(0, "These leaves were drawn by code. The scores show that the pipeline works, and no more.")
    if any("boxes" in result.test for result in results):
        found.append(
            "Nobody drew the boxes: they were derived from the pixels, so the detector is scored against a guess."
        )
    found += [doubt for result in results for doubt in _model_doubts(result)]
    rows = [row for result in results for row in result.per_class]
    if unscored := sorted({row["class"] for row in rows if not row["count"]}):
        found.append(f"Unscored, for want of test photos: {_listed(unscored)}.")
    if thin := sorted({row["class"] for row in rows if 0 < row["count"] < FEW_EXAMPLES}):
        found.append(f"Scored only roughly, on fewer than {FEW_EXAMPLES} test examples each: {_listed(thin)}.")
    if proposed := sum(photo.unreviewed for photo in photos.photos):
        found.append(f"{proposed:,} training photos are model-labelled, and nobody has reviewed them.")
    return [*found, _reach(holdout)]


def _reach(holdout: Holdout) -> str:
    if not holdout:
        return (
            "The test photos come from the same collection as the training photos. "
            "New sites, seasons and cameras are untested."
        )
    column, tested = holdout["column"], len(holdout["test"])
    others = {*holdout["train"], *holdout.get("validation", ())}
    return (
        f"The test covers {tested} {column}{'s' * (tested > 1)} out of {tested + len(others)}. "
        f"The interval allows for other photos from there, not for how much one {column} differs from the next."
    )
