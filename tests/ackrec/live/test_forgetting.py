import gzip
import io
import json
import zipfile

import pandas as pd
import pytest

import ackrec
from ackrec.cli.main import run
from ackrec.live.records import Event, Exposure, ListItem, StoredLearner
from ackrec.live.store import Store
from ackrec.recommending.models import MODELS
from data_pipeline.tables.writing import write_tables

GONE, ALIAS, STORE_ONLY = "learner-gone", "lti-gone", "xapi-gone"
TIME = 1_700_000_000_000_000


@pytest.fixture(scope="module")
def tables():
    sample = ackrec.sample(learners=30, concepts=20)
    renamed = {name: rows.replace({"user_id": {"u07": GONE}}) for name, rows in sample.items()}
    return renamed | {"user_aliases": pd.DataFrame({"alias": [ALIAS], "user_id": [GONE]})}


def contents(data):
    """A file's bytes, with whatever is packed in them unpacked."""
    if data.startswith(b"PAR1"):
        return data + pd.read_parquet(io.BytesIO(data)).to_csv().encode()
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        return b"".join(contents(archive.read(name)) for name in archive.namelist())
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def holding(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.name for path in files if b"-gone" in contents(path.read_bytes())}


def fill(store):
    for user_id in (GONE, STORE_ONLY, "u01"):
        store.add_events([[Event("view", user_id, f"v{n}", TIME + n) for n in range(300)]])
        item = ListItem("c", "continue", 1, "v1", None)
        learner = StoredLearner(user_id, [user_id], held_out=False, new_share=0.5)
        store.record_shown([Exposure(learner, [item], TIME)])
        store.record_click(user_id, item, False)
        store.set_goal(user_id, "c", "k")
        store.dismiss(user_id, "video", "v2")
    store.add_aliases({STORE_ONLY: ALIAS})


def test_no_file_holds_any_of_their_ids_and_nothing_brings_them_back(tables, tmp_path, capsys):
    data, database = tmp_path / "data", tmp_path / "ackrec.db"
    for name, rows in tables.items():
        if name in ("views", "answers", "video_concepts", "user_aliases"):
            ackrec.import_data("table", rows, data, table=name, append=True)
    tables["learners"].to_csv(data / "learners.csv", index=False)
    models = tmp_path / "model.ackrec", tmp_path / "tracer.ackrec"
    ackrec.train(data, "markov", out=models[0])
    ackrec.train_tracer(data, "bkt", out=models[1])
    with Store.open(database) as running:
        fill(running)
        ackrec.import_data("store", database, data, append=True)
        before = ackrec.load(data).tables["views"].astype("str")
        assert len(holding(tmp_path)) > 6
        places = ["--data", data, "--store", database, "--model", models[0], "--model", models[1]]
        assert run(["forget", STORE_ONLY, *map(str, places)]) == 0
        assert capsys.readouterr().out.count("True") == 4
        assert not holding(tmp_path)
        fill(running)
        assert len(running.learner("u01").events) == 300
    ackrec.import_data("store", database, data, append=True)
    ackrec.import_data("table", tables["views"], data, table="views", append=True)
    assert not holding(tmp_path)
    after = ackrec.load(data).tables["views"].astype("str")
    kept = before[before["user_id"] != GONE]
    assert sorted(after.to_numpy().tolist()) == sorted(kept.to_numpy().tolist())
    assert "u01" in set(ackrec.Tracer.load(models[1]).mastery()["user_id"])


def test_a_store_of_either_kind_keeps_only_the_others(store_location):
    with Store.open(store_location) as store:
        fill(store)
        found = ackrec.forget([ALIAS, "nobody"], store=store_location)["found"]
        assert found.tolist() == [True, False]
        assert [len(store.learner(one).events) for one in (STORE_ONLY, "u01")] == [0, 300]


@pytest.mark.parametrize("model", ["ease", "bpr", "ackrec-paper", "ackrec"])
def test_the_others_keep_their_lists(tables, tmp_path, model):
    settings = {"epochs": 1} if MODELS[model].stops_early else {}
    trained = ackrec.train(tables, model, settings, out=tmp_path / "model.ackrec")
    before = trained.recommend(top=3).query("user_id != @GONE").reset_index(drop=True)
    ackrec.forget(ALIAS, models=tmp_path / "model.ackrec")
    loaded = ackrec.Recommender.load(tmp_path / "model.ackrec")
    columns = ["user_id", "concept_id", "score"]
    pd.testing.assert_frame_equal(loaded.recommend(top=3)[columns], before[columns])
    assert not holding(tmp_path)
    if model == "ackrec-paper":
        assert (loaded.export("attention")["kind"] == "learner").any()


def test_a_folder_made_by_hand_loses_those_rows_and_nothing_else(tables, tmp_path):
    write_tables({"enrollments": tables["enrollments"]}, tmp_path)
    views = tables["views"].assign(device="phone")
    views.to_csv(tmp_path / "views.csv.gz", sep=";", index=False)
    (tmp_path / "answers").mkdir()
    for number in range(2):
        tables["answers"][number::2].to_parquet(tmp_path / f"answers/{number}.parquet")
    ackrec.forget(GONE, tmp_path)
    assert not holding(tmp_path)
    rest = pd.read_csv(tmp_path / "views.csv.gz", sep=";")
    assert (len(rest), list(rest)) == ((views["user_id"] != GONE).sum(), list(views))
    assert (
        len(pd.read_parquet(tmp_path / "answers")) == (tables["answers"]["user_id"] != GONE).sum()
    )
    tables["clicks"].to_excel(tmp_path / "clicks.xlsx", index=False)
    assert GONE not in ackrec.load(tmp_path).ids["learner"]
    with pytest.raises(ackrec.InputError, match=r"clicks.xlsx has .* cannot be rewritten"):
        ackrec.forget(GONE, tmp_path)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_utf_16_table_loses_those_rows_and_stays_utf_16(tmp_path, encoding):
    # U+0D0A has the bytes of a line's end.
    lines = ["\ufeffuser_id\tvideo_id\r\n", "u01\t\u0d0a\r\n", f"{GONE}\tv1\r\n", "u02\tv1\r\n"]
    (tmp_path / "views.csv").write_bytes("".join(lines).encode(encoding))
    ackrec.forget(GONE, tmp_path)
    del lines[2]
    assert (tmp_path / "views.csv").read_bytes() == "".join(lines).encode(encoding)


def test_a_parquet_column_of_categories_loses_the_category(tables, tmp_path):
    path = tmp_path / "views.parquet"
    tables["views"].astype({"user_id": "category"}).to_parquet(path)
    ackrec.forget(GONE, tmp_path)
    assert set(pd.read_parquet(path)["user_id"].cat.categories) == (
        set(tables["views"]["user_id"]) - {GONE}
    )


def test_an_xapi_account_is_erased_from_the_journal(tmp_path):
    statements = [
        {
            "actor": {"account": {"homePage": "https://lms.example.org", "name": name}},
            "verb": {"id": "https://w3id.org/xapi/video/verbs/played"},
            "object": {"id": "https://lms.example.org/video/1"},
            "timestamp": "2024-03-01T10:00:00Z",
        }
        for name in (GONE, "u01")
    ]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, statements)))
    ackrec.import_data("xapi", tmp_path / "log.jsonl", tmp_path / "data")
    ackrec.forget(GONE, tmp_path / "data")
    assert not holding(tmp_path / "data")
    ackrec.import_data("xapi", tmp_path / "log.jsonl", tmp_path / "data")
    assert holding(tmp_path) == {"log.jsonl"}


def test_nothing_is_erased_if_a_place_cannot_be_opened(tables, tmp_path):
    ackrec.train(tables, "popularity", out=tmp_path / "model.ackrec")
    for places in ({"store": tmp_path / "absent.db"}, {"data": tmp_path / "absent"}):
        with pytest.raises(ackrec.InputError, match="absent"):
            ackrec.forget(GONE, models=tmp_path / "model.ackrec", **places)
    with pytest.raises(ackrec.InputError, match="no other learner"):
        ackrec.forget(tables["views"]["user_id"], models=tmp_path / "model.ackrec")
    assert holding(tmp_path) == {"model.ackrec"}
