import pandas as pd
import pytest

import ackrec
from ackrec.cli.main import run
from ackrec.live.records import Event, Exposure, ListItem, StoredLearner
from ackrec.live.store import Store
from experiments.impact_simulation import HOUR, MEAN_ACTIVITY, START, simulate


def assign(store, user_id, held_out, time=START):
    learner = StoredLearner(user_id, [user_id], held_out=held_out, new_share=0.5)
    store.record_shown([Exposure(learner, [ListItem("c", "continue", 1, "v1", None)], time)])


def test_learners_count_as_assigned_and_each_thing_once(store_location):
    with Store.open(store_location) as store:
        for user_id in "abcd":
            assign(store, user_id, user_id in "cd")
        assign(store, "a-lti", True, START + HOUR)
        store.add_aliases({"a-lti": "a"})
        store.record_click("a", ListItem("c", "continue", 1, "v1", None), False)
        events = [
            Event("view", "a", "v0", START - HOUR),
            Event("view", "a", "v1", START + HOUR),
            Event("view", "a-lti", "v2", START + 30 * HOUR),
            Event("view", "a", "v3", START + HOUR, event_id="withdrawn"),
            Event("void", "a", "withdrawn", START + HOUR),
            Event("answer", "c", "q", START + HOUR, 0, 0.5),
            Event("answer", "c", "q", START + HOUR + 1, 1),
            Event("view", "never-assigned", "v1", START + HOUR),
        ]
        store.add_events([events])
    time = pd.Timestamp(START + HOUR, unit="us")
    data = {
        "views": pd.DataFrame(
            {"user_id": "a", "video_id": ["v1", "v4"], "timestamp": [time, time.ceil("h")]}
        ),
        "course_videos": pd.DataFrame({"course_id": "c", "video_id": [f"v{n}" for n in range(6)]}),
        "outcomes": pd.DataFrame(
            {
                "user_id": ["a", "c"],
                "course_id": "c",
                "passed": 1,
                "timestamp": [time, "2020-01-01"],
            }
        ),
    }
    result = ackrec.impact(store_location, data)
    means = result.metrics.set_index("outcome")[["shown", "held_out"]].drop("quiz_score")
    assert means.T.to_dict("list") == {
        "activity": [1.5, 0.5],
        "active_days": [1.5, 0.5],
        "return": [0.5, 0],
        "completion": [0.25, 0],
        "quiz_right": [0, 0.5],
        "passed": [0.5, 0],
    }
    assert result.verdict == "too few"
    assert result.groups[["learners", "clicks"]].to_numpy().tolist() == [[2, 1], [2, 0]]
    assert "1 event that arrived after" in result.notes[0] and "1 learner" in result.notes[1]


@pytest.mark.parametrize(
    ("effect", "verdict"), [(1.6, "better"), (0.5, "worse"), (1.0, "no clear difference")]
)
def test_a_planted_effect_lies_in_its_interval(tmp_path, effect, verdict):
    simulate(tmp_path / "store.db", 800, 0.5, effect, seed=0)
    result = ackrec.impact(tmp_path / "store.db")
    main = result.metrics.iloc[0]
    assert main["low"] < (effect - 1) * MEAN_ACTIVITY < main["high"]
    assert result.verdict == verdict


def test_groups_of_the_wrong_size_get_no_verdict(tmp_path, capsys):
    with Store.open(tmp_path / "store.db") as store:
        for number in range(80):
            assign(store, f"u{number}", number < 15)
    assert run(["impact", str(tmp_path / "store.db"), "--out", str(tmp_path / "term")]) == 0
    assert "no verdict" in capsys.readouterr().out
    assert "do not fit" in (tmp_path / "term/report.html").read_text()
    columns = pd.read_csv(tmp_path / "term/metrics.csv").columns
    assert list(columns) == ["outcome", "shown", "held_out", "difference", "low", "high"]


def test_a_store_with_no_holdout_or_none_at_all_is_refused(tmp_path):
    with pytest.raises(ackrec.InputError, match="is not a file"):
        ackrec.impact(tmp_path / "store.db")
    Store.open(tmp_path / "store.db").close()
    with pytest.raises(ackrec.InputError, match="no learner in a holdout"):
        ackrec.impact(tmp_path / "store.db")
