"""The download stage: whatever the source, a listing of its files with their hashes."""

from pathlib import Path

from phytoscope.errors import UserError
from phytoscope.listing import Entry, list_files, write_listing
from phytoscope.sources.settings import DatasetSettings
from phytoscope.store import Provenance
from phytoscope.template import CATALOGUE

DEMO_PHOTOS = 320


def _own_photos() -> list[Entry]:
    entries = list_files(CATALOGUE.parent)
    if all(entry.name == CATALOGUE.name for entry in entries):
        raise UserError("data/ holds no photos. Make a workspace for yours: phytoscope init DIR --photos FOLDER")
    return entries


def _public(settings: DatasetSettings, out: Path, workers: int) -> list[Entry]:
    from phytoscope.sources.fetch import catalogued, fetch_into
    from phytoscope.sources.plantvillage import list_plantvillage

    source = catalogued(settings.name)
    print(f"{settings.name}: {source.credit}.")
    archive, *others = fetch_into(out, source, settings.archive)
    if settings.name == "plantvillage":
        return list_plantvillage(archive, others[0], out / "tables", workers)
    return list_files(archive)


def download(settings: DatasetSettings, out: Path, workers: int) -> None:
    out.mkdir(parents=True, exist_ok=True)
    if settings.name == "photos":
        entries = _own_photos()
    elif settings.name == "demo":
        from phytoscope.sources.demo import write_demo

        write_demo(out / "demo.zip", settings.demo_photos or DEMO_PHOTOS)
        entries = list_files(out / "demo.zip")
    else:
        entries = _public(settings, out, workers)
    provenance = Provenance(settings.name, drawn=settings.name == "demo", derived_boxes=settings.name == "plantvillage")
    write_listing(out / "listing.parquet", entries, provenance)
    print(f"Listed {len(entries)} files.")
