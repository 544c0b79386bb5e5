import io
import json
import shutil
import tarfile
import zipfile

import pytest

from ackrec import import_data
from data_pipeline.base.messages import InputError, collected_notes


def srt(*texts):
    return "".join(
        f"{at}\n00:00:{at:02},000 --> 00:00:{at + 1:02},000\n{text}\n\n"
        for at, text in enumerate(texts)
    )


@pytest.fixture
def unit(write, export):
    """Put blocks in the export's first unit, and files beside them."""

    def call(blocks, files=None):
        write("export/course/vertical/u.xml", f'<vertical display_name="Unit">{blocks}</vertical>')
        for name, content in (files or {}).items():
            write(f"export/course/{name}", content)
        return export

    return call


@pytest.mark.parametrize(
    ("video", "file"),
    [
        ('sub="abc"/>', "subs_abc.srt.sjson"),
        ('youtube="0.75:slow,1.00:abc"/>', "subs_abc.srt.sjson"),
        ("""html5_sources='["https://example.org/abc.mp4"]'/>""", "subs_abc.srt.sjson"),
        ("""transcripts='{"en": "my talk.srt"}'/>""", "my_talk.srt"),
        ('><transcript language="fr" src="a.vtt"/></video>', "a.vtt"),
        ('track="/static/a.srt"/>', "a.srt"),
        (
            'edx_video_id="e"><video_asset><transcripts><transcript language_code="en"/>'
            "</transcripts></video_asset></video>",
            "e-en.srt",
        ),
    ],
)
def test_a_transcript_is_found_wherever_studio_puts_it(unit, out, tables, video, file):
    sjson = json.dumps({"start": [0, 9], "end": [9, 20], "text": ["A linked", "list."]})
    content = sjson if file.endswith("sjson") else srt("A linked", "list.")
    import_data("openedx", unit(f'<video url_name="v" {video}', {f"static/{file}": content}), out)
    assert tables()["transcripts"] == ["v|A linked list."]


@pytest.mark.parametrize(("language", "text"), [("es-419", "es"), ("fr", "en"), ("de", "en")])
def test_one_language_is_read_and_a_broken_file_is_named(unit, out, tables, language, text):
    listed = "".join(f'<transcript language="{it}" src="{it}.srt"/>' for it in ("de", "es", "en"))
    files = {
        "static/de.srt": "no cues",
        "static/es.srt": srt("es"),
        "static/en.srt": srt("en"),
        "policies/2024/policy.json": json.dumps({"course/2024": {"language": language}}),
    }
    with collected_notes() as notes:
        import_data("openedx", unit(f'<video url_name="v">{listed}</video>', files), out)
    assert tables()["transcripts"] == [f"v|{text}"]
    assert any("course/static/de.srt" in note for note in notes) == (language == "de")


def test_a_clip_has_only_its_own_words(unit, out, tables):
    video = '<video url_name="v" track="a.srt" start_time="00:00:01" end_time="00:00:03"/>'
    import_data("openedx", unit(video, {"static/a.srt": srt("a", "b", "c", "d")}), out)
    assert tables()["transcripts"] == ["v|b c"]


def test_a_units_html_is_one_page_in_the_syllabus_with_no_concept(unit, out, tables, edx):
    blocks = '<html url_name="css"/><html url_name="h"/><video url_name="v2"/>'
    blocks += '<html url_name="more"><p>Each has a tail.</p></html><html url_name="bad"/>'
    blocks += '<html url_name="footer">Rate this page</html>' * 60
    files = {
        "html/css.html": "<style>p {}</style>",
        "html/h.xml": '<html filename="first" display_name="Intro"/>',
        "html/first.html": "<h1>Lists</h1><p>Each has a head.",
        "html/bad.xml": "<html>",
    }
    import_data("openedx", unit(blocks, files), out)
    found = tables()
    assert found["transcripts"] == ["h|Lists\nEach has a head.\nEach has a tail."]
    assert found["videos"][0] == "h|Unit"
    assert found["course_videos"] == [
        f"{edx.course}|{r}" for r in ("h|1", "v2|2", "v1|3", "v3|4", "draft|5")
    ]
    assert found["video_concepts"] == ["v2|lists", "v1|trees", "v3|trees"]


def test_a_page_never_takes_a_videos_id(unit, out, tables):
    import_data("openedx", unit('<html url_name="v1">Text</html>'), out)
    assert tables()["videos"] == ["Org+CS/html/v1|Unit", "v1|Roots", "v3|Leaves", "draft|Draft"]


def test_logs_are_appended_to_a_catalogue(unit, write, out, tables, edx, cli, tmp_path):
    export = shutil.make_archive(tmp_path / "cs", "gztar", unit('<html url_name="h">Old</html>'))
    outcome = cli("import", "openedx", export, "--course", "Org/CS/2024", "--out", out)
    assert f"ackrec concepts {out}" in outcome.err
    assert "views" not in tables()
    log = write("a.log", [edx.play(7, "v1", 1)])
    with pytest.raises(InputError, match="a course export that this import would drop"):
        import_data("openedx", log, out)
    import_data("openedx", log, out, append=True)
    assert tables()["transcripts"] == ["h|Old"]
    newer = unit('<html url_name="h">New</html>')
    with pytest.raises(InputError, match="activity that this import would drop"):
        import_data("openedx", newer, out)
    import_data("openedx", newer, out, append=True)
    import_data("openedx", log, tmp_path / "at-once", structure=newer)
    assert tables() == tables(tmp_path / "at-once")
    assert tables()["transcripts"] == ["h|New"]


def test_pointers_and_links_cannot_read_outside_the_export(unit, write, out, tables):
    page, captions = write("secret.html", "Secret"), write("secret.srt", srt("Secret"))
    write("secret.xml", "<problem>Secret</problem>")
    export = unit(
        f'<html url_name="a" filename="../../../secret"/><html url_name="b" filename="{page}"/>'
        '<html url_name="link"/><problem url_name="..:..:..:secret"/><video url_name="v">'
        f'<transcript src="../../../secret.srt"/><transcript src="{captions}"/>'
        '<transcript src="secret.srt"/></video>',
        {"html/other.html": ""},
    )
    (export / "course/html/link.html").symlink_to(page)
    (export / "course/static").symlink_to(captions.parent)
    import_data("openedx", export, out)
    assert "Secret" not in str(tables())


@pytest.mark.parametrize("entity", ['"Secret"', 'SYSTEM "{}"'])
def test_entities_are_refused(unit, write, out, entity):
    declared = entity.format(write("secret.txt", "Secret").as_uri())
    problem = f"<!DOCTYPE problem [<!ENTITY a {declared}>]><problem>&a;</problem>"
    with pytest.raises(InputError, match=r"p\.xml declares XML entities"):
        import_data("openedx", unit('<problem url_name="p"/>', {"problem/p.xml": problem}), out)
    assert not out.exists()


def test_an_outside_dtd_is_not_opened(unit, write, out, tables):
    outside = write("outside.dtd", '<!ENTITY a "Secret">').as_uri()
    problem = f'<!DOCTYPE problem SYSTEM "{outside}"><problem>Why&a;?</problem>'
    import_data("openedx", unit('<problem url_name="p"/>', {"problem/p.xml": problem}), out)
    assert tables()["questions"][0] == "p|Why?"


@pytest.mark.parametrize("name", ["a.tar.gz", "tar.mbz", "zip.mbz"])
def test_an_archive_cannot_write_outside_the_scratch_folder(tmp_path, out, name, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    members = [str(tmp_path / "escaped"), "link/escaped", "../../../../escaped"]
    if name == "zip.mbz":
        with zipfile.ZipFile(tmp_path / name, "w") as zipped:
            for member in members:
                zipped.writestr(member, "")
    else:
        with tarfile.open(tmp_path / name, "w:gz") as tarred:
            link = tarfile.TarInfo("link")
            link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
            for member in (link, *map(tarfile.TarInfo, members)):
                tarred.addfile(member, io.BytesIO())
    with pytest.raises(InputError):
        import_data("moodle" if "mbz" in name else "openedx", tmp_path / name, out)
    assert {path.name for path in tmp_path.rglob("*")} == {name, "scratch"}
