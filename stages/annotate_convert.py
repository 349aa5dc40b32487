from pathlib import Path

from phytoscope.ingest.convert import convert
from phytoscope.ingest.settings import IngestSettings
from phytoscope.resolved import stage

with stage() as resolved:
    convert(
        Path("build/download/listing.parquet"),
        resolved.section("ingest", IngestSettings),
        Path("build/store"),
        Path("metrics/data.json"),
        resolved.workers,
    )
