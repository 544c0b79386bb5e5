"""A researcher's own object in `tune` and `ablate`."""

from typing import ClassVar

import pytest

import ackrec


class Signed:
    """Popularity, or its opposite."""

    name = "my model"
    search_space: ClassVar = {"sign": [-1, 1]}

    def fit(self, tables, sign=-1):
        met = tables["views"].merge(tables["video_concepts"]).groupby("concept_id")["user_id"]
        learners = met.nunique().reindex(tables["concepts"]["concept_id"], fill_value=0)
        self.scores, self.latest = sign * learners, tables["views"]["timestamp"].max()

    def score(self, user_id, history):
        return self.scores


class NoHistory(Signed):
    def score(self, user_id):
        return {}


@pytest.fixture(scope="module")
def data(platform):
    return {name: platform[name] for name in ("views", "video_concepts")}


def test_an_object_is_tuned_on_validation_and_its_file_is_read_back(data, tmp_path):
    pytest.importorskip("optuna")
    model = Signed()
    tuned = ackrec.tune(data, model)
    assert tuned.settings == {"my model": {"sign": 1}}
    assert model.latest < ackrec.split(data).train["views"]["timestamp"].max()

    for _ in range(2):
        tuned.write(tmp_path / "tuned.toml")
    study = ackrec.evaluate(data, [model, "popularity"], settings=tmp_path / "tuned.toml")
    assert study.primary_values["my model"] == study.primary_values["popularity"]


def test_an_objects_ablation_gives_the_figures_of_evaluate(data, tmp_path):
    study = ackrec.ablate(data, "sign", Signed(), seeds=2)
    assert study.best_first == ["1", "-1"]
    assert study.primary_values["-1"] == ackrec.evaluate(data, Signed()).primary_values["my model"]
    ackrec.write_ablation(study, tmp_path)
    assert "sign = 1 has the highest" in (tmp_path / "report.html").read_text("utf-8")


def test_any_setting_of_a_built_in_model_can_be_varied(data):
    study = ackrec.ablate(data, "l2", "ease", values=["1", 1000])
    alone = ackrec.evaluate(data, "ease", settings={"l2": 1000})
    assert study.primary_values["1000.0"] == alone.primary_values["ease"]


@pytest.mark.parametrize("model", [3, None, ["ease"], {}, object(), Signed, NoHistory()])
def test_the_wrong_kind_of_model_is_bad_input_everywhere(data, model):
    for call in (
        lambda: ackrec.train(data, model),
        lambda: ackrec.evaluate(data, [model]),
        lambda: ackrec.tune(data, model),
        lambda: ackrec.ablate(data, "sign", model),
    ):
        with pytest.raises(ackrec.InputError):
            call()


@pytest.mark.parametrize("given", [{"settings": 3}, {"scores": ["mine.csv"]}])
def test_the_wrong_kind_of_settings_or_scores_is_bad_input(data, given):
    with pytest.raises(ackrec.InputError):
        ackrec.evaluate(data, "ease", **given)


def test_what_cannot_be_varied_or_resumed_is_refused(data, tmp_path):
    with pytest.raises(ackrec.InputError, match='Did you mean "sign"'):
        ackrec.ablate(data, "sing", Signed())
    with pytest.raises(ackrec.InputError, match="has changed"):
        ackrec.ablate(data, "sign", Signed(), checkpoints=tmp_path)
    model = Signed()
    model.search_space = {"size": [1, 2]}
    with pytest.raises(ackrec.InputError, match="search_space of my model"):
        ackrec.ablate(data, "sign", model)
