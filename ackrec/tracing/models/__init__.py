"""The registry of tracing models. A model is imported only when it is asked for."""

from collections.abc import Iterable
from importlib import import_module

from ackrec.settings import GivenSettings, settings_for
from ackrec.tracing.models.base import TracerSettings, TracingModel
from data_pipeline.messages import unknown

DEFAULT_MODEL = "ackrec-kt"
MODELS = {
    DEFAULT_MODEL: "ackrec_kt.AckrecKT",
    "bkt": "bkt.BKT",
    "dkt": "dkt.DKT",
    "dkvmn": "dkvmn.DKVMN",
    "sakt": "sakt.SAKT",
    "akt": "akt.AKT",
}


def model_class(name: str) -> type[TracingModel]:
    if name not in MODELS:
        raise unknown("tracing model", name, MODELS)
    module, _, attribute = MODELS[name].partition(".")
    return getattr(import_module(f"{__name__}.{module}"), attribute)


def tracer_settings(names: Iterable[str], given: GivenSettings) -> dict[str, TracerSettings]:
    """Each named model's checked settings."""
    return settings_for({name: model_class(name).Settings for name in names}, given, MODELS)
