import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import ackrec
from ackrec import storage

IDS = ["007", "7", "7.0", "NA", "9007199254740993", "K_B树_计算机科学技术"]


@pytest.fixture
def path(tmp_path):
    clicks = pd.DataFrame({"user_id": IDS, "concept_id": IDS[::-1]})
    ackrec.train({"clicks": clicks}, "ease").save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        entries = {entry: archive.read(entry) for entry in archive.namelist()}
    entries[name] = change(entries[name])
    with zipfile.ZipFile(path, "w") as archive:
        for entry, content in entries.items():
            archive.writestr(entry, content)


def test_ids_come_back_as_written_from_a_file_of_plain_parts(path):
    lists = ackrec.Recommender.load(path).recommend()

    assert set(lists["user_id"]) == set(lists["concept_id"]) == set(IDS)
    with zipfile.ZipFile(path) as archive:
        kinds = {name.rpartition(".")[2] for name in archive.namelist()}
    assert kinds == {"json", "safetensors", "parquet"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "Upgrade ackrec"),
        ({"kind": "tracer"}, "holds a tracer"),
        ({"details": {"model": "os:system"}}, "Unknown model"),
        ({"tables": ["views"]}, "damaged"),
    ],
)
def test_another_kind_of_file_is_refused(path, change, message):
    rewrite(path, "ackrec.json", lambda text: json.dumps(json.loads(text) | change))
    with pytest.raises(ackrec.InputError, match=message):
        ackrec.Recommender.load(path)


def test_a_cut_or_flipped_file_is_damaged_and_may_be_replaced(path):
    whole, recommender = path.read_bytes(), ackrec.Recommender.load(path)
    inside = whole.index(b"arrays.safetensors") + 250
    flipped = whole[:inside] + bytes([whole[inside] ^ 1]) + whole[inside + 1 :]
    for content in (b"", whole[: len(whole) // 2], flipped):
        path.write_bytes(content)
        with pytest.raises(ackrec.InputError, match="damaged"):
            ackrec.Recommender.load(path)
    recommender.save(path)

    assert path.read_bytes() == whole


def test_a_tracer_never_replaces_a_recommender(path):
    with pytest.raises(ackrec.InputError, match="not a tracer"):
        storage.save(path, "tracer", storage.Stored({}, {}, ackrec.load({})))


def test_a_failed_save_leaves_the_old_model(path):
    before, dataset = path.read_bytes(), ackrec.load({})
    with pytest.raises(TypeError):
        storage.save(path, "recommender", storage.Stored({"a": np.ones(1)}, {}, dataset))

    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
