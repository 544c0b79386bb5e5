"""A linear model of the level of a learning objective, for wording that no firm cue settles.

`experiments/tracing_bloom.py` fits its weights to objectives that Li et al. labelled
("Automatic Classification of Learning Objectives Based on Bloom's Taxonomy", EDM 2022).
"""

from functools import cache
from importlib.resources import files
from itertools import pairwise

from ackrec.tracing.bloom.cues import LEVELS, VERBS

WEIGHTS_FILE = "objective_weights.tsv"  # a term, then its weight for each level in hundredths


def terms(words: list[str]) -> set[str]:
    """Words, pairs and stems, the opening words again, and the usual levels of any verbs."""
    pairs = [f"{first} {second}" for first, second in pairwise(words)]
    levels = [LEVELS[VERBS[word]] for word in words if word in VERBS]
    return {
        "(always)",
        *words,
        *pairs,
        *(f"{word[:5]}-" for word in words if len(word) > 4),
        *(f"^{opening}" for opening in words[:1] + pairs[:1]),
        *(f"(early) {word}" for word in words[:4]),
        *(f"(verb) {level}" for level in levels),
        *(f"(first verb) {level}" for level in levels[:1]),
    }


def objective_level(words: list[str]) -> int:
    weights = _weights()
    totals = [
        sum(column)
        for column in zip(*(weights[t] for t in terms(words) if t in weights), strict=True)
    ]
    return totals.index(max(totals))


@cache
def _weights() -> dict[str, list[int]]:
    lines = files(__package__).joinpath(WEIGHTS_FILE).read_text(encoding="utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {term: list(map(int, weights)) for term, *weights in rows}
