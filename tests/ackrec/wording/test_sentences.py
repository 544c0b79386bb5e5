import re
import tomllib
from pathlib import Path

import pytest

import ackrec
from ackrec.wording import Catalogue, catalogue, english
from ackrec.wording.templates import fields_of

FRENCH = 'language = "fr"\n[reasons]\nbuilds_on = "S’appuie sur {item}"\nrelated = ""\n'


def saved(tmp_path, text, encoding="utf-8", name="mine.toml"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


def test_chinese_has_every_sentence_with_the_same_fields():
    fields = {"en": {}, "zh": {}}
    for path in Path(catalogue.__file__).with_name("sentences").glob("*.toml"):
        sections = tomllib.loads(path.read_text("utf-8"))
        of_language = fields[sections.pop("language")]
        for section, sentences in sections.items():
            of_language |= {(section, key): fields_of(text) for key, text in sentences.items()}

    assert fields["en"] and fields["zh"] == fields["en"]


@pytest.mark.parametrize("code", ["zh", "ZH", "zh-CN", "zh_Hans", "zh-Hans-CN", "zh_CN.UTF-8"])
def test_a_locale_resolves_to_its_language(code):
    assert Catalogue().language(code).code == "zh"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_platform_adds_a_language_and_english_fills_its_gaps(tmp_path, encoding):
    french = Catalogue(saved(tmp_path, FRENCH.replace("\n", "\r\n"), encoding)).language("fr-CA")

    assert french.say("reasons.builds_on", item="{item.x}") == "S’appuie sur {item.x}"
    assert french.say("reasons.related", item="sets") == "Related to sets"
    assert "fr" not in Catalogue().codes


def test_a_regional_file_falls_back_to_its_language_first(tmp_path):
    file = saved(tmp_path, 'language = "zh-TW"\n[plans]\ngoal = "你的學習目標"')
    languages = Catalogue([file])

    assert languages.language("zh-Hant-TW").say("plans.goal") == "你的學習目標"
    assert languages.language("zh-CN").say("plans.goal") == "你的学习目标"
    assert languages.language("zh-TW").say("reasons.popular") == "同学们常学的热门内容"


def test_a_platform_rewords_english_for_itself_alone(tmp_path):
    file = saved(tmp_path, 'language = "en"\n[plans]\ngoal = "Your aim"')

    assert Catalogue(file).language(None).say("plans.goal") == "Your aim"
    assert (
        english().say("plans.goal") == Catalogue().language(None).say("plans.goal") == "Your goal"
    )


def test_a_code_is_never_taken_for_a_file(tmp_path):
    path = str(saved(tmp_path, FRENCH))

    with pytest.raises(ackrec.InputError, match="Choose from: en, zh"):
        Catalogue().language(path)
    assert Catalogue().closest(path).code == "en"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[reasons]\npopular = "x"', "does not give its language"),
        ('language = "fr"\npopular = "x"', "popular is in no section"),
        (FRENCH + "popular = 3", "reasons.popular is not text"),
        (FRENCH + 'populr = "x"', 'Did you mean "reasons.popular"'),
        (FRENCH + 'popular = "{item}"', "cannot use {item}. It may use no field"),
        (FRENCH + 'next = "{item.__class__}"', "not a plain name"),
        (FRENCH + 'next = "{item[0]}"', "not a plain name"),
        (FRENCH + 'next = "{item:{course.upper}}"', "not a plain name"),
        (FRENCH + 'next = "{}"', "not a plain name"),
        (FRENCH + 'next = "{item"', "unpaired brace"),
        (FRENCH + "next = après", "is not TOML"),
    ],
)
def test_a_faulty_file_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(ackrec.InputError, match=f"mine.toml.*{re.escape(message)}"):
        Catalogue(saved(tmp_path, text))
