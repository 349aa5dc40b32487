"""Predictions as rows for a spreadsheet."""

from collections import Counter

from phytoscope.inference.predictor import Prediction, Unreadable

HEADER = ("file", "diagnosis", "confidence", "unfamiliar", "boxes", "boxes_by_class", "error")
EXIF_HEADER = ("taken", "latitude", "longitude")


def box_counts(prediction: Prediction) -> str:
    counts = Counter(box.label for box in prediction.boxes if not prediction.unfamiliar)
    return "; ".join(f"{count} × {label}" for label, count in counts.most_common())


def csv_row(result: Prediction | Unreadable) -> list[object]:
    row: list[object] = [result.file, "", "", "", "", "", ""]
    if isinstance(result, Unreadable):
        row[-1] = result.error
    elif result.unfamiliar:
        row[1], row[3] = result.diagnosis, True
    else:
        row[1:6] = (
            result.diagnosis,
            result.confidence if result.label else "",
            False,
            len(result.boxes),
            box_counts(result),
        )
    return row


def exif_cells(result: Prediction | Unreadable) -> list[object]:
    return [None] * 3 if isinstance(result, Unreadable) else [result.taken, *(result.position or (None, None))]
