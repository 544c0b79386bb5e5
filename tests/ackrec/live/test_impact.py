import pandas as pd
import pytest

import ackrec
from ackrec.cli.main import run
from ackrec.live.records import Event, Exposure, ListItem, StoredLearner, now
from ackrec.live.store import Store
from ackrec.reports.impact import finding
from data_pipeline.importers.xapi_statements import QUESTION
from data_pipeline.tables.learner_ids import address_hash
from experiments.impact_simulation import HOUR, MEAN_ACTIVITY, START, simulate

LATER, SITE, COURSE = START + HOUR, "https://lms.example.org", "course-v1:Org+CS+2024"
BLOCK = "block-v1:Org+CS+2024+type@video+block@intro"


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


def shown_means(path, events, data=None, start=START, user_id="a"):
    """The outcomes of one learner who was shown the lists, beside one who is `held` out."""
    with Store.open(path / "store.db") as store:
        assign(store, user_id, False, start)
        assign(store, "held", True, start)
        store.add_events([events])
    return ackrec.impact(path / "store.db", data).metrics.set_index("outcome")["shown"].to_dict()


def views(user_id, video_ids, time=LATER):
    rows = {"user_id": user_id, "video_id": video_ids, "timestamp": pd.Timestamp(time, unit="us")}
    return {"views": pd.DataFrame(rows)}


@pytest.mark.parametrize(
    ("results", "passed"),
    [
        ([("pass", "c", LATER)], 1),
        ([("pass", "c", LATER), ("fail", "c", LATER + 1)], 0),
        ([("pass", "c", LATER), ("fail", "other", LATER + 1)], 1),
        ([("pass", "c", START - HOUR)], None),
    ],
)
def test_the_latest_stored_result_says_who_passed(tmp_path, results, passed):
    events = [Event(kind, "a", *rest) for kind, *rest in [*results, ("view", "v1", LATER)]]
    means = shown_means(tmp_path, events)
    assert (means.get("passed"), means["activity"]) == (passed, 1)


@pytest.mark.parametrize(
    ("stored", "in_data"),
    [
        (Event("view", "a", BLOCK, LATER), ["intro"]),
        (Event("view", "a", BLOCK, LATER), ["Org+CS/intro", BLOCK]),
        (Event("view", "a", f"{SITE}/mod/page/view.php?id=7", LATER), ["7"]),
        (Event("view", "a", "intro", LATER, course_id=COURSE, site=SITE), ["Org+CS/intro"]),
        (Event("view", "a", f"{SITE}/video/1", LATER), [f"{SITE}/video/1"]),
    ],
)
def test_an_item_counts_once_under_any_of_its_ids(tmp_path, stored, in_data):
    syllabus = pd.DataFrame({"course_id": "c", "video_id": [in_data[0], f"{SITE}/other/1"]})
    means = shown_means(tmp_path, [stored], views("a", in_data) | {"course_videos": syllabus})
    assert (means["activity"], means["completion"]) == (1, 0.5)


@pytest.mark.parametrize(
    ("in_store", "in_data"), [("lti-a", "a"), (address_hash("u1@example.org"), "U1@example.org")]
)
def test_the_data_may_know_a_learner_by_another_id(tmp_path, in_store, in_data):
    aliases = pd.DataFrame({"alias": ["lti-a"], "user_id": ["a"]})
    data = views(in_data, ["v1", "v2"]) | {"user_aliases": aliases}
    assert shown_means(tmp_path, [], data, user_id=in_store)["activity"] == 2


def test_a_log_in_whole_minutes_keeps_the_minute_of_the_first_list(tmp_path):
    minute = pd.Timestamp("2024-03-01 10:00").value // 1_000
    data = views("a", ["v1"], minute)
    assert shown_means(tmp_path, [], data, start=minute + 20_000_000)["activity"] == 1


@pytest.mark.parametrize(("whole", "score"), [([], 0.5), ([0.25], 0.25)])
def test_a_problem_of_several_questions_is_one_answer(tmp_path, whole, score):
    answer = Event("answer", "a", "p", LATER, 0, site=SITE)
    events = [answer._replace(correct=right, sequence=QUESTION) for right in (0, 1)]
    events.append(answer._replace(user_id="held"))
    means = shown_means(tmp_path, events + [answer._replace(credit=mark) for mark in whole])
    assert (means["quiz_right"], means["quiz_score"]) == (0, score)


def test_without_syllabi_a_video_counts_whether_or_not_it_was_listed(tmp_path):
    events = [Event("view", "a", "v1", LATER), Event("view", "held", "never-listed", LATER)]
    shown_means(tmp_path, events)
    completion = ackrec.impact(tmp_path / "store.db").metrics.set_index("outcome").loc["completion"]
    assert completion["shown"] == completion["held_out"] == 0.5


def test_events_count_by_their_arrival_if_all_are_dated_too_early(tmp_path):
    with Store.open(tmp_path / "store.db") as store:
        store.add_events([[Event("view", "a", "history", START)]])
    events = [Event("view", "a", f"v{day}", START + day * 24 * HOUR) for day in (1, 2)]
    means = shown_means(tmp_path, events, start=now())
    assert [means[name] for name in ("activity", "active_days", "return")] == [2, 2, 1]
    assert "clock is taken to be wrong" in ackrec.impact(tmp_path / "store.db").notes[0]


def test_no_activity_is_no_verdict(tmp_path):
    with Store.open(tmp_path / "store.db") as store:
        for number in range(20):
            assign(store, f"u{number}", number < 10)
    assert finding(ackrec.impact(tmp_path / "store.db")).startswith("There is no verdict yet")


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
