"""Settings that every trained model has."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from phytoscope.resolved import Settings
from phytoscope.trunks.names import INCEPTION_V2, is_transformer

Count = Annotated[int, Field(ge=1, strict=True)]
Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=32, le=2048)]
Precision = Literal["auto", "fp32", "bf16"]
OptimizerName = Literal[
    "adamw",
    "sgd",
    "sgd_modified",
    "rmsprop",
    "rmsprop_modified",
    "adam",
    "adam_modified",
    "adamax",
    "nadam",
    "adadelta",
]

# learning_rate, momentum (Adam's β₁), square_decay (β₂ or ρ), epsilon, weight_decay
OPTIMIZERS: dict[str, tuple[float, float, float, float, float]] = {
    "adamw": (2e-3, 0.9, 0.999, 1e-8, 0.05),
    # The detection paper's Table 3.
    "sgd": (1e-2, 0.9, 0, 0, 0),
    "sgd_modified": (3e-4, 0.9, 0, 0, 0),
    "rmsprop": (1e-3, 0, 0.9, 1e-8, 0),
    "rmsprop_modified": (4e-4, 0, 0.95, 1e-2, 0),
    "adam": (1e-3, 0.9, 0.999, 1e-8, 0),
    "adam_modified": (2e-4, 0.9, 0.9997, 1e-3, 0),
    # The apple paper's rates, and Keras's defaults for the rest.
    "adamax": (2e-3, 0.9, 0.999, 1e-7, 0),
    "nadam": (2e-3, 0.9, 0.999, 1e-7, 0),
    "adadelta": (1.0, 0, 0.95, 1e-7, 0),
}


class Augmentation(Settings):
    flip: Literal["none", "horizontal", "both"]
    zoom: Annotated[float, Field(ge=0, le=0.9)]
    shift: Annotated[float, Field(ge=0, le=0.5)]
    colour: Share
    mosaic: Share = 0
    background: Share = 0


class Start(Settings):
    """Weights to fine-tune. The hash makes a change of them a change of settings."""

    path: str
    sha256: str


class Optimization(Settings):
    optimizer: OptimizerName
    learning_rate: Annotated[float, Field(gt=0)]
    momentum: Annotated[float, Field(ge=0, lt=1)]
    square_decay: Annotated[float, Field(ge=0, lt=1)]
    epsilon: Annotated[float, Field(ge=0)]
    weight_decay: Annotated[float, Field(ge=0)]
    schedule: Literal["cosine", "three_step", "constant"]
    batch_size: Annotated[int, Field(ge=2)]
    clip: Annotated[float, Field(ge=0)]
    averaging: Share
    precision: Precision
    processes: Count
    nodes: Count

    @model_validator(mode="after")
    def _batch_can_be_shared(self) -> Self:
        if self.batch_size < 2 * self.processes * self.nodes:
            raise ValueError("batch_size must give each process two examples or more; raise it, or lower processes")
        return self

    @model_validator(mode="before")
    @classmethod
    def _fill_from_optimizer(cls, values: dict[str, Any]) -> dict[str, Any]:
        keys = ("learning_rate", "momentum", "square_decay", "epsilon", "weight_decay")
        own = zip(keys, OPTIMIZERS.get(str(values.get("optimizer")), OPTIMIZERS["adamw"]), strict=True)
        return {**values, **{key: value for key, value in own if values.get(key) is None}}


class Training(Optimization):
    """Training a network that may stand on a pretrained trunk."""

    trunk: str | None
    pretrained: bool
    frozen_stages: Annotated[int, Field(ge=0)] | Literal["all", "auto"]
    frozen_norm: bool
    trunk_rate: Annotated[float, Field(gt=0)] | Literal["auto"]
    layer_decay: Annotated[float, Field(gt=0, le=1)] | Literal["auto"]
    image_size: Side | Literal["auto"]
    auto_size: tuple[Side, Side]
    epochs: Count
    min_steps: Annotated[int, Field(ge=0)]
    augmentation: Augmentation
    start_from: Start | None = None

    @model_validator(mode="after")
    def _weights_exist(self) -> Self:
        if self.trunk == INCEPTION_V2 and self.pretrained and not self.start_from:
            raise ValueError(
                "no pretrained weights are published for inception_v2. Set pretrained=false, give a weights "
                "file as start_from, or use the trunk inception_v3.tv_in1k"
            )
        return self

    @property
    def transfers(self) -> bool:
        """Whether the trunk starts from learned weights. Random ones are never frozen or slowed."""
        return self.trunk is not None and (self.pretrained or self.start_from is not None)

    @property
    def on_transformer(self) -> bool:
        return self.trunk is not None and is_transformer(self.trunk)
