"""Each feature as a command, and as the Python calls that read and write the same files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import ackrec
from experiments.benchmark.child import Stopwatch
from experiments.benchmark.platforms import TEN_MILLION, Platform

MODEL, PAPER, TRACER = "model.ackrec", "paper.ackrec", "tracer.ackrec"
LEARNER = "learner.txt"
COMPARED = ["ackrec", "markov", "syllabus"]
BRIEF = {"epochs": 1}
MIDTERM = "2024-07-01"  # of the sample platforms


def learner(folder: Path = Path()) -> str:
    return (folder / LEARNER).read_text("utf-8")


def on_samples(platform: Platform) -> bool:
    return platform.learners > 0


def with_activity(platform: Platform) -> bool:
    return platform.has("views", "clicks")


def up_to_ten_million(platform: Platform) -> bool:
    return platform.source is None


@dataclass(frozen=True)
class Feature:
    title: str
    command: str | None  # `--out` and `out` are added; LEARNER stands for a stored learner's id
    out: str | None
    call: Callable[[str], object]  # is given `out`
    needs: tuple[str, ...] = ("data",)
    runs_on: Callable[[Platform], bool] = on_samples
    is_long: bool = False  # takes a minute or more at the largest size

    def arguments(self, folder: Path) -> list[str]:
        words = [learner(folder) if word == "LEARNER" else word for word in self.command.split()]
        return [*words, "--out", self.out] if self.out else words


def _import(form: str) -> Feature:
    return Feature(
        f"`import {form}`",
        f"import {form} {form}",
        f"{form}-data",
        lambda out: ackrec.import_data(form, form, out),
        (form,),
    )


def _lists(flag: str, **target: str | bool) -> Feature:
    return Feature(
        f"`recommend{flag}`, for everyone",
        f"recommend {MODEL}{flag}",
        "lists.csv",
        lambda out: ackrec.write_result(ackrec.Recommender.load(MODEL).recommend(**target), out),
        (MODEL,),
        is_long=True,
    )


FEATURES = {
    "import-openedx": _import("openedx"),
    "import-mooccube": _import("mooccube"),
    "load": Feature("`ackrec.load`", None, None, lambda _: ackrec.load("data")),
    "inspect": Feature("`inspect`", "inspect data", None, lambda _: ackrec.inspect("data")),
    "split": Feature("`split`", "split data", "split", lambda out: ackrec.split("data").write(out)),
    "train": Feature(
        "`train`",
        "train data",
        MODEL,
        lambda out: ackrec.train("data", out=out),
        runs_on=with_activity,
        is_long=True,
    ),
    "train-paper": Feature(
        "`train --model ackrec-paper`",
        "train data --model ackrec-paper",
        PAPER,
        lambda out: ackrec.train("data", "ackrec-paper", out=out),
        runs_on=with_activity,
        is_long=True,
    ),
    "recommend-one": Feature(
        "`recommend --user`",
        f"recommend {MODEL} --user LEARNER",
        None,
        lambda _: ackrec.Recommender.load(MODEL).recommend(learner()),
        (MODEL, LEARNER),
        with_activity,
    ),
    "recommend-all": _lists(""),
    "recommend-videos": _lists(" --by video", by="video"),
    "recommend-other-courses": _lists(" --other-courses", other_courses=True),
    "export": Feature(
        "`export --what embeddings`",
        f"export {MODEL} --what embeddings",
        "embeddings.csv",
        lambda out: ackrec.write_result(ackrec.Recommender.load(MODEL).export(), out),
        (MODEL,),
    ),
    "evaluate": Feature(
        "`evaluate`, with `markov` and `syllabus`",
        f"evaluate data --model {' --model '.join(COMPARED)}",
        "evaluation",
        lambda out: ackrec.write_evaluation(ackrec.evaluate("data", COMPARED), out),
        is_long=True,
    ),
    "ablate": Feature(
        "`ablate`, two settings of one epoch",
        "ablate data --over dim --value 16 --value 32 --set epochs=1",
        "ablation",
        lambda out: ackrec.write_ablation(
            ackrec.ablate("data", "dim", settings=BRIEF, values=["16", "32"]), out
        ),
        is_long=True,
    ),
    "tune": Feature(
        "`tune`, two trials of one epoch",
        "tune data --trials 2 --set epochs=1",
        "tuned.toml",
        lambda out: ackrec.tune("data", trials=2, settings=BRIEF).write(out),
        is_long=True,
    ),
    "kt-train": Feature(
        "`kt train`",
        "kt train data",
        TRACER,
        lambda out: ackrec.train_tracer("data", out=out),
        runs_on=up_to_ten_million,
        is_long=True,
    ),
    "kt-predict": Feature(
        "`kt predict`",
        f"kt predict {TRACER} data",
        "predictions.csv",
        lambda out: ackrec.write_result(ackrec.Tracer.load(TRACER).predict("data"), out),
        (TRACER, "data"),
    ),
    "kt-predict-long": Feature(
        "`kt predict`, one history of a million answers",
        f"kt predict {TRACER} long-history",
        "predictions.csv",
        lambda out: ackrec.write_result(ackrec.Tracer.load(TRACER).predict("long-history"), out),
        (TRACER, "long-history"),
        lambda platform: platform == TEN_MILLION,
    ),
    "kt-mastery": Feature(
        "`kt mastery --user`",
        f"kt mastery {TRACER} --user LEARNER",
        "mastery.csv",
        lambda out: ackrec.write_result(ackrec.Tracer.load(TRACER).mastery(learner()), out),
        (TRACER, LEARNER),
        up_to_ten_million,
    ),
    "kt-bloom": Feature(
        "`kt bloom`",
        "kt bloom data",
        "levels.csv",
        lambda out: ackrec.write_result(ackrec.bloom_levels("data"), out),
    ),
    "kt-evaluate": Feature(
        "`kt evaluate`, one fold",
        "kt evaluate data --fold 1",
        "tracing",
        lambda out: ackrec.write_tracing(ackrec.evaluate_tracers("data", folds=["1"]), out),
        is_long=True,
    ),
    "plan-one": Feature(
        "`plan --user --tracer`",
        f"plan {MODEL} --user LEARNER --tracer {TRACER}",
        None,
        lambda _: ackrec.plan(
            ackrec.Recommender.load(MODEL), learner(), ackrec.Tracer.load(TRACER)
        ),
        (MODEL, TRACER, LEARNER),
    ),
    "plan-all": Feature(
        "`plan --tracer`, for everyone",
        f"plan {MODEL} --tracer {TRACER}",
        "plans.csv",
        lambda out: ackrec.write_result(
            ackrec.plan(ackrec.Recommender.load(MODEL), None, ackrec.Tracer.load(TRACER)), out
        ),
        (MODEL, TRACER),
        is_long=True,
    ),
    "class": Feature(
        "`class`, every course",
        f"class data --as-of {MIDTERM}",
        "class",
        lambda out: ackrec.write_class_report(ackrec.class_report("data", as_of=MIDTERM), out),
        is_long=True,
    ),
    "cluster": Feature(
        "`cluster`",
        "cluster data",
        "groups",
        lambda out: ackrec.write_groups(ackrec.cluster("data"), out),
    ),
    "place": Feature(
        "`place`",
        "place groups data",
        "placed.csv",
        lambda out: ackrec.write_result(ackrec.Groups.load("groups").place("data"), out),
        ("groups", "data"),
    ),
}


def in_python(stopwatch: Stopwatch, name: str) -> None:
    feature = FEATURES[name]
    stopwatch.warmed(lambda: feature.call(feature.out))


def training_seconds(evaluation: Path) -> float:
    """What the models of an evaluation took to train, by its own table of costs."""
    table = (evaluation / "tables.md").read_text("utf-8").split("Training (s)")[1]
    rows = table.splitlines()[2 : 2 + len(COMPARED)]
    return sum(float(row.split("|")[2].replace(",", "")) for row in rows)
