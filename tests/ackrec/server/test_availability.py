"""Nothing closed, watched or repeated is offered, in Python, the command or HTTP."""

import json
import shutil

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ackrec
from ackrec.server import bodies, reloading
from ackrec.server.service import Service
from tests.ackrec.recommending.platforms import CONCEPTS, COURSES, LEARNERS, filters, platforms

USERS = [*LEARNERS, "newcomer"]
MODELS = st.sampled_from(["markov", "popularity", "syllabus"])


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def on_offer(platform, user, chosen):
    """The (course, video) pairs and the (course, video, concept) triples that pass the filters."""
    time, own = pd.Timestamp(chosen["as_of"]), platform.own_courses(user)
    courses, concepts = set(chosen.get("courses", [*COURSES, None])), set(CONCEPTS)
    concepts -= set(chosen.get("exclude", ()))
    pairs = {
        (course, video)
        for course, video in platform.open_videos(time)
        if not platform.video_concepts[video] or concepts & set(platform.video_concepts[video])
    }
    if chosen.get("own_courses"):
        courses &= own
    if chosen.get("other_courses"):
        concepts -= {concept for course in own for concept in platform.taught_in(course)}
        pairs = {pair for pair in pairs if not any((at, pair[1]) in platform.places for at in own)}
    triples = platform.open_concepts(time)
    return (
        {pair for pair in pairs if pair[0] in courses},
        {triple for triple in triples if triple[0] in courses and triple[2] in concepts},
    )


@settings(max_examples=40)
@given(platforms(), filters(), MODELS)
def test_a_long_list_is_just_what_is_open_and_new(platform, chosen, name):
    model = ackrec.train(platform.tables, name)
    lists = {by: model.recommend(USERS, top=50, by=by, **chosen) for by in ("concept", "video")}
    for user in USERS:
        pairs, triples = on_offer(platform, user, chosen)
        concepts, videos = (records(rows[rows["user_id"] == user]) for rows in lists.values())
        unmet = {concept for _, _, concept in triples} - platform.met(user)
        assert sorted(row["concept_id"] for row in concepts) == sorted(unmet)
        unwatched = {video for _, video in pairs} - platform.watched(user)
        assert sorted(row["video_id"] for row in videos) == sorted(unwatched)

        used = set()
        for row in concepts:
            assert (row["course_id"], row["video_id"], row["concept_id"]) in triples
            carriers = {video for _, video, one in triples if one == row["concept_id"]} - {None}
            assert row["video_id"] in (carriers - used or carriers or {None})
            used.add(row["video_id"])
        for row in videos:
            assert (row["course_id"], row["video_id"]) in pairs
            tags = platform.video_concepts[row["video_id"]]
            tags = [concept for concept in tags if concept not in chosen.get("exclude", ())]
            new = [concept for concept in tags if concept not in platform.met(user)]
            assert row["concept_id"] == [*new, *tags, None][0]
        for row in concepts + videos:
            assert row["url"] == platform.link(row["course_id"], row["video_id"])
            assert row["title"] == (row["video_id"] and f"About {row['video_id']}")
    for rows in lists.values():
        is_explained = any("list is empty" in note for note in rows.attrs["notes"])
        assert is_explained == (set(rows["user_id"]) != set(USERS))


@settings(max_examples=40)
@given(platforms(), filters(), MODELS, st.none() | st.sampled_from(CONCEPTS))
def test_a_plan_is_open_new_and_repeats_only_for_a_prerequisite(platform, chosen, name, goal):
    model = ackrec.train(platform.tables, name)
    plans, short = (ackrec.plan(model, USERS, goal=goal, top=top, **chosen) for top in (50, 2))
    assert records(short) == records(plans[plans["step"] <= 2])
    for user in USERS:
        triples = on_offer(platform, user, chosen)[1]
        offers = {(video, one, platform.link(course, video)) for course, video, one in triples}
        steps = records(plans[plans["user_id"] == user])
        assert [step["step"] for step in steps] == list(range(1, len(steps) + 1))
        assert {(step["video_id"], step["concept_id"], step["url"]) for step in steps} <= offers
        videos = [step["video_id"] for step in steps if step["video_id"]]
        assert not platform.watched(user) & set(videos)
        assert len({(step["video_id"], step["concept_id"]) for step in steps}) == len(steps)
        if not platform.prerequisites:
            assert len(set(videos)) == len(videos)


@settings(max_examples=5, suppress_health_check=list(HealthCheck))
@given(platforms(), filters(), st.sampled_from(LEARNERS))
def test_the_command_and_http_give_what_python_does(cli, tmp_path, platform, chosen, user):
    model, path, out = ackrec.train(platform.tables, "markov"), tmp_path / "m", tmp_path / "o.jsonl"
    model.save(path)
    client = TestClient(ackrec.create_app(path, hosts=None))
    flags = ["--user", user, "--out", out, "--as-of", chosen["as_of"]]
    flags += [f"--{name.replace('_', '-')}" for name, value in chosen.items() if value is True]
    flags += [f"--course={course}" for course in chosen.get("courses", ())]
    flags += [f"--exclude={concept}" for concept in chosen.get("exclude", ())]
    for command, route, options in (
        ("recommend", "recommendations", {"by": "concept"}),
        ("recommend", "recommendations", {"by": "video", "language": "zh"}),
        ("plan", "plan", {"language": "zh"}),
    ):
        asked = chosen | options
        frame = (
            ackrec.plan(model, user, **asked) if route == "plan" else model.recommend(user, **asked)
        )
        done = cli(command, path, *flags, *(f"--{name}={value}" for name, value in options.items()))
        assert done.status == 0
        assert list(map(json.loads, out.read_text("utf-8").splitlines())) == records(frame)
        for reply in (
            client.get(f"/v1/learners/{user}/{route}", params=asked).json(),
            client.post(f"/v1/{route}", json=asked | {"user_id": user}).json(),
        ):
            assert (reply["items"], reply["notes"]) == (records(frame), frame.attrs["notes"])


@pytest.mark.parametrize("kind", [bodies.ListRequest, bodies.PlanRequest])
def test_requests_made_at_different_moments_share_a_batch(platform, kind):
    courses = pd.DataFrame({"course_id": ["k1"], "closes": "2020-01-01"})
    service = Service(platform.model, None, ackrec.load({"courses": courses}))
    now, later, open_still = (
        service.prepare(kind(user_id="007", as_of=time)).options.key
        for time in (None, None, "2019-01-01")
    )
    assert now == later != open_still


def test_a_course_is_retired_on_a_running_server(platform, tmp_path):
    def courses_listed(files):
        [reply] = files.service.answer([bodies.ListRequest(user_id="new", by="video", top=1_000)])
        return {row["course_id"] for row in reply["items"]}

    def after(change):
        change()
        for _ in range(2):
            files.refresh()
        return courses_listed(files), files.health()["stale"]

    model, table = shutil.copy(platform.model_file, tmp_path / "model"), tmp_path / "courses.csv"
    table.write_text("course_id,closes\nk1,\n")
    files = reloading.ModelFiles(model, None, tmp_path)
    everything = courses_listed(files)
    rest = everything - {"k1"}
    assert rest != everything

    assert after(lambda: table.write_text("course_id,closes\nk1,2020-01-01\n")) == (rest, False)
    assert courses_listed(reloading.ModelFiles(model, None, tmp_path)) == rest
    assert after(lambda: platform.model.save(model)) == (rest, False)
    assert after(lambda: table.write_text("course_id,closes\nk1,soon\n")) == (rest, True)
    assert after(table.unlink) == (rest, True)
    assert after(lambda: table.write_text("course_id,closes\nk1,\n")) == (everything, False)
