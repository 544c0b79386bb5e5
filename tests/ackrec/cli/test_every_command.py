"""What every command that reads a user's tables owes them: encodings, and private output."""

import inspect
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer

import ackrec
from ackrec.cli.main import app
from ackrec.training.checkpoint import Checkpoint
from experiments.impact_simulation import simulate

QUICK = "--set epochs=1 --set dim=4 --set factors=2"
COMMANDS = {
    "inspect": "data",
    "concepts": "data --out out",
    "prerequisites": "data --out out.csv",
    "train": "data --model markov --out out",
    "recommend": "model --history data --out out.csv",
    "plan": "model --tracer tracer --history data --out out.csv",
    "evaluate": "data --model popularity --split last --scores 我=scores.csv --out out",
    "split": "data --out out",
    "ablate": f"data --model ackrec-paper --over layers --value 1 {QUICK} --out out",
    "tune": "data --model markov --trials 1 --out out.toml",
    "cluster": "marks.csv --clusters 2 --out out",
    "class": "data --out out",
    "impact": "store.db --data data --out out",
    "place": "groups marks.csv --out out.csv",
    "kt train": "data --model bkt --out out",
    "kt evaluate": "data --model bkt --split time --out out",
    "kt split": "data --out out",
    "kt predict": "tracer data --out out.csv",
    "kt mastery": "tracer --history data --out out.csv",
    "kt bloom": "data --out out.csv",
}
WITHOUT_LEARNERS = {"impact", "inspect", "concepts", "prerequisites", "tune", "kt bloom"}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """A data folder, a gradebook and scores in GBK and in UTF-8, with what is made from them."""
    root, tables = tmp_path_factory.mktemp("originals"), ackrec.sample(30, 24)
    for frame in tables.values():
        if "user_id" in frame:
            frame["user_id"] = "学生" + frame["user_id"].astype("str")
    marks = pd.DataFrame({"user_id": list("甲乙丙丁戊己"), "成绩": [1, 2, 3, 7, 8, 9]})
    files = {f"data/{name}.csv": frame for name, frame in tables.items()}
    scores = ackrec.split(tables, "last").candidates.drop(columns="query_id").assign(score=1)
    for encoding in ("gbk", "utf-8"):
        (root / encoding / "data").mkdir(parents=True)
        for name, frame in (files | {"marks.csv": marks, "scores.csv": scores}).items():
            frame.to_csv(root / encoding / name, index=False, encoding=encoding)
    ackrec.train(tables, "bpr", {"epochs": 1, "dim": 2}).save(root / "made" / "model")
    ackrec.train_tracer(tables, "bkt").save(root / "made" / "tracer")
    ackrec.write_groups(ackrec.cluster(marks, 2), root / "made" / "groups")
    simulate(root / "made" / "store.db", 20, 0.5, 1, seed=0)
    return root


@pytest.fixture
def enter(originals, tmp_path, monkeypatch):
    """Work in a copy of the originals, with ordinary modes."""

    def copy(encoding="utf-8"):
        for part in (encoding, "made"):
            shutil.copytree(originals / part, tmp_path, dirs_exist_ok=True)
        for path in tmp_path.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        monkeypatch.chdir(tmp_path)

    before = os.umask(0o022)
    yield copy
    os.umask(before)


def modes(pattern="out*"):
    paths = [path for top in Path().glob(pattern) for path in (top, *top.rglob("*"))]
    return {path.stat().st_mode & 0o777 for path in paths if path.is_file()}


def commands_with(option, group=None, prefix=""):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands_with(option, command, f"{name} ")
        elif any(option in parameter.opts for parameter in command.params):
            yield prefix + name


def test_an_encoding_can_be_given_wherever_dates_can():
    assert set(commands_with("--dates")) <= set(commands_with("--encoding"))
    assert set(commands_with("--dates")) == {*COMMANDS, "import", "serve"}
    public = [getattr(ackrec, name) for name in ackrec.__all__]
    methods = [m for one in public if inspect.isclass(one) for m in vars(one).values()]
    for function in filter(inspect.isfunction, public + methods):
        parameters = inspect.signature(function).parameters
        assert "encoding" in parameters or "dates" not in parameters, function


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_reads_the_named_encoding_and_writes_ordinary_modes(cli, enter, command):
    enter("gbk")
    words = [*command.split(), *COMMANDS[command].split()]
    assert cli(*words, "--encoding", "utf-8").status == 2

    outcome = cli(*words, "--encoding", "gbk")
    assert outcome.status == 0, outcome.err
    assert "knows nothing" not in outcome.err and modes() <= {0o644}
    for report in Path().glob("out/report.html"):
        text = report.read_text(encoding="utf-8")
        assert ("--encoding gbk" in text) == (command not in ("class", "impact"))


@pytest.mark.parametrize(
    ("line", "private"),
    [
        *(
            (f"{name} {rest}", "marks.csv" if "marks.csv" in rest else "data")
            for name, rest in COMMANDS.items()
            if name not in WITHOUT_LEARNERS
        ),
        ("train data --model markov --out out", "data/views.csv"),
        (f"evaluate {COMMANDS['evaluate']}", "scores.csv"),
        ("recommend model --out out.parquet", "model"),
        ("export model --what embeddings --out out.csv", "model"),
        ("plan model --out out.csv", "model"),
        ("plan model --tracer tracer --out out.csv", "tracer"),
        ("kt mastery tracer --out out.jsonl", "tracer"),
        ("kt predict tracer data --out out.csv", "tracer"),
        ("cluster data --clusters 2 --out out", "data"),
        ("cluster data --clusters 2 --tracer tracer --out out", "tracer"),
    ],
)
def test_output_is_as_private_as_each_source(cli, enter, line, private):
    enter()
    Path(private).chmod(0o700)

    assert cli(*line.split()).status == 0
    assert modes() == {0o600}


def test_python_keeps_models_and_results_private(enter, monkeypatch):
    enter()
    Path("data").chmod(0o700)
    recommender, tracer = ackrec.train("data", "markov"), ackrec.train_tracer("data", "bkt")
    ranks = ackrec.evaluate("data", "popularity").ranks
    monkeypatch.chdir("groups")
    for number, trained in enumerate((recommender, tracer)):
        trained.save(f"out{number}")
        type(trained).load(f"out{number}").save(f"out{number}-copy")
    ackrec.write_result(recommender.recommend().query("rank == 1")[["user_id"]], "out.csv")
    ackrec.write_result(recommender.explain(), "out.jsonl")
    ackrec.write_result(ranks, "out.parquet")

    assert modes() == {0o600}


def test_a_model_saved_over_itself_keeps_its_mode(enter):
    enter()
    Path("model").chmod(0o640)
    ackrec.Recommender.load("model").save("model")

    assert modes("model") == {0o640}


def test_checkpoints_are_as_private_as_the_data(enter, monkeypatch):
    enter()
    Path("data").chmod(0o700)
    seen, save = set(), Checkpoint.save

    def watched(self, *arguments, **options):
        save(self, *arguments, **options)
        seen.update(modes("*.checkpoint"))

    monkeypatch.setattr(Checkpoint, "save", watched)
    ackrec.train("data", "bpr", {"epochs": 1}, out="trained")
    ackrec.ablate(
        "data", "layers", "ackrec-paper", settings={"epochs": 1}, values=[1], checkpoints="out"
    )

    assert seen == modes() == {0o600}
