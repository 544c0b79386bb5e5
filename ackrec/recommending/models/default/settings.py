"""The default model's settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from ackrec.recommending.models.default.sizing import sizes
from ackrec.recommending.models.graph_settings import GraphSettings
from data_pipeline.graph.network import Network


def _names(given: Any) -> tuple[str, ...]:
    """A list, or text with commas. `Ackrec.check_data` checks the names before training.

    They cannot be checked here, since a stored model may name a source that no longer exists.
    """
    return tuple(map(str, given if isinstance(given, list | tuple) else str(given).split(",")))


class AckrecSettings(GraphSettings):
    dim: int = Field(32, ge=1, le=1024)
    hidden: int = Field(32, ge=1, le=1024)  # of the attention over sources
    candidates: int = Field(96, ge=1, le=2_000)  # concepts that the sources may lift, per query
    horizon: int | None = Field(None, ge=1)  # steps ahead to aim at; by default the split's
    without: Annotated[tuple[str, ...], BeforeValidator(_names)] = ()  # parts to switch off
    recency: float = Field(0.75, ge=0)  # a step counts (1 + later steps) ** -recency
    # These five follow the size of the data, by `sizing`.
    steps: int | None = Field(None, ge=10)  # the most to train on
    batch_size: int | None = Field(None, ge=1)
    dropout: float | None = Field(None, ge=0, lt=1)
    id_decay: float | None = Field(None, ge=0)  # weight decay of the per-node vectors
    id_rate: float | None = Field(None, gt=0)  # their share of the learning rate
    precision: Literal["auto", "float32"] = "auto"  # `auto` is bfloat16 on a CPU that has it
    epochs: int = Field(20, ge=1)
    patience: int = Field(2, ge=1)
    tolerance: float = Field(0.002, ge=0)
    learning_rate: float = Field(0.01, gt=0)
    weight_decay: float = Field(0.01, ge=0)
    averaging: float = Field(0.995, ge=0, lt=1)

    def for_data(self, network: Network) -> Self:
        values = sizes(network)
        unset = {name: value for name, value in values.items() if getattr(self, name) is None}
        return self.model_copy(update=unset)
