import errno
import json
import shutil
import zipfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import ackrec
from ackrec import storage
from data_pipeline.tables.schema import TABLES, Table

RELEASED = Path(__file__).with_name("released")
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
        ({"format": storage.FORMAT_VERSION + 1}, "Upgrade ackrec"),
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


def test_arrays_are_read_as_safetensors_wrote_them(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_BYTES_PER_READ", 7)
    arrays = {
        f"{kind} {shape}": np.random.default_rng(0).integers(0, 100, shape).astype(kind)
        for kind in ("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")
        for shape in ((), (0, 3), (5,), (3, 2))
    }
    storage.save(tmp_path / "file", "tracer", storage.Stored({}, arrays, ackrec.load({})))
    with storage.opened(tmp_path / "file", "tracer") as stored:
        assert stored.arrays.keys() == arrays.keys()
        for name, array in stored.arrays.items():
            np.testing.assert_array_equal(array, arrays[name], strict=True)
            assert array.flags.writeable


def test_a_tracer_never_replaces_a_recommender(path):
    with pytest.raises(ackrec.InputError, match="not a tracer"):
        storage.save(path, "tracer", storage.Stored({}, {}, ackrec.load({})))


def test_a_failed_save_leaves_the_old_model(path):
    before, dataset = path.read_bytes(), ackrec.load({})
    with pytest.raises(TypeError):
        storage.save(path, "recommender", storage.Stored({"a": np.ones(1)}, {}, dataset))

    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_no_changed_byte_gives_a_traceback_or_other_lists(path):
    whole, lists = path.read_bytes(), ackrec.Recommender.load(path).recommend()
    # The zip's directory comes last, and has no checksum of its own.
    for at in [*range(0, len(whole), 97), *range(len(whole) - 120, len(whole))]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x4D]) + whole[at + 1 :])
        try:
            loaded = ackrec.Recommender.load(path)
        except ackrec.InputError as error:
            assert "damaged" in str(error)
        else:
            assert loaded.recommend().equals(lists)


def test_a_member_that_was_changed_and_zipped_again_is_damage(path):
    rewrite(path, "arrays.safetensors", lambda _: safetensors.numpy.save({"weights": np.ones(1)}))
    with pytest.raises(ackrec.InputError, match="damaged"):
        ackrec.Recommender.load(path)


@pytest.mark.parametrize("error", [KeyError, ValueError, ImportError, MemoryError, OSError])
@pytest.mark.parametrize(
    ("load", "name", "where"),
    [
        (ackrec.Recommender.load, "ease", "ackrec.recommending.models.ease.Ease.score"),
        (ackrec.Tracer.load, "bkt", "ackrec.tracing.models.bkt.BKT.restore"),
    ],
)
def test_an_error_in_a_models_code_is_not_damage(monkeypatch, load, name, where, error):
    monkeypatch.setattr(where, Mock(side_effect=error("planted")))
    with pytest.raises(error) as raised:
        load(RELEASED / f"format-2-{name}.ackrec")

    assert raised.type is error


@pytest.mark.parametrize(
    "error", [MemoryError(), PermissionError(errno.EACCES, "denied"), OSError(errno.EIO, "disk")]
)
def test_the_systems_trouble_in_reading_is_not_damage(path, monkeypatch, error):
    monkeypatch.setattr(zipfile.ZipFile, "read", Mock(side_effect=error))
    with pytest.raises(type(error)):
        ackrec.Recommender.load(path)


@pytest.mark.parametrize(
    ("load", "name", "prefix"),
    [
        (ackrec.Recommender.load, "ease", "weights"),
        (ackrec.Recommender.load, "sasrec", ""),
        (ackrec.Tracer.load, "dkt", "model/"),
        (ackrec.Tracer.load, "dkt", "questions/"),
    ],
)
def test_an_array_missing_from_a_file_without_checksums_is_damage(tmp_path, load, name, prefix):
    def without_one(content):
        arrays = safetensors.numpy.load(content)
        del arrays[min(key for key in arrays if key.startswith(prefix))]
        return safetensors.numpy.save(arrays)

    path = shutil.copy(RELEASED / f"format-2-{name}.ackrec", tmp_path)
    rewrite(path, "arrays.safetensors", without_one)
    with pytest.raises(ackrec.InputError, match="damaged"):
        load(path)


def test_a_table_that_is_no_longer_declared_is_passed_over(tmp_path, monkeypatch):
    views = pd.DataFrame({"user_id": ["a", "a", "b"], "video_id": ["v", "w", "v"]})
    with monkeypatch.context() as patch:
        patch.setitem(TABLES, "likes", Table("likes", {"user_id": "learner", "video_id": "video"}))
        ackrec.train({"views": views, "likes": views}, "popularity", out=tmp_path / "model")
    assert list(ackrec.Recommender.load(tmp_path / "model").recommend("b")["video_id"]) == ["w"]
