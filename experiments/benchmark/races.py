"""The comparisons with other libraries: what work is timed, and who does it."""

from collections.abc import Callable
from dataclasses import dataclass

from experiments.benchmark.features import MODEL, on_samples, with_activity
from experiments.benchmark.platforms import SIZES, Platform

ACTIVITY, ANSWERS, POINTS = "activity.npz", "answers.npz", "points.npy"
# What both sides of a race are held to.
DIM, TOP, NEIGHBOURS, EASE_L2 = 64, 10, 100, 200
BPR_EPOCHS, SASREC_EPOCHS, SASREC_LENGTH = 10, 2, 20
AKT_ANSWERS, WINDOW = 25_000, 200
AKT = {"dim": 256, "feed_forward": 1024, "head": 512, "heads": 8, "dropout": 0.05}
AKT |= {"learning_rate": 0.0005}
DKT = {"dim": 96, "dropout": 0.2, "learning_rate": 0.004}
GROUPS, FUZZIFIER, ROUNDS = 4, 2.0, 100


def with_answers(platform: Platform) -> bool:
    return on_samples(platform) or (platform.source is not None and platform.has("answers"))


@dataclass(frozen=True)
class Race:
    """Each side maps a contender's name to its MODULE:FUNCTION and arguments."""

    title: str
    ours: dict[str, str]
    peers: dict[str, str]
    needs: tuple[str, ...] = ("data", ACTIVITY)
    runs_on: Callable[[Platform], bool] = with_activity
    are_peers_apart: bool = True  # in the peers' environment
    after: str | None = None  # a race that each contender repeats before its timed part


def _import(form: str, title: str) -> Race:
    loop = {"`json.loads` into pandas": f"peers.reading:{form}"}
    ours = {"`import_data`": f"ours.reading:source {form}"}
    return Race(title, ours, loop, (form,), on_samples, are_peers_apart=False)


RACES = {
    "read-openedx": _import("openedx", "Read an Open edX log"),
    "read-mooccube": _import("mooccube", "Read MOOCCube's files"),
    "read-folder": Race(
        "Read a data folder",
        {"`load`": "ours.reading:folder"},
        {"pandas with pyarrow": "peers.reading:folder"},
        ("data",),
        on_samples,
        are_peers_apart=False,
    ),
    "converge": Race(
        "Train until validation stops it",
        {
            "`ackrec`": "ours.recommending:converge",
            "`ackrec`, `epochs=1`": "ours.recommending:converge 1",
        },
        {
            "RecTools SASRec, length 50": "peers.rectools:converge 50 32",
            "RecTools SASRec, length 20": "peers.rectools:converge 20 64",
        },
        runs_on=lambda platform: platform.source is not None and with_activity(platform),
    ),
    "sasrec": Race(
        f"SASRec, {SASREC_EPOCHS} epochs",
        {"`sasrec`": "ours.recommending:fit sasrec"},
        {"RecTools": "peers.rectools:sasrec"},
    ),
    "bpr": Race(
        f"Matrix factorisation, {BPR_EPOCHS} epochs",
        {"`bpr`": "ours.recommending:fit bpr"},
        {"implicit BPR": "peers.implicit:fit bpr", "implicit ALS": "peers.implicit:fit als"},
    ),
    "item-knn": Race(
        f"Item-kNN, {NEIGHBOURS} neighbours",
        {"`item-knn`": "ours.recommending:fit item-knn"},
        {"implicit": "peers.implicit:fit knn"},
    ),
    "ease": Race(
        "EASE", {"`ease`": "ours.recommending:fit ease"}, {"RecTools": "peers.rectools:ease"}
    ),
    "lists": Race(
        f"Top {TOP} for everyone",
        {"`bpr`": "ours.recommending:lists", "`ackrec`": f"ours.recommending:lists {MODEL}"},
        {"implicit BPR": "peers.implicit:lists"},
        ("data", ACTIVITY, MODEL),
    ),
    "one-list": Race(
        f"Top {TOP} for one learner",
        {
            "`bpr`": "ours.recommending:one_list",
            "`ackrec`": f"ours.recommending:one_list {MODEL}",
        },
        {"implicit BPR, in a DataFrame": "peers.implicit:one_list"},
        ("data", ACTIVITY, MODEL),
    ),
    "propagation": Race(
        "A training step of `ackrec-paper`",
        {"Factored paths": "ours.propagation:step"},
        {"PyG `GCNConv`": "peers.pyg:step"},
        ("data",),
        are_peers_apart=False,
    ),
    "akt": Race(
        f"AKT, an epoch of {AKT_ANSWERS:,} answers",
        {
            "`akt`": "ours.tracing:akt auto",
            "`akt`, `precision=float32`": "ours.tracing:akt float32",
        },
        {"pykt-toolkit": "peers.pykt:akt"},
        (ANSWERS,),
        lambda platform: platform.learners <= SIZES[0] and with_answers(platform),
    ),
    "dkt": Race(
        "DKT, one epoch",
        {"`dkt`": "ours.tracing:dkt"},
        {"pykt-toolkit": "peers.pykt:dkt"},
        (ANSWERS,),
        with_answers,
    ),
    "bkt-fit": Race(
        "BKT, fit",
        {"`bkt`": "ours.tracing:bkt_fit"},
        {"pyBKT": "peers.pybkt:fit"},
        (ANSWERS,),
        with_answers,
    ),
    "bkt-predict": Race(
        "BKT, predict every answer",
        {"`bkt`": "ours.tracing:bkt_predict"},
        {"pyBKT": "peers.pybkt:predict"},
        (ANSWERS,),
        with_answers,
        after="bkt-fit",
    ),
    "c-means": Race(
        f"Fuzzy c-means, {ROUNDS} rounds",
        {"The solver of `cluster`": "ours.clustering:rounds"},
        {"scikit-fuzzy": "peers.skfuzzy:rounds"},
        (POINTS,),
        on_samples,
    ),
}
