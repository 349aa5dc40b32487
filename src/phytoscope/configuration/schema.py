"""Every setting, by section."""

from typing import Annotated

from pydantic import Field

from phytoscope.classification.settings import ClassifierSettings
from phytoscope.detection.settings import DetectorSettings
from phytoscope.ingest.settings import IngestSettings
from phytoscope.resolved import Settings
from phytoscope.sources.settings import DatasetSettings
from phytoscope.splitting import SplitSettings
from phytoscope.synthesis.settings import SynthesisSettings


class Runtime(Settings):
    """How work is done, with no say in which stages run."""

    workers: Annotated[int, Field(ge=0, le=1024)]
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
    checkpoint_seconds: Annotated[float, Field(ge=0)]


class Schema(Settings):
    seed: Annotated[int, Field(ge=0)]
    dataset: DatasetSettings
    ingest: IngestSettings
    split: SplitSettings
    detector: DetectorSettings
    classifier: ClassifierSettings
    synthesis: SynthesisSettings
    runtime: Runtime
