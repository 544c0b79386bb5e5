"""The registry of tracing models. A model is imported only when it is asked for."""

from collections.abc import Iterable

from ackrec.registry import registered
from ackrec.settings import GivenSettings, settings_for
from ackrec.tracing.models.base import TracerSettings, TracingModel

DEFAULT_MODEL = "ackrec-kt"
MODELS = {
    DEFAULT_MODEL: "ackrec_kt:AckrecKT",
    "bkt": "bkt:BKT",
    "dkt": "dkt:DKT",
    "dkvmn": "dkvmn:DKVMN",
    "sakt": "sakt:SAKT",
    "akt": "akt:AKT",
}


def model_class(name: str) -> type[TracingModel]:
    return registered(__name__, MODELS, name, "tracing model")


def tracer_settings(names: Iterable[str], given: GivenSettings) -> dict[str, TracerSettings]:
    """Each named model's checked settings."""
    return settings_for({name: model_class(name).Settings for name in names}, given, MODELS)
