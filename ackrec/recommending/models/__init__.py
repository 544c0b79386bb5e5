"""The models, by name. Each turns index arrays into scores and sees no id, file or filter."""

from collections.abc import Iterable

from ackrec.recommending.models.base import Model
from ackrec.registry import registered
from ackrec.settings import GivenSettings, Settings, settings_for

DEFAULT_MODEL = "ackrec"
MODELS = {
    "ackrec": "default.model:Ackrec",
    "ackrec-paper": "paper.model:AckrecPaper",
    "popularity": "popularity:Popularity",
    "item-knn": "item_knn:ItemKnn",
    "ease": "ease:Ease",
    "bpr": "bpr:Bpr",
    "nais": "nais:Nais",
    "lightgcn": "lightgcn:LightGcn",
    "metapath2vec": "metapath2vec:Metapath2vec",
    "markov": "markov:Markov",
    "syllabus": "syllabus:Syllabus",
    "sasrec": "sasrec.model:Sasrec",
}


def model_class(name: str) -> type[Model]:
    return registered(__name__, MODELS, name, "model")


def model_settings(names: Iterable[str], given: GivenSettings) -> dict[str, Settings]:
    """Each named model's checked settings."""
    return settings_for({name: model_class(name).Settings for name in names}, given, MODELS)
