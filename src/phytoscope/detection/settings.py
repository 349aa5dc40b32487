"""Settings of the detectors."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from phytoscope.resolved import Settings
from phytoscope.training.settings import Count, Share, Training


class Architecture(Settings):
    """What a saved detector records, to be built again."""

    architecture: str  # a module of this package, or of the workspace
    source: str | None = None  # the hash of the latter
    trunk: str
    width: Count
    fine_level: bool | Literal["auto"]
    anchor_ratios: Annotated[list[PositiveFloat], Field(min_length=1)]
    proposals: Count
    roi_samples: Annotated[int, Field(ge=4)]
    crop_size: Annotated[int, Field(ge=2)]
    nms_iou: Share
    max_detections: Count | Literal["auto"]


class DetectorSettings(Architecture, Training):
    trunk: str
    tiles: bool | Literal["auto"]

    @model_validator(mode="after")
    def _trunk_suits(self) -> Self:
        if self.on_transformer and self.architecture in ("faster_rcnn", "rfcn"):
            raise ValueError(f"{self.architecture} needs a convolutional trunk, such as resnet18.a1_in1k")
        return self
