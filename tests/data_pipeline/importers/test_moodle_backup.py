import json
import shutil
from html import escape
from pathlib import Path

import pytest

from ackrec import import_data
from data_pipeline.base.messages import InputError
from data_pipeline.tables.dataset import load


def xml(tag, inner="", id=1, **fields):
    cells = "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in fields.items())
    return f'<{tag} id="{id}">{cells}{inner}</{tag}>'


def question(id, text, qtype="multichoice", parent=0):
    answers = xml("answers", xml("answer", answertext="Secret", feedback="Secret"))
    fields = {"parent": parent, "questiontext": text, "generalfeedback": "Secret", "qtype": qtype}
    return xml("question", answers, id, **fields)


@pytest.fixture
def backup(write, tmp_path):
    """Write a backup of course 5. A module is its type, its XML and whether it is visible."""

    def call(modules, sections=None, questions=""):
        sections = sections or [{"sequence": ",".join(map(str, modules))}]
        activities = listed = ""
        for id, (kind, content, *hidden) in sorted(modules.items()):
            folder = f"activities/{kind}_{id}"
            write(f"backup/{folder}/{kind}.xml", xml("activity", content))
            write(f"backup/{folder}/module.xml", xml("module", visible=int(not hidden)))
            activities += xml("activity", moduleid=id, modulename=kind, directory=folder)
        for at, fields in enumerate(sections):
            write(f"backup/sections/{at}/section.xml", xml("section", id=at, number=at, **fields))
            listed = xml("section", directory=f"sections/{at}") + listed
        contents = xml("contents", xml("activities", activities) + xml("sections", listed))
        course = {"original_course_id": 5, "original_course_fullname": "Heat & work"}
        write("backup/moodle_backup.xml", xml("backup", xml("information", contents, **course)))
        write("backup/questions.xml", xml("question_categories", questions))
        write("backup/users.xml", xml("users", xml("user", lastname="Secret")))
        return tmp_path / "backup"

    return call


def page(name, content="Text"):
    return "page", xml("page", name=name, intro="$@NULL@$", content=content)


@pytest.mark.parametrize("packed", [None, "gztar", "zip"])
def test_a_backup_gives_what_teachers_wrote(backup, out, tables, packed):
    chapters = [
        xml("chapter", pagenum=10, title="Two", content="b", hidden=0),
        xml("chapter", pagenum=9, title="One", content="a", hidden=0),
        xml("chapter", pagenum=11, title="Secret", content="Secret", hidden=1),
    ]
    answers = xml("answers", xml("answer", answer_text="Secret", response="Secret"))
    pages = [
        xml("page", answers, 1, prevpageid=2, qtype=3, title="Last", contents="d"),
        xml("page", "", 2, prevpageid=0, qtype=20, title="First", contents="c"),
    ]
    entries = [
        xml("entry", concept="Joule", definition="<p>A unit</p>", teacherentry=1, approved=1),
        xml("entry", concept="Secret", definition="Secret", teacherentry=0, approved=1),
    ]
    posts = xml("discussions", xml("discussion", xml("post", message="Secret"), name="Secret"))
    source = backup(
        {
            9: page("Heat", '<h2>Heat</h2><p>It flows.<img src="@@PLUGINFILE@@/a.png"></p>'),
            8: ("book", xml("book", xml("chapters", "".join(chapters)), name="Book")),
            7: ("lesson", xml("lesson", xml("pages", "".join(pages)), name="Lesson")),
            6: ("glossary", xml("glossary", xml("entries", "".join(entries)), name="Terms")),
            5: ("forum", xml("forum", posts, name="Forum", intro="Discuss")),
            4: (*page("Hidden", "Secret"), "hidden"),
        }
    )
    if packed:
        source = Path(shutil.make_archive(source, packed, source)).rename(f"{source}.mbz")
    import_data("moodle", source, out)
    assert tables() == {
        "courses": ["5|Heat & work"],
        "videos": ["9|Heat", "8|Book", "7|Lesson", "6|Terms", "5|Forum", "4|Hidden"],
        "course_videos": ["5|9|1", "5|8|2", "5|7|3", "5|6|4", "5|5|5", "5|4|6"],
        "transcripts": [
            "9|Heat\nIt flows.",
            "8|One\na\nTwo\nb",
            "7|First\nc\nLast\nd",
            "6|Joule\nA unit",
            "5|Discuss",
        ],
    }


def test_sections_order_the_modules_and_labels_join_them(backup, out, tables):
    reading = "Heat flows. " * 50
    modules = {id: page(f"P{id}") for id in (1, 2, 3, 4, 5)} | {
        6: ("label", xml("label", intro="Before")),
        7: ("label", xml("label", intro="After")),
        8: ("label", xml("label", intro=f"<h3>Reading</h3>{reading}")),
        9: ("subsection", xml("subsection", id=90)),
        10: ("subsection", xml("subsection", id=100), "hidden"),
    }
    sections = [
        {"sequence": "3,6,9,10,1,7", "summary": "<p>Summary</p>"},
        {"sequence": "4", "visible": 0},
        {"sequence": "8"},
        {"sequence": "", "name": "End", "summary": "Goodbye"},
        {"sequence": "2", "component": "mod_subsection", "itemid": 90},
        {"sequence": "5", "component": "mod_subsection", "itemid": 100},
    ]
    import_data("moodle", backup(modules, sections), out)
    assert tables()["videos"] == [
        "3|P3",
        "2|P2",
        "5|P5",
        "1|P1",
        "4|P4",
        "8|Reading",
        "section:3|End",
    ]
    assert load(out).tables["videos"].dropna()["video_id"].tolist() == ["5", "4"]
    assert tables()["transcripts"] == [
        "3|Summary\nText",
        "2|Before\nText",
        "1|Text\nAfter",
        f"8|Reading\n{reading.strip()}",
        "section:3|Goodbye",
    ]


def test_a_backup_gives_links_dates_and_completions(backup, write, out):
    def after(seconds):
        return json.dumps({"op": "&", "c": [{"type": "date", "d": ">=", "t": seconds}]})

    day, march = 86_400, 1_709_251_200
    modules = {
        1: page("Heat"),
        2: ("quiz", xml("quiz", name="Check", timeopen=0, timeclose=march + 9 * day)),
        3: ("forum", xml("forum", name="Avisos", type="news")),
    }
    source = backup(modules, [{"sequence": "1,2,3", "availabilityjson": after(march + day)}])
    write("backup/activities/page_1/module.xml", xml("module", availability=after(march + 2 * day)))
    write("backup/course/course.xml", xml("course", startdate=march, enddate=march + 20 * day))
    done = xml("course_completions", userid=7, course=5, timecompleted=march + 5 * day)
    write("backup/completion.xml", xml("course_completion", done))
    manifest = source / "moodle_backup.xml"
    site = "<original_wwwroot>https://example.org/m</original_wwwroot>"
    manifest.write_text(manifest.read_text().replace("<original_c", f"{site}<original_c", 1))
    enrolled = "The user with id '2' enrolled the user with id '8' in the course with id '5'."
    log = write("a.csv", ["Time,Event context,Description", f'"13/03/24, 09:00",Heat,{enrolled}'])
    import_data("moodle", log, out, structure=source)
    found = load(out).tables
    assert found["courses"][["opens", "closes"]].iloc[0].dt.day.tolist() == [1, 21]
    assert found["course_videos"]["opens"].dt.day.tolist() == [3, 2, 2]
    assert found["course_videos"]["closes"].dt.day.fillna(0).tolist() == [0, 10, 0]
    assert found["course_videos"]["url"][1] == "https://example.org/m/mod/quiz/view.php?id=2"
    assert found["videos"]["offered"].fillna(True).tolist() == [True, True, False]
    assert found["outcomes"]["passed"].tolist() == [True, False]


def quiz(*slots):
    instances = "".join(xml("question_instance", one, slot=at) for at, one in enumerate(slots))
    return {1: ("quiz", xml("quiz", xml("question_instances", instances), timeclose=1709251200))}


def test_questions_before_moodle_4_come_without_their_answers(backup, out, tables):
    asked = [
        question(1, "<p>Is heat <b>energy</b>?</p>"),
        question(2, "Heat is {#1} in {1:SHORTANSWER:=Secret#Secret}", "multianswer"),
        question(3, "0", "random", parent=3),
        question(4, "Unused"),
    ]
    pool = [asked.pop(2), question(5, "Drawn"), question(6, "Secret", parent=5)]
    categories = xml("question_category", xml("questions", "".join(asked)), 1)
    categories += xml("question_category", xml("questions", "".join(pool)), 2)
    slots = (f"<questionid>{id}</questionid>" for id in (1, 2, 3))
    import_data("moodle", backup(quiz(*slots), questions=categories), out)
    assert tables()["questions"] == ["1|Is heat energy?", "2|Heat is ___ in ___", "5|Drawn"]
    assert tables()["course_questions"] == [f"5|{id}|2024-03-01|2024-03-01" for id in (1, 2, 5)]


@pytest.mark.parametrize(
    "condition",
    [
        {"questioncategoryid": "2", "includingsubcategories": "1"},
        {"filter": {"category": {"values": [2], "filteroptions": {"includesubcategories": True}}}},
    ],
)
def test_a_quiz_asks_the_version_that_it_names_or_the_latest(backup, out, tables, condition):
    def category(id, parent, *entry_ids):
        entries = ""
        for entry in entry_ids:
            versions = ""
            for number, status in enumerate(("ready", "ready", "draft"), 1):
                asked = xml("questions", question(f"{entry}{number}", "Why?"))
                versions += xml("question_versions", asked, version=number, status=status)
            entries += xml("question_bank_entry", xml("question_version", versions), entry)
        return xml("question_category", xml("question_bank_entries", entries), id, parent=parent)

    slots = quiz(
        xml("question_reference", questionbankentryid=1, version="$@NULL@$"),
        xml("question_reference", questionbankentryid=2, version=1),
        xml("question_set_reference", filtercondition=json.dumps(condition)),
    )
    categories = category(1, 0, 1, 2, 3) + category(2, 1, 4) + category(3, 2, 5)
    import_data("moodle", backup(slots, questions=categories), out)
    assert tables()["questions"] == [f"{id}|Why?" for id in (12, 21, 42, 52)]


def test_a_backup_joins_the_log_by_module_and_is_remembered(backup, write, out, tables, tmp_path):
    def log(day, module):
        viewed = f"2024-03-{day} 10:00,Page: Old name,The user with id '7' viewed the"
        rows = [
            "Time,Event context,Description",
            f"{viewed} course with id '5'.",
            f"{viewed} 'page' activity with course module id '{module}'.",
        ]
        return write(f"{day}.csv", rows)

    source = backup({2: page("Heat"), 1: page("Work")})
    import_data("moodle", log(14, 1), out, structure=source, append=True)
    import_data("moodle", log(15, 3), out, append=True)
    assert tables()["videos"] == ["2|Heat", "1|Work", "3|Page: Old name"]
    assert tables()["course_videos"] == ["5|2|1", "5|1|2", "5|3|3"]
    import_data("moodle", backup({1: page("Work", "New")}), out, append=True)
    assert tables()["transcripts"] == ["1|New"]
    assert len(tables()["views"]) == 2


def test_a_backup_cannot_point_outside_itself(backup, write, out, tables):
    source = backup({1: page("Heat"), 2: page("Work")})
    write("outside/page.xml", xml("activity", page("Secret")[1]))
    manifest = source / "moodle_backup.xml"
    manifest.write_text(manifest.read_text().replace("activities/page_2", "../outside"))
    import_data("moodle", source, out)
    assert tables()["videos"] == ["1|Heat"]


def test_unusable_backups_are_refused(backup, write, out, export):
    with pytest.raises(InputError, match="ackrec import openedx"):
        import_data("moodle", export, out)
    with pytest.raises(InputError, match="cut short, damaged"):
        import_data("moodle", write("a.mbz", "text"), out)
    with pytest.raises(InputError, match="gives no resource or question"):
        import_data("moodle", backup({1: ("label", xml("label", intro="Heat"), "hidden")}), out)
    source = backup({1: page("Heat")})
    with pytest.raises(InputError, match="has no course 6"):
        import_data("moodle", source, out, course="6")
    with pytest.raises(InputError, match="ackrec import moodle"):
        import_data("openedx", source, out)
    write("backup/questions.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>')
    with pytest.raises(InputError, match="declares XML entities"):
        import_data("moodle", source, out)
    assert not out.exists()
