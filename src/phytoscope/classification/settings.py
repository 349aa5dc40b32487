"""Settings of the classifiers."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from phytoscope.resolved import Settings
from phytoscope.training.settings import Count, Training

Descriptor = Literal["gch", "hsv", "ccv", "lbp", "clbp", "glcm", "isadh", "zernike"]

# architecture: the module of this package and the class in it
NETWORKS = {
    "pretrained": ("pretrained", "Pretrained"),
    "dcnn32": ("dcnn", "Dcnn32"),
    "dcnn350": ("dcnn", "Dcnn350"),
    "cnn2d": ("baselines", "PlainCnn"),
    "resnet": ("baselines", "SmallResNet"),
    "squeezenet": ("baselines", "SmallSqueezeNet"),
    "minivggnet": ("baselines", "MiniVggNet"),
    "svm": ("svm", "Svm"),
}


class Architecture(Settings):
    """What a saved classifier records, to be built again."""

    architecture: str  # one of NETWORKS, or a module of the workspace
    source: str | None = None  # the hash of the latter
    trunk: str | None
    features: Literal["all", "last"]
    dropout: Annotated[float, Field(ge=0, lt=1)]
    attention: Literal["none", "soft", "hard"]
    descriptors: list[Descriptor]


class ClassifierSettings(Architecture, Training):
    views: Count | Literal["auto"]
    label_smoothing: Annotated[float, Field(ge=0, lt=1)]
    svm_penalty: PositiveFloat

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.architecture in NETWORKS and (self.trunk is None) == (self.architecture == "pretrained"):
            raise ValueError("a trunk goes with use.classifier=pretrained, and with no other classifier")
        if self.architecture == "dcnn350" and (self.image_size == "auto" or self.image_size < 94):
            raise ValueError("dcnn350 halves the photo five times, so image_size must be at least 94")
        if self.architecture == "svm" and not self.descriptors:
            raise ValueError("an SVM needs at least one of the descriptors")
        return self
