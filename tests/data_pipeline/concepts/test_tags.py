import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from data_pipeline.concepts.corpus import Corpus
from data_pipeline.concepts.mentions import find_mentions
from data_pipeline.concepts.question_tags import tag_questions
from data_pipeline.concepts.similar_resources import largest_in_rows
from data_pipeline.concepts.tags import tag_videos
from data_pipeline.tables.dataset import load

NAMES = ["hash table", "binary heap", "linked list", "table", "load factor"]
TEXTS = {
    "hashing": "A hash table puts keys in buckets. " * 4 + "Its load factor is kept low.",
    "heaps": "Forget the hash table. " + "A binary heap keeps the smallest at the root. " * 4,
    "lists": "A linked list has nodes with pointers. " * 4,
}


def tagged(texts, names=NAMES, titles=None, courses=None, **columns):
    tables = {
        "videos": pd.DataFrame({"video_id": list(texts), "name": titles or ""}),
        "transcripts": pd.DataFrame({"video_id": list(texts), "text": list(texts.values())}),
        "course_videos": pd.DataFrame({"course_id": courses or "c", "video_id": list(texts)}),
    }
    corpus = Corpus.of(load(tables))
    concepts = pd.DataFrame({"concept_id": names, "name": names, **columns})
    return corpus, concepts, tag_videos(corpus, concepts, find_mentions(corpus, concepts))


def taught(corpus, concepts, tags):
    names = concepts["name"].to_numpy()[tags["concept"]]
    return pd.Series(names).groupby(corpus.video_ids[tags["document"]]).agg(list).to_dict()


def first_concepts(course, texts, course_questions=None):
    questions = pd.DataFrame({"question_id": list(texts), "text": list(texts.values())})
    found = tag_questions(*course, questions, course_questions).drop_duplicates("question_id")
    return dict(zip(found["question_id"], course[1]["name"][found["concept"]], strict=True))


@pytest.mark.parametrize("columns", [{}, {"score": 0.99}, {"score": [0.99, *[np.nan] * 4]}])
def test_the_main_concept_comes_first(columns):
    firsts = {video: names[0] for video, names in taught(*tagged(TEXTS, **columns)).items()}
    assert firsts == {"hashing": "hash table", "heaps": "binary heap", "lists": "linked list"}


@pytest.mark.parametrize("columns", [{}, {"score": 0.99}])
def test_a_passing_mention_is_no_tag(columns):
    assert taught(*tagged(TEXTS, **columns))["heaps"] == ["binary heap"]


def test_a_single_mention_is_a_tag_if_only_another_course_dwells_on_it():
    assert "hash table" in taught(*tagged(TEXTS, courses=["a", "b", "b"]))["heaps"]


def test_a_word_inside_a_longer_concept_is_no_tag():
    found = taught(*tagged(TEXTS | {"tables": "A table has rows. Each table has columns."}))
    assert [video for video, names in found.items() if "table" in names] == ["tables"]


def test_a_title_tags_a_resource_and_outweighs_its_text():
    texts = TEXTS | {"short": "Watch this.", "mixed": "A load factor, and a load factor."}
    found = taught(*tagged(texts, titles=["", "", "", "Binary heaps", "Linked lists"]))
    assert found["short"] == ["binary heap"]
    assert found["mixed"][0] == "linked list"


def test_the_end_of_a_long_list_is_not_forced_on_a_resource():
    words = [f"word{letter}" for letter in "abcdefghijklmnopqrst"]
    texts = {"a": "A hash table. " * 4 + ", ".join(words)}
    found = taught(*tagged(texts, ["hash table", *words], score=np.r_[0.99, [0.01] * 20]))
    assert found["a"] == ["hash table", *words[:4]]  # the root of 32 words is 5.7


def test_chinese():
    texts = {
        "a": "二叉树有根。二叉树的节点有孩子。遍历二叉树。",
        "b": "不同于二叉树，散列表用桶。散列表很快。",
    }
    assert taught(*tagged(texts, ["二叉树", "散列表"])) == {"a": ["二叉树"], "b": ["散列表"]}


@given(st.lists(st.lists(st.sampled_from(NAMES), max_size=8), min_size=1, max_size=4))
def test_whatever_has_a_mention_has_a_tag(documents):
    texts = {f"v{row}": ", ".join(["See", *names]) for row, names in enumerate(documents)}
    corpus, concepts, tags = tagged(texts)
    mentions = find_mentions(corpus, concepts)
    assert set(tags["document"]) == set(mentions["document"])
    assert set(tags["concept"]) == set(mentions["concept"])
    for _, weights in tags.groupby("document")["weight"]:
        assert weights.iloc[0] == 1
        assert weights.is_monotonic_decreasing


def test_questions_are_tagged_by_name_or_by_resemblance():
    questions = {
        "named": "<p>What is a <b>load&nbsp;factor</b>?</p>",
        "unnamed": '<p>Which is at the root?</p><img alt="nodes with pointers" src="x.png">',
        "unrelated": "Bananas?",
        "empty": None,
    }
    assert first_concepts(tagged(TEXTS), questions) == {
        "named": "load factor",
        "unnamed": "binary heap",
    }


def test_a_question_resembles_only_its_own_course():
    texts = TEXTS | {"lists": TEXTS["lists"] + "Find the smallest."}
    course = tagged(texts, courses=["a", "a", "b"])
    questions = dict.fromkeys(["in b", "in an empty course", "in none"], "Smallest root?")
    own = pd.DataFrame({"course_id": ["b", "z"], "question_id": ["in b", "in an empty course"]})
    assert first_concepts(course, questions, own) == {
        "in b": "linked list",
        "in an empty course": "binary heap",
        "in none": "binary heap",
    }


def test_nothing_to_tag():
    course = tagged(TEXTS, ["red giant"])
    assert course[2].empty
    assert first_concepts(course, {"q": "What is a red giant?"}) == {"q": "red giant"}
    assert first_concepts(course, {"q": ""}) == {}


@given(st.lists(st.integers(0, 4), min_size=1, max_size=9), st.integers(1, 4))
def test_largest_in_rows_agrees_with_sorting(values, count):
    row = np.array(values, float)
    kept = largest_in_rows(sparse.csr_array(row[None]), count).toarray()[0]
    row[np.argsort(-row, kind="stable")[count:]] = 0
    assert kept.tolist() == row.tolist()


def test_a_terms_offset_decides_whether_a_mention_is_a_tag():
    texts = {"a": TEXTS["hashing"], "b": TEXTS["lists"] + "It has a load factor. " * 2}
    for offset, count in ((9.0, 2), (-9.0, 1)):
        *_, tags = tagged(texts, score=0.9, tag_offset=[0, 0, 0, 0, offset])
        assert (tags["concept"] == NAMES.index("load factor")).sum() == count
