"""A researcher's own model: as a Python object, and through `split` and `--scores`."""

import numpy as np
import pandas as pd
import pytest

import ackrec
from data_pipeline.base.messages import collected_notes

FIGURES = ["value", "low", "high"]


def meetings(tables):
    viewed = tables["views"].merge(tables["video_concepts"])
    return pd.concat([viewed, tables.get("clicks")])


def popularity(tables):
    learners = meetings(tables).groupby("concept_id")["user_id"].nunique()
    return learners.reindex(tables["concepts"]["concept_id"], fill_value=0).rename("score")


def figures(study, name, among=("sampled", "full")):
    metrics = study.metrics
    return metrics.loc[(metrics["model"] == name) & metrics["candidates"].isin(among), FIGURES]


class Counting:
    """Popularity, written against the tables. It remembers all that it is shown."""

    def fit(self, tables):
        self.tables, self.scores, self.asked = tables, popularity(tables), []

    def score(self, user_id, history):
        self.asked.append((user_id, history))
        return self.scores


class Fixed:
    def __init__(self, answer):
        self.answer = answer

    def fit(self, tables):
        tables["views"].iloc[:, 1] = "0"

    def score(self, user_id, history):
        return self.answer


@pytest.mark.parametrize("split", ["last", "period", "replay"])
def test_an_object_matches_the_built_in_model_and_sees_no_answer(platform, split):
    mine = Counting()
    study = ackrec.evaluate(platform, [mine, "popularity"], split)
    np.testing.assert_array_equal(figures(study, "Counting"), figures(study, "popularity"))
    assert not study.tests["different"].any()

    positives = study.ranks.query("model == 'Counting'")
    assert positives.merge(meetings(mine.tables), on=["user_id", "concept_id"]).empty
    firsts = meetings(platform).groupby(["user_id", "concept_id"])["timestamp"].min()
    queries = positives.groupby("query_id", sort=False)
    asked = sorted(mine.asked, key=lambda call: call[0])
    for (user, history), (_, its) in zip(asked, queries, strict=True):
        met = firsts[user]
        before = study.split.cutoff if split == "period" else met[its["concept_id"]].min()
        assert history["timestamp"].max() < before
        assert set(history["concept_id"].dropna()) == set(met.index[met < before])


def test_an_object_that_takes_a_seed_runs_once_for_each(planted):
    class Guessing:
        name = "guess"

        def fit(self, tables, seed):
            ids = tables["concepts"]["concept_id"].astype(int)
            self.scores = pd.Series(np.random.default_rng(seed).random(len(ids)), ids)

        def score(self, user_id, history):
            return self.scores

    runs = ackrec.evaluate(planted, Guessing(), seeds=3).seeds.query("metric == 'MRR'")
    assert set(runs["model"]) == {"guess"}
    assert runs.groupby("seed")["value"].first().nunique() == 3


def test_empty_lists_are_misses_and_changing_the_tables_harms_no_one(planted):
    study = ackrec.evaluate(planted, {"unanswered": Fixed({}), "ease": "ease"})
    assert study.metrics.query("model == 'unanswered' and metric != 'AUC'")["value"].max() == 0
    alone = ackrec.evaluate(planted, "ease")
    np.testing.assert_array_equal(figures(study, "ease"), figures(alone, "ease"))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Fixed({"3": np.nan}), "NaN"),
        (Fixed({"nowhere": 1}), "scored nowhere"),
        (Fixed({"3": "high"}), "not a number"),
        (Fixed({"3": 1, 3: 2}), "twice"),
        (Fixed([1, 2]), "returned a list"),
        (Counting, "Give an instance"),
        (object(), "needs the methods"),
    ],
)
def test_a_faulty_object_is_refused_before_ours_train(planted, no_training, model, message):
    with pytest.raises(ackrec.InputError, match=message):
        ackrec.evaluate(planted, ["ease", model])


@pytest.mark.parametrize("split", ["last", "replay"])
def test_scores_made_from_the_split_folder_match_the_built_in_model(
    cli, platform_folder, tmp_path, split
):
    assert cli("split", platform_folder, "--out", tmp_path / "split", "--split", split).status == 0
    train = {path.stem: pd.read_csv(path) for path in (tmp_path / "split" / "train").iterdir()}
    queries = pd.read_csv(tmp_path / "split" / "queries.csv")
    scores = queries.merge(popularity(train).reset_index(), how="cross")
    scores.sample(frac=1, random_state=0).to_csv(tmp_path / "mine.csv", index=False)
    options = "--model", "popularity", "--scores", f"mine={tmp_path / 'mine.csv'}", "--seed", 7
    outcome = cli(
        "evaluate", platform_folder, "--out", tmp_path / "out", "--split", split, *options
    )
    assert outcome.status == 0
    metrics = pd.read_csv(tmp_path / "out" / "metrics.csv", index_col="model")[FIGURES]
    np.testing.assert_array_equal(metrics.loc["mine"], metrics.loc["popularity"])
    assert ackrec.load(tmp_path / "split" / "train").size("concept") == 150


def test_the_negatives_are_those_that_evaluate_uses(platform):
    tables = ackrec.split(platform)
    score = popularity(tables.train)
    negatives = tables.negatives
    gap = np.sign(score[negatives["concept_id"]].array - score[negatives["positive_id"]].array)
    ahead = negatives.assign(ahead=(gap + 1) / 2).groupby(["query_id", "positive_id"])["ahead"]
    ranks = ackrec.evaluate(platform, "popularity").ranks.set_index(["query_id", "concept_id"])
    np.testing.assert_array_equal(ranks["sampled_rank"].sort_index(), 1 + ahead.sum())


def test_replays_later_rows_complete_each_history(platform):
    tables, mine = ackrec.split(platform, "replay"), Counting()
    ackrec.evaluate(platform, mine, "replay")
    rows = pd.concat([meetings(tables.train), meetings(tables.train | tables.later)])
    queries = tables.queries.sort_values("before", kind="stable")
    for query, (_, history) in list(zip(queries.itertuples(), mine.asked, strict=True))[::9]:
        its = rows[(rows["user_id"] == query.user_id) & (rows["timestamp"] < query.before)]
        assert set(its["concept_id"]) == set(history["concept_id"].dropna())


def test_scoring_only_the_sample_gives_no_full_figures(platform, tmp_path):
    tables = ackrec.split(platform)
    scores = tables.candidates.join(popularity(tables.train), on="concept_id")
    study = ackrec.evaluate(platform, "popularity", scores={"mine": scores})
    sampled = (figures(study, name, ["sampled"]) for name in ("mine", "popularity"))
    np.testing.assert_allclose(*sampled)
    assert figures(study, "mine", ["full"]).isna().all(axis=None)
    assert study.primary_measure == ("sampled", "NDCG@10")
    ackrec.write_evaluation(study, tmp_path)
    assert "no full figures" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_top_ten_by_user_id_keeps_its_hits_and_missing_learners_miss(planted):
    tables = ackrec.split(planted, "last")
    lists = ackrec.train(tables.train, "ease").recommend(top=10).assign(score=lambda f: -f["rank"])
    lists = lists[lists["user_id"].str.len() > 2]
    study = ackrec.evaluate(planted, [], "last", scores={"lists": lists})
    hits = len(tables.positives.merge(lists)) / len(tables.positives)
    found = study.metrics.query("candidates == 'full' and metric == 'HR@20'")["value"].item()
    assert found == pytest.approx(hits)
    assert "no list for 100 of the queries" in study.notes[-1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("query_id,concept_id,score\n{q},1,0.5\n{q},2,nan", 'row 3: score "nan" is not a finite'),
        ("query_id,concept_id,score\n{q},1,\n", "row 2: score is not a finite"),
        ("query_id,concept_id,score\n{q},1,1\n{q},1,2", "row 3: .* has a second score"),
        ("query_id,concept_id,score\n{q},01,1", "row 2: .* not in the catalogue"),
        ("query_id,concept_id,score\nperiod-0000-1,1,1", "same data, `split`, `cutoff`, `by`"),
        ("user_id,concept_id,score\nnobody,1,1", "row 2: .* not in the data"),
        ("query_id,concept_id,score\n", "no row that answers"),
        ("query_id,concept_id\n{q},1", "no column score"),
    ],
)
def test_a_faulty_file_is_refused_with_its_row(planted, tmp_path, no_training, rows, message):
    query = ackrec.split(planted, "last").queries["query_id"][0]
    (tmp_path / "mine.csv").write_text(rows.format(q=query))
    with pytest.raises(ackrec.InputError, match=f"mine.csv.*{message}"):
        ackrec.evaluate(planted, "ease", "last", scores={"mine": tmp_path / "mine.csv"})


class ByLearner(Counting):
    """Popularity, looked up by the learners of the training rows."""

    def fit(self, tables):
        self.rows = dict.fromkeys(meetings(tables)["user_id"], popularity(tables))

    def score(self, user_id, history):
        return self.rows[user_id]


def test_learners_whom_an_object_cannot_look_up_get_the_starter_list(platform):
    study = ackrec.evaluate(platform, ByLearner())
    split = ackrec.split(platform)
    new = ~split.queries["user_id"].isin(meetings(split.train)["user_id"])
    assert f"so {new.sum()} of the {len(new)} queries get the starter list" in study.notes[0]
    assert new.any()
    assert study.ranks["listed"].all()


def test_a_key_error_for_a_trained_learner_is_the_objects_own_fault(platform):
    class Forgetful(ByLearner):
        def fit(self, tables):
            self.rows = {}

    with pytest.raises(KeyError):
        ackrec.evaluate(platform, Forgetful())


def test_an_object_that_remembers_is_never_shown_another_learners_future(platform):
    mine, queries = Counting(), ackrec.split(platform).queries.sort_values("before", kind="stable")
    ackrec.evaluate(platform, mine)
    assert [user for user, _ in mine.asked] == queries["user_id"].tolist()
    latest_shown = np.maximum.accumulate([history["timestamp"].max() for _, history in mine.asked])
    assert (latest_shown < queries["before"]).all()


def random_scores(split, seed):
    rows = split.queries[["query_id"]].merge(split.train["concepts"]["concept_id"], how="cross")
    return rows.assign(score=np.random.default_rng(seed).random(len(rows)), seed=seed)


def test_a_file_of_several_seeds_lets_a_test_cover_training(platform, tmp_path):
    split = ackrec.split(platform, max_queries=60)
    runs = {str(seed): random_scores(split, seed) for seed in (3, 7)}
    scores = runs | {"both": pd.concat(runs.values()).sample(frac=1, random_state=0)}
    study = ackrec.evaluate(platform, "markov", scores=scores, max_queries=60)
    mean = (figures(study, "3")["value"].to_numpy() + figures(study, "7")["value"].to_numpy()) / 2
    np.testing.assert_allclose(figures(study, "both")["value"], mean)
    tests = study.tests.query("candidates == 'full' and metric == 'NDCG@10'").set_index("model")
    assert tests["different"].to_dict() == {"3": False, "7": False, "both": True}
    ackrec.write_evaluation(study, tmp_path / "out")
    assert set(pd.read_csv(tmp_path / "out/seeds.csv").query("model == 'both'")["seed"]) == {3, 7}

    cut_short = pd.concat([runs["3"], runs["7"].head(100)])
    with pytest.raises(ackrec.InputError, match="2 seeds, with from 100 to"):
        ackrec.evaluate(platform, [], scores={"mine": cut_short}, max_queries=60)


def test_a_score_of_minus_infinity_counts_as_none(platform, tmp_path):
    rows = random_scores(ackrec.split(platform, max_queries=30), 0)
    is_kept = rows["score"] > 0.5
    rows.assign(score=rows["score"].where(is_kept, -np.inf)).to_csv(tmp_path / "masked.csv")
    scores = {"masked": tmp_path / "masked.csv", "dropped": rows[is_kept]}
    study = ackrec.evaluate(platform, [], scores=scores, max_queries=30)
    np.testing.assert_array_equal(figures(study, "masked"), figures(study, "dropped"))


def test_scores_of_a_split_that_kept_undated_tables_are_refused_for_one_that_does_not(planted):
    data = planted | {"enrollments": planted["enrollments"].drop(columns="timestamp")}
    scores = {"mine": random_scores(ackrec.split(data, trust_undated=True), 0)}
    with pytest.raises(ackrec.InputError, match=r"not a query of this split.*trust_undated"):
        ackrec.evaluate(data, [], scores=scores)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: ackrec.evaluate(data, [], scores={"a": np.ones(3)}), "ndarray is not a file"),
        (lambda data: ackrec.evaluate(data, scores=data["views"]), "Name the scores"),
        (lambda data: ackrec.evaluate(data, seeds=[0, 1]), "`seeds` is .* whole number"),
        (lambda data: ackrec.evaluate(data, max_queries=None), "whole number.* 0 for all"),
        (lambda data: ackrec.evaluate(ackrec.split(data)), "SplitTables is not data"),
        (lambda data: ackrec.tune(data, "ease", trials=2.5), "`trials` is 2.5"),
        (lambda data: ackrec.write_evaluation(data["views"], "out"), "not a result of `evaluate`"),
        (lambda data: ackrec.write_ablation(data["views"], "out"), "not a result of `ablate`"),
        (lambda data: ackrec.write_tracing(data["views"], "out"), "of `evaluate_tracers`"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_refused(planted, no_training, call, message):
    with pytest.raises(ackrec.InputError, match=message):
        call(planted)


def test_an_objects_tuned_section_does_not_stop_the_commands(planted_folder, cli, tmp_path):
    class Tunable(Counting):
        search_space = {"size": [1]}  # noqa: RUF012

        def fit(self, tables, size=1):
            super().fit(tables)

    tuned = tmp_path / "tuned.toml"
    ackrec.tune(planted_folder, Tunable()).write(tuned)
    options = "--model", "ease", "--config", tuned, "--out", tmp_path / "model.ackrec"
    cli("train", planted_folder, *options)
    assert (tmp_path / "model.ackrec").exists()
    with collected_notes() as notes:
        ackrec.train(planted_folder, "ease", settings=tuned)
    assert any('tuned settings of "Tunable" are not used' in note for note in notes)


def test_a_papers_table_warns_of_different_splits(platform, tmp_path):
    last, replay = (ackrec.evaluate(platform, "popularity", split) for split in ("last", "replay"))
    ackrec.write_evaluation(replay, tmp_path / "out")
    with collected_notes() as notes:
        ackrec.paper_table({"A": replay, "B": tmp_path / "out"})
        ackrec.paper_table({"A": last, "B": tmp_path / "out"})
    assert notes == ["The splits differ: last for A, replay for B. Say so in the caption."]
