"""Proposed labels for a labelling tool, the least certain first."""

from pathlib import Path

from phytoscope.errors import UserError
from phytoscope.inference.predictor import Prediction, read_file
from phytoscope.ingest.export import portable, safe_stem
from phytoscope.ingest.labelling import PROPOSED
from phytoscope.ingest.writers import IMAGES, WRITERS
from phytoscope.modelfile import Card, Kind, file_hash
from phytoscope.outputs import require_new_folder
from phytoscope.progress import progress
from phytoscope.store import Box, Collection, Photo, read_collection
from phytoscope.text import write_csv

WORKSPACE_LABELS = Path("build/store/annotations.parquet")


class Proposals:
    def __init__(self, cards: dict[Kind, Card], out: Path) -> None:
        if "detector" not in cards:
            raise UserError("--annotations proposes boxes, which takes a detector. --csv lists a classifier's answers.")
        require_new_folder(out)
        self._classes, self._out, self._predictions = cards["detector"].classes, out, list[Prediction]()

    def unlabelled(self, photos: list[Path]) -> list[Path]:
        """Without those that this workspace, if we are in one, has a person's boxes for."""
        known = read_collection(WORKSPACE_LABELS).photos if WORKSPACE_LABELS.exists() else []
        done = {photo.key for photo in known if photo.boxes is not None and not photo.unreviewed}
        left = [photo for photo in photos if not (done and photo.is_file() and file_hash(photo) in done)]
        if not left:
            raise UserError("This workspace has boxes for all of these photos. Give new ones.")
        return left

    def add(self, prediction: Prediction) -> None:
        self._predictions.append(prediction)

    def write(self, to: str) -> None:
        """Tools sort by name, so each copy's starts with its rank."""
        out, ranked = self._out, sorted(self._predictions, key=lambda each: (not each.unfamiliar, each.certainty or 0))
        (out / IMAGES).mkdir(parents=True, exist_ok=True)
        photos = []
        for rank, each in enumerate(progress(ranked, "Writing", "photo"), 1):
            data, suffix = portable(read_file(Path(each.file)).data, each.file)
            name = f"{rank:0{len(str(len(ranked)))}}{PROPOSED}{safe_stem(Path(each.file).name)}{suffix}"
            (out / IMAGES / name).write_bytes(data)
            boxes = tuple(Box(box.label, box.xyxy) for box in each.boxes)
            photos.append(Photo(name, "", each.width, each.height, "", boxes=boxes))
        WRITERS[to](Collection(photos, self._classes), out)
        rows = ((photo.file, each.file, each.certainty) for photo, each in zip(photos, ranked, strict=True))
        write_csv(out / "predictions.csv", ("filename", "original", "certainty"), rows)
