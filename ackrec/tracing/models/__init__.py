"""The registry of tracing models. A model is imported only when it is asked for."""

from typing import TYPE_CHECKING

from ackrec.registry import Registry

if TYPE_CHECKING:
    from ackrec.tracing.models.base import TracingModel

DEFAULT_MODEL = "ackrec-kt"
TRACERS: "Registry[TracingModel]" = Registry(
    "tracing model",
    __name__,
    {
        DEFAULT_MODEL: "ackrec_kt:AckrecKT",
        "bkt": "bkt:BKT",
        "dkt": "dkt:DKT",
        "dkvmn": "dkvmn:DKVMN",
        "sakt": "sakt:SAKT",
        "akt": "akt:AKT",
        "simplekt": "simplekt:SimpleKT",
        "saint-plus": "saint_plus:SAINTPlus",
    },
)
