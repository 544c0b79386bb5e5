import hashlib
import json

import pytest

from data_pipeline.importers import import_data
from data_pipeline.messages import InputError

ADL = "http://adlnet.gov/expapi/verbs/"
PLAYED = "https://w3id.org/xapi/video/verbs/played"
ANN = hashlib.sha1(b"mailto:ann@example.org").hexdigest()


def statement(verb, item, day=1, **more):
    return {
        "actor": {"name": "Ann Lee", "mbox": "mailto:ann@example.org"},
        "verb": {"id": verb if ":" in verb else ADL + verb},
        "object": item if isinstance(item, dict) else {"id": item},
        "timestamp": f"2024-03-{day:02}T00:00:00Z",
    } | more


def void(target, **more):
    return statement("voided", {"objectType": "StatementRef", "id": target}, **more)


@pytest.mark.parametrize(
    "save",
    [
        lambda found: found,
        json.dumps,
        lambda found: json.dumps(found[0], indent=1),
        lambda found: "\ufeff" + json.dumps({"statements": found, "more": ""}),
    ],
)
def test_each_container(write, out, tables, save):
    import_data("xapi", write("a.json", save([statement(PLAYED, "v")])), out)
    assert tables() == {"views": [f"{ANN}|v|2024-03-01"]}


def test_missing_pages_are_reported_and_a_cut_document_refused(write, out, caplog):
    page = json.dumps({"statements": [statement(PLAYED, "v")], "more": "/statements?page=2"})
    import_data("xapi", write("a.json", page), out)
    assert "every page" in caplog.text
    with pytest.raises(InputError, match="cut short"):
        import_data("xapi", write("a.json", page[:-40]), out)


def test_actors(write, out, tables):
    actors = [
        {"mbox": "mailto:ann@example.org"},
        {"mbox_sha1sum": ANN.upper()},
        {"account": {"homePage": "https://a.example", "name": "ann@example.org"}},
        {"account": {"homePage": "https://a.example", "name": "7"}},
        {"account": {"homePage": "https://b.example", "name": "7"}},
        {"objectType": "Group", "mbox": "mailto:class@example.org"},
        {"mbox": "mailto:staff@example.org"},
    ]
    source = write(
        "a.jsonl", [statement(PLAYED, "v", 1 + at, actor=a) for at, a in enumerate(actors)]
    )
    import_data("xapi", source, out, exclude_users=["staff@example.org"])
    learners = [row.rsplit("|", 2)[0] for row in tables()["views"]]
    assert learners == [ANN] * 3 + ["https://a.example|7", "https://b.example|7"]


def test_results_courses_and_titles(write, out, tables):
    course = {
        "id": "c",
        "definition": {
            "type": "http://adlnet.gov/expapi/activities/course",
            "name": {"de": "Kurs"},
        },
    }
    video = {
        "id": "v",
        "definition": {
            "type": "https://w3id.org/xapi/video/activity-type/video",
            "name": {"fr": "Un", "en-US": "One"},
        },
    }
    results = [
        {"success": False, "score": {"scaled": 1}},
        {"score": {"scaled": -0.9}},
        {"score": {"scaled": 0.9}},
        {"score": {"raw": 12, "min": 10, "max": 20}},
        {},
    ]
    context = {"contextActivities": {"parent": {"id": "unit"}, "grouping": [course]}}
    source = [
        *(statement("answered", "q", 1 + at, result=result) for at, result in enumerate(results)),
        statement(
            "completed", video, context=context, timestamp=None, stored="2024-03-09T00:00:00"
        ),
        statement("completed", course),
        statement("https://w3id.org/xapi/video/verbs/paused", video),
        statement("registered", course),
    ]
    import_data("xapi", write("a.jsonl", source), out)
    found = tables()
    assert [row.split("|")[2] for row in found.pop("answers")] == ["0", "0", "1", "0"]
    assert found == {
        "views": [f"{ANN}|v|2024-03-09"],
        "enrollments": [f"{ANN}|c|2024-03-01"],
        "courses": ["c|Kurs"],
        "videos": ["v|One"],
        "course_videos": ["c|v|0"],
    }


def test_voids_reach_earlier_nights_and_cannot_be_voided(write, out, tables):
    first = [statement(PLAYED, "kept", id="a"), statement(PLAYED, "voided", id="b")]
    second = [void("c"), void("B", id="c"), statement(PLAYED, "kept", 2, id="a")]
    for night in (first, second, first):
        import_data("xapi", write("a.jsonl", night), out, append=True)
    assert tables() == {"views": [f"{ANN}|kept|2024-03-01"]}
