import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import ackrec
from ackrec.planning import planner

COLUMNS = ["user_id", "step", "concept_id", "name", "action", "reason", "video_id", "title", "url"]
CHAIN = ["sets", "maps", "limits", "slopes", "areas"]


def table(columns, *rows):
    return pd.DataFrame(rows, columns=columns.split())


def tables(*prerequisites):
    """Most watch the chain in order; `ann` has seen only its start, and `bo` its middle."""
    viewed = {f"u{number}": CHAIN for number in range(8)} | {"ann": CHAIN[:2], "bo": CHAIN[2:3]}
    return {
        "views": table("user_id video_id", *((u, f"v-{c}") for u in viewed for c in viewed[u])),
        "video_concepts": table("video_id concept_id", *((f"v-{c}", c) for c in CHAIN)),
        "concepts": table("concept_id name", *((c, f"About {c}") for c in CHAIN)),
        "prerequisites": table("prerequisite_id concept_id", *pairwise(CHAIN), *prerequisites),
    }


def answers(user, **correct):
    rows = ((user, concept, right) for concept, right in correct.items() for _ in range(10))
    return table("user_id question_id correct", *rows)


def tracer_of(concepts):
    """Each question has the id of its concept; some learners get all right and some all wrong."""
    rows = pd.concat(answers(f"k{n}", **dict.fromkeys(CHAIN, n % 2)) for n in range(12))
    links = table("question_id concept_id", *zip(CHAIN, concepts, strict=False))
    data = {"answers": rows} | ({"question_concepts": links} if concepts else {})
    return ackrec.train_tracer(data, "bkt")


@pytest.fixture(scope="module")
def model():
    return ackrec.train(tables(), "markov")


@pytest.fixture(scope="module")
def tracer():
    return tracer_of(CHAIN)


def steps(plan):
    return list(zip(plan["action"], plan["concept_id"], strict=True))


def test_with_nothing_missing_a_plan_is_the_list(model):
    plan, listed = ackrec.plan(model, "ann"), model.recommend("ann")
    assert list(plan) == COLUMNS
    assert plan["step"].tolist() == [1, 2, 3]
    shared = ["concept_id", "name", "reason", "video_id"]
    pd.testing.assert_frame_equal(plan[shared], listed[shared])


def test_a_weak_prerequisite_is_reviewed_first_and_a_mastered_concept_left_out(model, tracer):
    history = {"answers": answers("ann", maps=0, slopes=1)}
    plan = ackrec.plan(model, tracer=tracer, history=history)
    assert steps(plan) == [("review", "maps"), ("learn", "limits"), ("learn", "areas")]
    mastery = tracer.mastery(history=history).set_index("concept_id")["mastery"]
    assert plan["reason"][0] == (
        "Prerequisite of About limits. You got 0 of 10 answers on it right. "
        f"Your mastery is about {int(100 * mastery['maps'])}%, "
        "with recent answers counting most"
    )
    assert plan["video_id"].tolist() == ["v-maps", "v-limits", "v-areas"]


@pytest.mark.parametrize(("correct", "stays"), [([0], True), ([0, 1], True), ([0, 1, 1], False)])
@pytest.mark.parametrize("goal", [None, "slopes"])
def test_only_mostly_right_answers_leave_a_concept_out(model, tracer, correct, stays, goal):
    rows = table("user_id question_id correct", *(("ann", "slopes", right) for right in correct))
    # At this level any mastery is high enough, as an able learner's is at the default.
    plan = ackrec.plan(model, None, tracer, goal, {"answers": rows}, weak=0, mastered=0)
    assert ("slopes" in plan["concept_id"].tolist()) == stays


def test_a_learner_who_met_everything_still_reviews(model, tracer):
    plan = ackrec.plan(model, tracer=tracer, history={"answers": answers("u0", slopes=0)})
    assert steps(plan) == [("review", "slopes")]


def test_a_route_stops_at_what_is_met_and_ends_at_the_goal(model, caplog):
    plan = ackrec.plan(model, ["bo", "new", "u0"], goal="ABOUT AREAS")
    routes = plan.groupby("user_id")["concept_id"].agg(list).to_dict()
    assert routes == {"bo": CHAIN[3:], "new": CHAIN}
    assert plan["reason"][2] == "Prerequisite of About maps, on the way to About areas"
    assert "no route for 1 learner (u0)" in caplog.text
    assert "1 learner (new), whose plan is that of a newcomer" in caplog.text


def test_a_route_longer_than_any_list_or_call_stack_is_whole():
    ids = [f"c{number:04}" for number in range(3_000)]
    data = {
        "clicks": table("user_id concept_id", ("u", ids[0]), ("u", "other")),
        "prerequisites": table("prerequisite_id concept_id", *pairwise(ids)),
    }
    plan = ackrec.plan(ackrec.train(data, "popularity"), "u", goal=ids[-1])
    assert plan["concept_id"].tolist() == ids[1:]
    assert plan["video_id"].isna().all()


def test_a_cycle_is_planned_and_reported(caplog):
    model = ackrec.train(tables(("slopes", "maps")), "markov")
    plan = ackrec.plan(model, "new", goal="areas")
    assert plan["concept_id"].tolist() == CHAIN
    assert "cycle of prerequisites with About slopes" in plan["reason"][1]
    assert "1 cycle" in caplog.text
    assert "About limits, About maps, About slopes" in caplog.text


def test_a_prerequisite_comes_with_the_video_that_introduces_it():
    data = tables()
    recap = table("video_id concept_id", ("a-recap", "sets"), ("a-recap", "maps"))
    data["video_concepts"] = pd.concat([recap, data["video_concepts"]])
    plan = ackrec.plan(ackrec.train(data, "markov"), "new", goal="sets")
    assert plan["video_id"].tolist() == ["v-sets"]


@pytest.mark.parametrize("concepts", [[f"other-{c}" for c in CHAIN], []], ids=["apart", "own"])
def test_it_says_when_videos_and_questions_share_no_concept(model, concepts, caplog):
    history = {"answers": answers("ann", maps=0, slopes=1)}
    plan = ackrec.plan(model, tracer=tracer_of(concepts), history=history)
    assert "share no concept" in caplog.text
    pd.testing.assert_frame_equal(plan, ackrec.plan(model, "ann"))


def test_a_video_that_stands_for_a_concept_is_not_the_concept_of_that_id(tracer, tmp_path, caplog):
    views = tables()["views"].replace("^v-", "", regex=True)
    ackrec.train({"views": views}, "markov").save(tmp_path / "model")
    model = ackrec.Recommender.load(tmp_path / "model")
    plan = ackrec.plan(model, tracer=tracer, history={"answers": answers("ann", maps=0)})
    assert "share no concept" in caplog.text
    assert set(plan["action"]) == {"learn"}


def test_everyone_has_the_plan_that_they_have_alone(monkeypatch):
    data = ackrec.load(ackrec.sample(learners=25, concepts=30))
    model, tracer = ackrec.train(data, "markov"), ackrec.train_tracer(data, "bkt")
    monkeypatch.setattr(planner, "block_size", lambda network: 1)
    together = ackrec.plan(model, tracer=tracer)
    alone = [ackrec.plan(model, user, tracer) for user in data.ids["learner"]]
    pd.testing.assert_frame_equal(together, pd.concat(alone, ignore_index=True))
    reviews = together[together["action"] == "review"].merge(tracer.mastery())
    assert len(reviews) > 0
    assert np.all((reviews["mastery"] < 0.6) & (reviews["answers"] > 0))


def test_nobody_has_an_empty_plan(model, tracer):
    assert list(ackrec.plan(model, [], tracer)) == COLUMNS


def test_two_concepts_of_one_name_are_not_guessed_between():
    data = tables() | {"concepts": table("concept_id name", ("sets", "Same"), ("maps", "Same"))}
    with pytest.raises(ackrec.InputError, match="maps, sets"):
        ackrec.plan(ackrec.train(data, "markov"), goal="same")


def test_the_command(model, tracer, cli, tmp_path):
    model.save(saved := tmp_path / "model")
    tracer.save(tmp_path / "tracer")
    answers("ann", maps=0).to_csv(history := tmp_path / "answers.csv", index=False)
    done = cli("plan", saved, "--tracer", tmp_path / "tracer", "--history", tmp_path)
    expected = ackrec.plan(model, tracer=tracer, history=tmp_path)
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(done.out), dtype={"url": "str"}), expected
    )
    for arguments, cause in (
        (["--goal", "about slops"], 'nearest concepts are "About slopes" (slopes)'),
        (["--goal", "zzz"], "No concept has an id or a name like it"),
        (["--top", "0"], "--top"),
        (["--weak", "0.9"], "weak no higher than mastered"),
        (["--tracer", saved], "Give a tracer"),
        (["--history", tmp_path, "--out", history], "answers.csv"),
    ):
        refused = cli("plan", saved, *arguments)
        assert (refused.status, refused.out) == (2, "")
        assert cause in refused.err


def test_a_name_that_holds_the_goal_is_suggested_first():
    names = table("concept_id name", ("sets", "Integrals"), ("maps", "Neural networks"))
    with pytest.raises(ackrec.InputError, match='are "Neural networks"'):
        ackrec.plan(ackrec.train(tables() | {"concepts": names}, "markov"), goal="neural")


def test_files_and_loaded_models_are_taken_or_refused_in_words(model, tracer, tmp_path):
    model.save(tmp_path / "model")
    tracer.save(tmp_path / "tracer")

    from_files = ackrec.plan(tmp_path / "model", tracer=str(tmp_path / "tracer"))

    pd.testing.assert_frame_equal(from_files, ackrec.plan(model, tracer=tracer))
    with pytest.raises(ackrec.InputError, match="give their paths"):
        ackrec.create_app(model)
    with pytest.raises(ackrec.InputError, match="loaded tracer"):
        ackrec.cluster(tmp_path, tracer=tmp_path / "tracer")
