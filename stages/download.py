from pathlib import Path

from phytoscope.resolved import stage
from phytoscope.sources.download import download
from phytoscope.sources.settings import DatasetSettings

with stage() as resolved:
    download(resolved.section("dataset", DatasetSettings), Path("build/download"), resolved.workers)
