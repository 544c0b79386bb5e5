"""concepts.html."""

from hypothesis import given
from hypothesis import strategies as st

from ackrec.reports import concept_page
from data_pipeline.concepts.examples import shortened
from tests.ackrec.cli.concepts.folders import (
    change,
    edit,
)


def test_the_page_keeps_course_text_as_text_and_is_bounded(run, data, monkeypatch):
    change(data / "videos.csv", "Part E", "<script>alert(1)</script>")
    edit(data, "stack,rename to,<b>x</b>")
    monkeypatch.setattr(concept_page, "MOST_CONCEPTS", 3)
    run("concepts", data)
    page = (data / "concepts.html").read_text()

    assert "<script" not in page and "<b>" not in page and "://" not in page
    assert page.count("&lt;b&gt;x&lt;/b&gt;</text>") == 1 and "&lt;script&gt;" in page
    assert page.count("<article") == 3 and "the first 3 concepts" in page
    assert "An array holds values. <cite>Part A" in page
    assert page.count('class="arrow"') == 2


@given(st.lists(st.text("abc", min_size=1, max_size=8), min_size=1, max_size=40), st.data())
def test_a_quote_is_cut_between_words(words, data):
    words = [f"{word}{number}" for number, word in enumerate(words)]
    name = data.draw(st.sampled_from(words))
    quote = shortened(" ".join(words), 40, name).strip("…")

    assert len(quote) <= 40 and name in quote
    assert f" {quote} " in f" {' '.join(words)} "


def test_a_quote_with_no_spaces_is_cut_anywhere():
    assert shortened("二叉树" * 9, 6) == "二叉树二叉树…"
