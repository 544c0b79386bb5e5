import json

import pytest

from data_pipeline.tables.dataset import load


@pytest.fixture
def write(tmp_path):
    """Write a file under the test's folder: text as it is, a list as one record on each line."""

    def call(name, content):
        if isinstance(content, list):
            lines = (row if isinstance(row, str) else json.dumps(row) for row in content)
            content = "".join(f"{line}\n" for line in lines)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
        return path

    return call


@pytest.fixture
def out(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def tables(out):
    """The imported folder as commands will read it: each table's rows, with cells joined by |.

    The columns `offered` and `unit` are left to test_availability.py.
    """

    def call(folder=out):
        return {
            name: [
                "|".join(map(str, row)).replace(" 00:00:00", "")
                for row in rows.drop(columns=["offered", "unit"], errors="ignore").to_numpy()
            ]
            for name, rows in load(folder).tables.items()
        }

    return call


class OpenEdx:
    """Tracking-log events, dated by their day in March 2024."""

    course = "course-v1:Org+CS+2024"

    def event(self, kind, user, day, detail, source="server", course=None):
        return {
            "username": "ann.lee",
            "ip": "192.0.2.1",
            "event_type": kind,
            "event_source": source,
            "time": f"2024-03-{day:02}T00:00:00+00:00",
            "context": {"user_id": user, "course_id": course or self.course},
            "event": detail,
        }

    def play(self, user, video, day, course=None):
        return self.event("play_video", user, day, json.dumps({"id": video}), "browser", course)

    def check(self, user, problem, day, success="correct"):
        key = f"block-v1:Org+CS+2024+type@problem+block@{problem}"
        return self.event("problem_check", user, day, {"problem_id": key, "success": success})

    def enrol(self, user, day, change="activated"):
        detail = {"user_id": user, "course_id": self.course}
        return self.event(f"edx.course.enrollment.{change}", 999, day, detail)


@pytest.fixture(scope="session")
def edx():
    return OpenEdx()


@pytest.fixture
def export(write, tmp_path):
    """A course export with pointers to files, blocks written in place and a staff-only unit."""
    files = {
        "course.xml": '<course url_name="2024" org="Org" course="CS"/>',
        "course/2024.xml": '<course display_name="Computing"><chapter url_name="w1"/></course>',
        "chapter/w1.xml": """<chapter display_name="Week 1"><sequential url_name="lists"/>
            <sequential url_name="trees" display_name="Trees"><vertical display_name="Roots">
                <video url_name="v1" display_name="Video"/>
                <video url_name="v3" display_name="Leaves"/>
                <library_content><problem url_name="p2"><p>Depth?</p></problem></library_content>
            </vertical>
            <vertical visible_to_staff_only="true">
                <video url_name="draft" display_name="Draft"/>
            </vertical>
            </sequential></chapter>""",
        "sequential/lists.xml": """<sequential display_name="Lists">
            <vertical url_name="u"/></sequential>""",
        "vertical/u.xml": """<vertical><html url_name="h"/>
            <video url_name="v2"/><problem url_name="p1"/></vertical>""",
        "video/v2.xml": '<video display_name="Linked lists"/>',
        "problem/p1.xml": """<problem><script>x = 1</script><p>Which is <b>fast</b>er?</p>
            <choice correct="true">Append<choicehint>Yes</choicehint></choice>
            <solution>Append is.</solution></problem>""",
    }
    for name, content in files.items():
        write(f"export/course/{name}", content)
    return tmp_path / "export"
