"""Which concepts each resource teaches. experiments/concept_tags.py fits the weights."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from data_pipeline.concepts.corpus import Corpus
from data_pipeline.concepts.tag_features import count_mentions, first_courses, tag_features

# Two logistic models: `found` reads a concept's score as a term, and `own` does without.
WEIGHTS = Path(__file__).with_name("tag_weights.csv")
_LEAST_CHANCE = 0.3
_TITLE_FACTOR = 3.0
# A single mention is in passing if another resource of the course has this many.
_USES_ELSEWHERE = 3


def tag_videos(
    corpus: Corpus,
    concepts: pd.DataFrame,
    mentions: pd.DataFrame,
    weights: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Tag each resource with the concepts that it teaches.

    A resource that mentions any concept gets at least one. A concept that is mentioned is taught
    by at least one resource, unless it is far down a list that is as long as a book's index.

    Args:
        corpus: The documents.
        concepts: Has `concept_id`, and may have `name` and, where `find_terms` found it, `score`
            and `tag_offset`.
        mentions: What `find_mentions` returned.
        weights: Other weights than the shipped ones.

    Returns:
        `document`, `concept` and `weight`, by document and with its main concepts first. The
        weight is 1 for a document's first concept.
    """
    if weights is None:
        weights = pd.read_csv(WEIGHTS, index_col="feature")
    pairs = count_mentions(corpus, mentions)
    features = tag_features(corpus, concepts, pairs)
    found, own = (features.fillna(0) @ weights[model] for model in ("found", "own"))
    offsets = concepts.reindex(columns=["tag_offset"])["tag_offset"].fillna(0).to_numpy()
    found += offsets[pairs["concept"]]
    chance = expit(found.where(features["term_score"].notna(), own))
    weight = chance * _prominence(pairs)

    is_taught = chance >= _LEAST_CHANCE
    is_sure = ~_is_minor(corpus, pairs["concept"], features["term_score"])
    # An index, unlike a list of a course's main concepts, also points to single mentions.
    if is_sure.all():
        is_taught &= ~_is_passing(pairs)
    is_taught |= is_sure & pairs["in_title"]
    is_taught.loc[weight[is_sure].groupby(pairs["concept"]).idxmax()] = True
    is_taught.loc[weight.groupby(pairs["document"]).idxmax()] = True

    weight /= weight.groupby(pairs["document"]).transform("max")
    tags = pairs[["document", "concept"]].assign(weight=weight)[is_taught]
    order = ["document", "weight", "concept"]
    return tags.sort_values(order, ascending=[True, False, True], ignore_index=True)


def _prominence(pairs: pd.DataFrame) -> pd.Series:
    """The root of tf-idf within the course, raised by a title and by an early first mention."""
    idf = np.log((pairs["course_size"] + 1) / pairs["spread"])
    place = np.where(pairs["in_title"], _TITLE_FACTOR, 1 - pairs["first"] / 2)
    return (pairs["uses"] * idf) ** 0.5 * place


def _is_minor(corpus: Corpus, concepts: pd.Series, scores: pd.Series) -> pd.Series:
    """Whether a found term ranks past the main ones, of which n words of a course have root n."""
    main = np.sqrt(np.bincount(first_courses(corpus), corpus.lengths)).sum()
    ranks = scores.groupby(concepts).first().rank(method="first", ascending=False)
    return concepts.map(ranks) > main


def _is_passing(pairs: pd.DataFrame) -> pd.Series:
    """Whether a document names a concept just once that another dwells on."""
    return (pairs["alone"] <= 1) & ~pairs["in_title"] & (pairs["most_uses"] >= _USES_ELSEWHERE)
