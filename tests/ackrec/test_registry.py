"""A model from outside ackrec: registered in Python, or installed with an entry point."""

import sys
from typing import ClassVar

import numpy as np
import pytest

import ackrec
from ackrec.recommending.models import MODELS


class Rare(ackrec.Model):
    reads_history = False

    def fit(self, fit_context):
        self.learned["scores"] = -self.network.popularity.astype(np.float32)

    def score(self, histories):
        return np.tile(self.learned["scores"], (len(histories), 1))


@pytest.fixture(autouse=True)
def fresh_registry(monkeypatch):
    monkeypatch.setattr(MODELS, "entries", dict(MODELS.entries))
    vars(MODELS).pop("_installed", None)
    yield
    vars(MODELS).pop("_installed", None)


def test_a_file_opens_only_where_its_model_is_registered(tmp_path):
    ackrec.register_model("rare", Rare)
    trained = ackrec.train(ackrec.sample(20, 30), "rare", out=tmp_path / "model")
    loaded = ackrec.Recommender.load(tmp_path / "model")
    assert loaded.recommend().equals(trained.recommend())
    history = {"clicks": trained.recommend(top=1)[["concept_id"]].assign(user_id="new")}
    assert loaded.recommend(history=history)["reason"].str.startswith("Starter").all()

    del MODELS.entries["rare"]
    with pytest.raises(ackrec.InputError, match="needs that package installed"):
        ackrec.Recommender.load(tmp_path / "model")


@pytest.mark.parametrize("name", ["planted", "planted:Rare", "planted.Rare"])
def test_a_file_cannot_choose_what_is_imported(tmp_path, monkeypatch, name):
    (tmp_path / "planted.py").write_text(f"from {__name__} import Rare")
    monkeypatch.syspath_prepend(tmp_path)
    trained = ackrec.train(ackrec.sample(20, 30), "popularity")
    trained.name = name
    trained.save(tmp_path / "model")

    with pytest.raises(ackrec.InputError, match="Unknown model"):
        ackrec.Recommender.load(tmp_path / "model")
    assert "planted" not in sys.modules


def test_an_installed_model_is_trained_by_the_command_and_served(cli, tmp_path, monkeypatch):
    testclient = pytest.importorskip("fastapi.testclient")
    (package := tmp_path / "mine-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1\n")
    entries = f"rare = {__name__}:Rare\nease = {__name__}:Rare\nbroken = absent_module:Rare"
    (package / "entry_points.txt").write_text(f"[ackrec.models]\n{entries}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)

    assert cli("sample", "data", "--learners", 20, "--concepts", 30).status == 0
    assert cli("train", "data", "--model", "rare", "--out", "model").status == 0
    expected = ackrec.Recommender.load("model").recommend("u01")["concept_id"].tolist()
    with testclient.TestClient(ackrec.create_app("model"), "http://localhost") as client:
        items = client.get("/v1/learners/u01/recommendations").json()["items"]
    assert [item["concept_id"] for item in items] == expected
    assert MODELS["ease"] is not Rare
    assert "cannot be imported" in cli("train", "data", "--model", "broken", "--out", "other").err


def rare_with(**members):
    return type("Changed", (Rare,), {"__module__": __name__, **members})


def test_one_seed_of_an_own_model_gives_no_verdict():
    ackrec.register_model("rare", Rare)
    data, models = ackrec.sample(60, 40), ["rare", "markov"]
    assert set(ackrec.evaluate(data, models).tests["covers"]) == {"learners"}
    assert ackrec.evaluate(data, models, seeds=2).tests["different"].any()


def test_a_registered_model_is_tuned_and_ablated_by_name():
    pytest.importorskip("optuna")

    class Signed(Rare):
        class Settings(ackrec.Model.Settings):
            sign: int = 1

        search_space: ClassVar = {"sign": [1, -1]}
        reads_history = True

        def score(self, histories):
            return self.settings.sign * super().score(histories)

    ackrec.register_model("signed", Signed)
    data = ackrec.sample(60, 40)
    assert ackrec.tune(data, "signed").settings == {"signed": {"sign": -1}}
    assert ackrec.ablate(data, "sign", "signed").best_first == ["-1", "1"]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"score": lambda self, histories: self.learned["scores"]}, r"here \(2, 30\)"),
        ({"score": lambda self, histories: Rare.score(self, histories).astype(int)}, "of int"),
        ({"score": lambda self, histories: Rare.score(self, histories).tolist()}, "a list"),
        ({"fit": lambda self, _: self.learned.update(scores=object())}, "cannot be stored"),
        (
            {
                "fit": lambda self, _: setattr(self, "kept", np.ones((2, 30))),
                "score": lambda self, histories: self.kept,
            },
            "would fail once loaded",
        ),
        (
            {
                "kept": 0.0,
                "fit": lambda self, _: setattr(self, "kept", 1.0),
                "score": lambda self, histories: np.full((2, 30), self.kept),
            },
            "would score otherwise",
        ),
    ],
)
def test_a_model_that_breaks_the_contract_is_not_saved(tmp_path, members, message):
    ackrec.register_model("mine", rare_with(**members))
    with pytest.raises(ackrec.InputError, match=message):
        ackrec.train(ackrec.sample(20, 30), "mine", out=tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("name", "model", "message"),
    [
        ("ease", Rare, "built-in"),
        ("os:system", Rare, "cannot name"),
        ("mine", dict, "extends ackrec.Model"),
        ("mine", object(), "extends ackrec.Model"),
        ("mine", ackrec.Model, "defines fit and score"),
        ("mine", rare_with(Settings=dict), "must extend"),
        ("mine", rare_with(search_space={"dim": [1]}), "Add it to its Settings"),
    ],
)
def test_a_wrong_name_or_class_is_refused(name, model, message):
    with pytest.raises(ackrec.InputError, match=message):
        ackrec.register_model(name, model)
