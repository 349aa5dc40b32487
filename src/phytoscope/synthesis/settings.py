"""Settings of the DCGAN."""

from typing import Annotated, Literal

from pydantic import Field

from phytoscope.training.settings import Count, Optimization


class SynthesisSettings(Optimization):
    architecture: Literal["dcgan", "none"]
    per_class: Annotated[int, Field(ge=2, le=100_000)]
    image_size: Literal[32, 64]
    epochs: Count
    min_steps: Annotated[int, Field(ge=0)]
    judge: str | None
