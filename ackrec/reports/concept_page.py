"""`concepts.html`: the concepts and their order, for a teacher to check."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

import networkx as nx
import pandas as pd

from ackrec.reports.concept_maps import concept_maps
from ackrec.reports.page import Page
from data_pipeline.base.messages import counted
from data_pipeline.concepts.analysis import Analysis, ItemKind
from data_pipeline.concepts.corpus import not_offered
from data_pipeline.concepts.examples import example_sentences, main_uses, shortened
from data_pipeline.concepts.rows import FOUND, ORIGIN, STAND_IN
from data_pipeline.tables.schema import EDITS_FILE

# These keep the page to a few megabytes.
MOST_CONCEPTS, _MOST_MAPS, _MOST_LINKS, _MOST_UNTAGGED, _MOST_CHARACTERS = 2_000, 100, 8, 100, 300
_NOUNS: dict[ItemKind, str] = {"video": "resource", "question": "question"}
_EXAMPLE_EDITS = """concept,action,other
office hours,drop,
big o,rename to,Big-O notation
hash map,merge into,hash table
linked list,add,
heap,needs,binary tree
queue,does not need,stack"""


@dataclass
class _Card:
    """What the page says of one concept."""

    concept_id: str
    name: str
    aliases: str
    resources: int
    introduced: str = ""
    sentences: list[tuple[str, str]] = field(default_factory=list)  # the text and its resource
    needs: list[tuple[str, str]] = field(default_factory=list)  # the prerequisite's id, and why
    needed_by: list[str] = field(default_factory=list)


def summary(analysis: Analysis) -> list[str]:
    """Say what was found, and then what was left without a tag, if anything was."""
    tagged, untagged = [], []
    for kind, noun in _NOUNS.items():
        total, bare = analysis.dataset.size(kind), analysis.stand_in_count(kind)
        if kind == "video":
            total -= len(not_offered(analysis.dataset).unique())
        tagged += [f"{total - bare:,} of {counted(total, noun)}"] if total else []
        untagged += [counted(bare, noun)] if bare else []
    concepts = counted(len(analysis.concepts), "concept")
    whose = "from your own table" if analysis.ownership.is_supplied else "from the text"
    edges = counted(len(analysis.prerequisites), "prerequisite")
    sentences = [f"{concepts} {whose}, with {edges}. Tagged: {' and '.join(tagged) or 'nothing'}."]
    if untagged:
        sentences.append(
            f"With no text or no tag: {' and '.join(untagged)}. Each keeps a stand-in concept, "
            "named by its title."
        )
    return sentences


def concepts_page(analysis: Analysis) -> Page:
    """Build the page: how to edit, the maps, each concept, and what has no tag."""
    corpus, concepts = analysis.corpus, analysis.concepts
    about = f"{counted(len(corpus), 'resource')}, {counted(int(corpus.lengths.sum()), 'word')}"
    page = Page("Concepts", " ".join(summary(analysis)), about)
    if len(concepts) > MOST_CONCEPTS:
        page.note(
            f"This page shows the first {MOST_CONCEPTS:,} concepts. concepts.csv and "
            "prerequisites.csv have them all, and an edit may name any."
        )
    ids = analysis.dataset.ids["concept"]
    names = dict(zip(ids, map(_clipped, analysis.dataset.names("concept")), strict=True))
    names |= dict(zip(concepts["concept_id"], map(_clipped, concepts["name"]), strict=True))
    uses = main_uses(analysis)
    first = uses[uses["rank"] == 0].set_index("concept")["document"]
    courses = _courses(analysis, first)
    cards = _cards(analysis, uses[uses["concept"] < MOST_CONCEPTS], courses)
    anchors = {concept: f"concept-{number}" for number, concept in enumerate(cards, 1)}
    _add_editing(page, analysis)
    _add_maps(page, analysis, cards, names, courses, anchors)
    page.section("The concepts", "The most important come first.")
    page.template(
        "concept_cards.html", cards=cards.values(), names=names, anchors=anchors, most=_MOST_LINKS
    )
    _add_untagged(page, analysis)
    return page


def _add_editing(page: Page, analysis: Analysis) -> None:
    obeyed = f" It now has {counted(len(analysis.edits), 'edit')}." if analysis.edits else ""
    page.section(
        "How to change it",
        f"Save lines like these as {EDITS_FILE} in the data folder, and run ackrec concepts again. "
        f"Every later run obeys that file.{obeyed} Name a concept as this page does, or by its id.",
    )
    page.code(_EXAMPLE_EDITS)


def _add_maps(
    page: Page,
    analysis: Analysis,
    cards: Iterable[str],
    names: dict[str, str],
    courses: dict[str, str],
    anchors: dict[str, str],
) -> None:
    graph = nx.DiGraph()
    graph.add_nodes_from(cards)
    edges = analysis.prerequisites
    edges = edges[edges["concept_id"].isin(anchors)]
    for before, after, origin in edges[["prerequisite_id", "concept_id", ORIGIN]].to_numpy(object):
        graph.add_edge(before, after, is_stated=origin != FOUND)
    if edges.empty:
        page.section("The map", "No prerequisite is certain enough to draw.")
        return
    labels = {concept: names.get(concept, concept) for concept in graph}
    maps = list(islice(concept_maps(graph, labels, courses), _MOST_MAPS + 1))
    page.section(
        "The map",
        "An arrow runs from a concept to one that needs it. A thick arrow is your own. A pale box "
        "is a concept from another part of the map. Click a box to read about it.",
        f"These are the first {_MOST_MAPS} parts." if len(maps) > _MOST_MAPS else "",
    )
    page.template("concept_maps.html", maps=maps[:_MOST_MAPS], anchors=anchors)


def _add_untagged(page: Page, analysis: Analysis) -> None:
    rows = analysis.video_concepts
    videos = analysis.dataset.ids["video"].get_indexer(rows["video_id"][rows[ORIGIN] == STAND_IN])
    if len(videos):
        shown = f" These are the first {_MOST_UNTAGGED}." if len(videos) > _MOST_UNTAGGED else ""
        page.section(
            "Resources with no tag",
            f"Give them a transcript, or add your own rows to video_concepts.csv.{shown}",
        )
        page.bullets(map(_clipped, analysis.dataset.names("video")[videos[:_MOST_UNTAGGED]]))


def _courses(analysis: Analysis, first: pd.Series) -> dict[str, str]:
    """The name of the course in which each concept is introduced."""
    dataset, ids = analysis.dataset, analysis.concepts["concept_id"].to_numpy(object)
    names = dict(zip(dataset.ids["course"], dataset.names("course"), strict=True))
    of_document = analysis.corpus.courses.groupby("document")["course_id"].first()
    return {
        ids[concept]: _clipped(names[course])
        for concept, course in first.map(of_document).dropna().items()
    }


def _cards(analysis: Analysis, uses: pd.DataFrame, courses: dict[str, str]) -> dict[str, _Card]:
    dataset = analysis.dataset
    titles = dataset.names("video")[dataset.ids["video"].get_indexer(analysis.corpus.video_ids)]
    resources = analysis.video_concepts["concept_id"].value_counts().to_dict()
    shown = analysis.concepts.head(MOST_CONCEPTS)[["concept_id", "name", "aliases"]]
    listed = [
        _Card(
            concept, _clipped(name), _clipped(aliases.replace("|", ", ")), resources.get(concept, 0)
        )
        for concept, name, aliases in shown.to_numpy(object)
    ]
    for concept, document in uses.loc[uses["rank"] == 0, ["concept", "document"]].to_numpy(int):
        card = listed[concept]
        course = courses.get(card.concept_id) if dataset.size("course") > 1 else None
        card.introduced = _clipped(titles[document]) + (f" ({course})" if course else "")
    for concept, document, text in example_sentences(analysis, uses).to_numpy(object):
        listed[concept].sentences.append((text, _clipped(titles[document])))
    cards = {card.concept_id: card for card in listed}
    edges = analysis.prerequisites[["prerequisite_id", "concept_id", "confidence", "evidence"]]
    for before, after, confidence, evidence in edges.to_numpy(object):
        if after in cards:
            share = f"{float(confidence):.0%} sure." if confidence else "Your own."
            cards[after].needs.append((before, _clipped(f"{share} {evidence}")))
        if before in cards:
            cards[before].needed_by.append(after)
    return cards


def _clipped(text: str) -> str:
    return shortened(text, _MOST_CHARACTERS)
