"""An LMS's export and log, a live statement and a launch meet in one learner and one course."""

import json
import sqlite3
from contextlib import closing

import pandas as pd

import ackrec

SITE = "https://lms.example.org"
TITLES = ["Lists", "Trees", "Heaps", "Graphs"]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def statement(account, verb, resource, course):
    parent = {"id": course, "definition": {"type": "http://adlnet.gov/expapi/activities/course"}}
    return {
        "actor": {"objectType": "Agent", "account": {"homePage": SITE, "name": account}},
        "verb": {"id": verb},
        "object": {"id": resource},
        "context": {"contextActivities": {"parent": [parent]}},
        "timestamp": "2024-03-20T10:00:00Z",
    }


def meet(start_tool, lms, data, sent, sub, course):
    """Learner 7 has seen Lists in the log, and sees Trees in the statement."""
    ackrec.train(data, "markov").save(model := data.parent / "model")
    tool = start_tool(lms, model=model, tracer=None)
    if hasattr(lms, "register"):
        lms.register(str(tool.base_url))
    assert lms.launch(tool, sub, course).titles("continue")[0].startswith("Trees")

    version = {"x-experience-api-version": "1.0.3"}
    tool.post(
        "/xapi/statements", json=[sent], auth=("lms", "for-xapi"), headers=version
    ).raise_for_status()

    page = lms.launch(tool, sub, course)
    assert [title.split()[0] for title in page.titles("continue")] == ["Heaps", "Graphs"]
    assert "Computing" in page.text
    assert tool.get(page.links("continue")[0]).headers["location"].startswith(SITE)
    page.post(goal=page.post(search="Graphs").values("goal")[0])
    with closing(sqlite3.connect(tool.store)) as database:
        goals = database.execute("SELECT user_id, course_id FROM ackrec_goals").fetchall()
    assert goals == [("7", course)]
    assert set(pd.read_csv(data / "course_videos.csv", dtype=str)["course_id"]) == {course}


def test_moodle(tmp_path, start_tool, moodle):
    modules = dict(enumerate(TITLES, 31))
    files, listed = {"questions.xml": "<question_categories/>"}, ""
    for module, title in modules.items():
        folder = f"activities/page_{module}"
        files[f"{folder}/page.xml"] = f"<activity><page><name>{title}</name></page></activity>"
        files[f"{folder}/module.xml"] = "<module><visible>1</visible></module>"
        listed += (
            f"<activity><moduleid>{module}</moduleid><modulename>page</modulename>"
            f"<directory>{folder}</directory></activity>"
        )
    files["sections/1/section.xml"] = (
        '<section id="1"><number>1</number><sequence>31,32,33,34</sequence></section>'
    )
    files["moodle_backup.xml"] = f"""<moodle_backup><information>
        <original_wwwroot>{SITE}</original_wwwroot><original_course_id>4</original_course_id>
        <original_course_fullname>Computing</original_course_fullname>
        <contents><activities>{listed}</activities>
        <sections><section><directory>sections/1</directory></section></sections></contents>
        </information></moodle_backup>"""
    log = ["Time,User,Affected user,Event context,Component,Event name,Description,Origin,IP"]
    log += [
        f'"{module - 17}/03/24, 10:00",-,-,Page: {modules[module]},Page,Course module viewed,'
        f"The user with id '{user}' viewed the 'page' activity with course module id '{module}'."
        ",web,192.0.2.1"
        for user, module in [(8, 34), (8, 33), (8, 32), (8, 31), (7, 31)]
    ]
    write(tmp_path, {"logs.csv": "\n".join(log)})
    backup, data = write(tmp_path / "backup", files), tmp_path / "data"
    options = {"structure": backup, "timezone": "UTC", "dates": "day-first"}
    ackrec.import_data("moodle", tmp_path / "logs.csv", data, **options)
    viewed = "http://id.tincanapi.com/verb/viewed"
    sent = statement("7", viewed, f"{SITE}/mod/page/view.php?id=32", f"{SITE}/course/view.php?id=4")

    meet(start_tool, moodle, data, sent, "7", "4")


def test_open_edx(tmp_path, start_tool, openedx):
    course = "course-v1:Org+CS+2024"
    for_lti, for_xapi = (f"{digit * 8}-f8ae-4ce2-94a8-c2bfe38a70cb" for digit in "12")
    units = "".join(
        f'<sequential url_name="s{at}" display_name="{title}"><vertical url_name="u{at}">'
        f'<video url_name="v{at}" display_name="{title}"/></vertical></sequential>'
        for at, title in enumerate(TITLES)
    )
    outline = f'<course display_name="Computing"><chapter url_name="w">{units}</chapter></course>'
    files = {"course.xml": '<course url_name="2024" org="Org" course="CS"/>'}
    export = write(tmp_path / "export", files | {"course/2024.xml": outline})
    plays = [
        {
            "event_type": "play_video",
            "event_source": "browser",
            "time": f"2024-03-0{at + 1}T10:00:00+00:00",
            "context": {"user_id": user, "course_id": course},
            "event": json.dumps({"id": f"v{at}"}),
        }
        for user, at in [(7, 0), (8, 0), (8, 1), (8, 2), (8, 3)]
    ]
    aliases = f"user_id\talias\n7\t{for_lti}\n7\t{for_xapi}\n"
    write(tmp_path, {"tracking.log": "\n".join(map(json.dumps, plays)), "aliases.tsv": aliases})
    data = tmp_path / "data"
    ackrec.import_data("openedx", tmp_path / "tracking.log", data, structure=export, site=SITE)
    ackrec.import_data("table", tmp_path / "aliases.tsv", data, table="user_aliases", append=True)
    video = f"{SITE}/xblock/block-v1:Org+CS+2024+type@video+block@v1"
    played = "https://w3id.org/xapi/video/verbs/played"
    sent = statement(for_xapi, played, video, f"{SITE}/course/{course}")

    meet(start_tool, openedx, data, sent, for_lti, course)
