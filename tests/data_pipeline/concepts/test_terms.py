import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_pipeline.concepts import candidates
from data_pipeline.concepts.concept_list import with_lasting_ids
from data_pipeline.concepts.corpus import Corpus
from data_pipeline.concepts.terms import find_terms
from data_pipeline.tables.dataset import load

SENTENCES = (
    "Okay, so today we look at the {0}.",
    "This is called a {0}.",
    "A {0} is a tool that we need often.",
    "You can see that the {0} changes when we try it again.",
    "Why does the {0} matter?",
)
PAPERWORK = (
    "Hello, I am Professor Okonkwo, and this is Maria Lindqvist. The weekly quiz is in the forum. "
    "The homework deadline is in week {0}. Ask Maria Lindqvist or Okonkwo about the homework."
)
PHYSICS = ("magnetic field", "capacitor", "moment of inertia")


def lectures(*terms):
    return [
        " ".join(SENTENCES).format(term) + " " + PAPERWORK.format(week)
        for week, term in enumerate(terms)
    ]


def terms_of(top=None, **courses):
    rows = [
        (course, f"{course}{number}", text)
        for course, texts in courses.items()
        for number, text in enumerate(texts)
    ]
    table = pd.DataFrame(rows, columns=["course_id", "video_id", "text"])
    tables = {
        "transcripts": table[["video_id", "text"]],
        "course_videos": table[["course_id", "video_id"]],
    }
    return find_terms(Corpus.of(load(tables)), top)


@pytest.mark.parametrize("written", [str, lambda text: re.sub(r"[.,?]", "", text.lower())])
def test_taught_terms_come_first_and_paperwork_names_and_filler_never(written):
    names = terms_of(100, physics=map(written, lectures(*PHYSICS)))["name"].tolist()
    assert set(PHYSICS) <= set(names[:4])
    junk = "quiz|homework|week|deadline|forum|okonkwo|maria|lindqvist|okay|hello"
    assert [name for name in names if re.search(junk, name.lower())] == []


def test_spellings_plurals_and_acronyms_make_one_concept_across_courses():
    table = terms_of(
        100,
        first=lectures("nearest neighbour", "net present value (NPV)", "data set"),
        second=lectures("nearest-neighbors", "NPV", "dataset"),
    ).set_index("concept_id")
    assert table.index.str.fullmatch("nearest-neighbou?rs?").sum() == 1
    assert table.index.str.fullmatch("data-?set").sum() == 1
    assert table.loc["net-present-value", "aliases"] == "NPV"
    assert "npv" not in table.index


def test_an_acronym_is_found_in_lower_case_captions():
    text = "the gross domestic product or gdp grows and when gdp falls we call it a recession"
    table = terms_of(20, economics=[text]).set_index("name")
    assert table.loc["gross domestic product", "aliases"] == "GDP"


def test_an_acronym_with_two_meanings_is_an_alias_of_neither():
    table = terms_of(
        100, finance=lectures("present value (PV)"), medicine=lectures("pulmonary vein (PV)")
    ).set_index("name")
    assert table.loc[["present value", "pulmonary vein"], "aliases"].tolist() == ["", ""]


def test_names_keep_the_capitals_of_names_only():
    texts = [*lectures("Poisson distribution", "p-value"), "Linear Regression\n\nIt fits a line."]
    names = set(terms_of(30, statistics=texts)["name"])
    assert {"Poisson distribution", "p-value", "linear regression"} <= names


def test_a_small_course_keeps_its_terms_beside_a_large_one():
    large = [f"{text} It is number {n}." for n in range(60) for text in lectures(*PHYSICS)]
    assert "enzyme" in set(terms_of(physics=large, biology=lectures("enzyme"))["name"])


def test_one_course_may_mix_languages():
    chinese = (
        "下面我们来看二叉树。这种结构称为二叉树。二叉树的遍历很重要。本周的作业是二叉树的遍历。"
    )
    spanish = (
        "Hoy vamos a ver la tasa de interés. La tasa de interés es el precio del dinero en un "
        "mercado. Cuando suben las tasas de interés, la tarea de la semana es más fácil."
    )
    names = set(terms_of(mixed=[chinese, spanish, *lectures("capacitor")])["name"])
    assert {"二叉树", "tasa de interés", "capacitor"} <= names
    assert not {"作业", "我们", "tarea", "semana", "tasas de interés"} & names


def test_a_german_term_ends_in_a_noun():
    text = (
        "Für zusammengesetzte Funktionen brauchen wir die Kettenregel. Eine stetige Funktion hat "
        "keine Sprünge. Die Ableitung ist die Steigung der Tangente, und das ist ein Grenzwert."
    )
    names = terms_of(5, analysis=[text])["name"]
    assert "Kettenregel" in set(names)
    assert all(name.split()[-1].istitle() for name in names)


def test_ids_do_not_depend_on_the_other_text():
    alone = terms_of(a=lectures("Magnetic Fields"))
    among = terms_of(a=lectures("enzyme"), b=lectures(*PHYSICS))
    assert "magnetic-field" in set(alone["concept_id"]) & set(among["concept_id"])


def test_a_long_course_is_read_in_parts_and_loses_no_term(monkeypatch):
    monkeypatch.setattr(candidates, "_PART_WORDS", 80)
    table = terms_of(physics=lectures(*PHYSICS, *PHYSICS))
    assert set(PHYSICS) <= set(table["name"])
    assert table["concept_id"].is_unique


WORDS = ["the", "of", "ion", "Ions", "A", "-", ".", "(", "IB", "bond", "树", "7", "'s", "&", "\n"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=15).map(" ".join), max_size=3))
def test_any_text_gives_distinct_named_terms_best_first(texts):
    table = find_terms(Corpus.of_texts(map(str, range(len(texts))), texts), 5)
    assert len(table) <= 5
    assert table["concept_id"].is_unique
    assert table["score"].is_monotonic_decreasing
    assert (table["name"] != "").all()


def test_a_modifiers_endings_make_one_concept_unless_they_change_the_meaning():
    pairs = ("compressive force", "compression force", "sample variance", "sampling variance")
    table = terms_of(100, course=lectures(*pairs))

    assert table["name"].isin(pairs[:2]).sum() == table["aliases"].isin(pairs[:2]).sum() == 1
    assert table["name"].isin(pairs[2:]).sum() == 2


def test_a_term_with_a_word_added_in_passing_comes_after_the_real_ones():
    loose = ("typical capacitor", "capacitor type", "set of capacitors")
    asides = [f"We measure the {phrase}. Then we change the {phrase}." for phrase in loose]
    kinds = ["We measure the ceramic capacitor. Then we change the ceramic capacitor."]
    names = terms_of(100, physics=lectures(*PHYSICS) + asides + kinds)["name"].tolist()

    assert not set(loose) & set(names[: names.index("ceramic capacitor")])


def test_an_id_in_a_stemmed_language_is_made_of_words_and_lasts():
    text = (
        "Hoy vamos a ver qué es la {0}. Esto se llama {0}. "
        "La {0} es una medida que usamos para los precios de un país."
    )
    found = terms_of(3, curso=[text.format("economía de escala")] * 2)
    assert "economía-de-escala" in set(found["concept_id"])

    known = pd.DataFrame({"concept_id": ["first-id"], "name": ["capitales"], "aliases": ""})
    renamed = known.assign(concept_id="capital", name="capital")
    assert with_lasting_ids(renamed, known, {"es"})["concept_id"].tolist() == ["first-id"]
