from pathlib import Path

from phytoscope.resolved import stage
from phytoscope.splitting import SplitSettings, split

with stage() as resolved:
    split(
        Path("build/store/annotations.parquet"),
        resolved.section("split", SplitSettings),
        Path("build/splits"),
        Path("metrics/split.json"),
    )
