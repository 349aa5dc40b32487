"""The annotate-convert stage: listed files in; pixels, annotations and their audit out."""

from functools import partial
from pathlib import Path

from phytoscope.ingest import audit
from phytoscope.ingest.settings import IngestSettings
from phytoscope.ingest.survey import survey
from phytoscope.listing import read_listing
from phytoscope.outputs import write_json
from phytoscope.store import write_collection, write_pixels


def convert(listing: Path, settings: IngestSettings, out: Path, metrics: Path, workers: int) -> None:
    entries, provenance = read_listing(listing)
    found = survey(entries, provenance, settings, workers, partial(write_pixels, out / "pixels.arrow"))
    write_json(out / "audit.json", audit.as_json(found))
    audit.require_usable(found, settings, str(out / "audit.json"))
    write_collection(out / "annotations.parquet", found.collection)
    write_json(metrics, audit.counts(found))
    audit.print_summary(found, str(out / "audit.json"))
