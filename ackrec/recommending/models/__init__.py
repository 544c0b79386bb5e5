"""The models, by name. Each turns index arrays into scores and sees no id, file or filter."""

from ackrec.recommending.models.base import Model
from ackrec.registry import Registry

DEFAULT_MODEL = "ackrec"
MODELS = Registry[Model](
    "model",
    __name__,
    {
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
        "syllabus": "syllabus:SyllabusRule",
        "sasrec": "sasrec.model:Sasrec",
    },
    base=f"{__name__}.base:Model",
    group="ackrec.models",
)


def register_model(name: str, model: type[Model]) -> None:
    """Let this process train, evaluate, load and serve a model of your own by name.

    For the `ackrec` command, name the class in your package's entry points instead, in the group
    `ackrec.models`.

    Args:
        name: What `train` and the studies will call it, and what its files will hold.
        model: A subclass of `Model`.
    """
    MODELS.register(name, model)
