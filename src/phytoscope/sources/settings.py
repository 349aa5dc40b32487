"""The `dataset:` section of the settings."""

from typing import Annotated, Literal

from pydantic import Field

from phytoscope.resolved import Settings


class DatasetSettings(Settings):
    name: Literal["demo", "photos", "plantvillage", "plantdoc", "apple"]
    archive: str | None
    demo_photos: Annotated[int, Field(ge=12, le=100_000)] | None = None
