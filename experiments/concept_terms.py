"""Fit the ranker of terms, and measure it on each subject with that subject left out.

python -m experiments.concept_terms COURSE_TEXTS [--write] [--peers]

COURSE_TEXTS holds a data folder for each of `SUBJECTS`, with its `labels/`, and one for the
captions of `economics`. `--peers` needs the packages yake and keybert.
"""

import argparse
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import Stemmer
import torch

from data_pipeline.concepts import terms
from data_pipeline.concepts.candidates import candidates_by_course
from data_pipeline.concepts.corpus import Corpus, term_key
from data_pipeline.concepts.lexicon import ENGLISH_FORMS, PARTS_OF_SPEECH
from data_pipeline.concepts.non_terms import penalties
from data_pipeline.concepts.ranker import TERM_WEIGHTS, TermRanker
from data_pipeline.concepts.term_features import term_features
from data_pipeline.tables.dataset import load

# How much each subject counts in fitting. The Chinese labels were made by a machine.
SUBJECTS = {
    "retrieval": 1.0,
    "statistics": 1.0,
    "geometry": 0.5,
    "physics": 0.5,
    "data-structures-zh": 0.3,
}
COMPARED = ("retrieval", "statistics")
NETWORKS, HIDDEN, STEPS, BATCH = 4, 32, 500, 512
NOISE, PENALTY = 0.3, 2e-3
VOTES = 100  # how many phrases a peer names for each document
_STEMMER = Stemmer.Stemmer("english")


def matching_key(phrase: str) -> str:
    """Two phrases match if they are equal after lower-casing, splitting and Snowball stemming."""
    return " ".join(_STEMMER.stemWords(re.findall(r"[^\W_]+", phrase.lower())))


def read_labels(folder: Path) -> list[set[str]]:
    """The forms of each labelled concept."""
    path = next(
        path
        for name in ("terms", "tags", "concepts")
        if (path := folder / "labels" / f"{name}.csv").exists()
    )
    table = pd.read_csv(path, keep_default_na=False)
    forms = table["forms"] if "forms" in table else table["name"] + "|" + table["aliases"]
    return [set(row.split("|")) for row in forms.drop_duplicates()]


def recall(names: Iterable[str], labels: list[set[str]]) -> float:
    """With R labelled concepts, the share of them among the first 2R names."""
    found = {matching_key(name) for name in list(names)[: 2 * len(labels)]}
    return float(np.mean([any(matching_key(form) in found for form in forms) for forms in labels]))


@dataclass
class Examples:
    """The candidates of one reading of a subject, and whether each is labelled."""

    features: pd.DataFrame
    is_term: np.ndarray


def spoken(corpus: Corpus) -> Corpus:
    """The same words as automatic captions give them: no title, capital or punctuation."""
    texts = [" ".join(re.findall(r"[\w']+", text.lower())) for text in corpus.texts]
    return Corpus.of_texts(corpus.video_ids, texts, like=corpus)


def read_subjects(folder: Path) -> dict[str, list[Examples]]:
    """The examples of each of `SUBJECTS`."""
    return {
        name: examples(Corpus.of(load(folder / name)), read_labels(folder / name))
        for name in SUBJECTS
    }


def without(subjects: dict[str, list[Examples]], name: str) -> dict[str, list[Examples]]:
    return {other: each for other, each in subjects.items() if other != name}


def readings(corpus: Corpus) -> list[pd.DataFrame]:
    """The candidates' features, by their keys, in four readings of a subject.

    It is read as it is, as bare captions, as short courses and as if in another language.
    """
    sixths = (corpus.courses["document"] * 6 // len(corpus)).astype("str")
    short = replace(corpus, courses=corpus.courses.assign(course_id=sixths))
    tables = [_features(one) for one in (corpus, spoken(corpus), short)]
    foreign = tables[0].copy()
    english = [name for name in foreign if name.endswith((*ENGLISH_FORMS, *PARTS_OF_SPEECH))]
    foreign[english] = np.float32(0)
    return [*tables, foreign]


def _features(corpus: Corpus) -> pd.DataFrame:
    keys, tables = corpus.keys.to_numpy(object), []
    for candidates in candidates_by_course(corpus):
        table, words = term_features(candidates), keys[candidates.text.keys]
        is_kept = np.isfinite(penalties(candidates, table))
        spans = zip(*candidates.first_span, strict=True)
        table.index = pd.Index(["".join(words[start:end]) for start, end in spans])
        tables.append(table[is_kept])
    return pd.concat(tables)


def examples(corpus: Corpus, labels: list[set[str]]) -> list[Examples]:
    """The examples of each of a subject's `readings`."""
    # By keys and not by stems, or "normal" and "buckled" would be taught as terms.
    keys = {term_key(re.sub(r"\(.*\)", "", form)) for forms in labels for form in forms}
    return [Examples(table, table.index.isin(keys)) for table in readings(corpus)]


def fit(subjects: dict[str, list[Examples]]) -> TermRanker:
    """Fit the ranker of terms."""
    named = [(name, one) for name, each in subjects.items() for one in each]
    is_term = np.concatenate([one.is_term for _, one in named])
    reading = np.repeat(np.arange(len(named)), [len(one.is_term) for _, one in named])
    # Every reading gives terms and other phrases equally often, however dense its labels are.
    group = 2 * reading + is_term
    chance = np.array([SUBJECTS[name] for name, _ in named])[reading] / np.bincount(group)[group]
    chance[~is_term] *= 4
    offsets, reading_of = torch.zeros(len(named), requires_grad=True), torch.tensor(reading)
    table = pd.concat([one.features for _, one in named])
    return fit_network(
        table, is_term, chance, lambda rows: offsets[reading_of[rows]], NOISE, [offsets]
    )


def fit_network(
    table: pd.DataFrame,
    is_positive: np.ndarray,
    chance: np.ndarray,
    base: Callable[[torch.Tensor], torch.Tensor],
    noise: float,
    base_weights: Iterable[torch.Tensor] = (),
) -> TermRanker:
    """Fit a few small networks, and join them into one that gives their mean.

    Args:
        table: The features of the examples.
        is_positive: Their labels.
        chance: How often to draw each, in proportion.
        base: Gives the log-odds of some rows, to which the networks add.
        noise: What is added to each feature, in standard deviations.
        base_weights: The weights of `base` that are fitted too.
    """
    mean, scale = table.mean().to_numpy(), table.std().to_numpy() + 0.05
    inputs = torch.tensor((table.to_numpy() - mean) / scale, dtype=torch.float32)
    random = np.random.default_rng(0)
    rows = random.choice(len(chance), (STEPS, NETWORKS, BATCH), p=chance / chance.sum())
    targets = torch.tensor(is_positive, dtype=torch.float32)

    torch.manual_seed(0)
    first = (torch.randn(NETWORKS, inputs.shape[1], HIDDEN) * 0.05).requires_grad_()
    bias = torch.zeros(NETWORKS, 1, HIDDEN, requires_grad=True)
    second = (torch.randn(NETWORKS, HIDDEN, 1) * 0.1).requires_grad_()
    optimizer = torch.optim.Adam([first, bias, second, *base_weights], lr=0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.02, STEPS)
    for batch in torch.tensor(rows):  # (networks, batch)
        noisy = inputs[batch] + noise * torch.randn(BATCH, inputs.shape[1])
        logits = ((noisy @ first + bias).relu() @ second).squeeze(-1) + base(batch)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, targets[batch])
        penalty = PENALTY * (first.square().sum() + second.square().sum()) / NETWORKS
        optimizer.zero_grad()
        (loss + penalty).backward()
        optimizer.step()
        schedule.step()

    hidden = np.hstack(list(first.detach().numpy())) / scale[:, None]  # (features, units)
    return TermRanker(
        features=table.columns.to_numpy(str),
        hidden=hidden.astype(np.float32),
        bias=(bias.detach().numpy().ravel() - mean @ hidden).astype(np.float32),
        output=second.detach().numpy().ravel() / NETWORKS,
    )


def yake_terms(corpus: Corpus) -> list[str]:
    """YAKE's best phrases of each document, by their votes."""
    import yake

    extractor = yake.KeywordExtractor(lan=corpus.language, n=3, top=VOTES)
    return _by_votes(extractor.extract_keywords(text) for text in corpus.texts)


def keybert_terms(corpus: Corpus) -> list[str]:
    """KeyBERT's best phrases of each document, by their votes."""
    from keybert import KeyBERT

    model = KeyBERT("sentence-transformers/all-MiniLM-L6-v2")
    found = model.extract_keywords(corpus.texts, keyphrase_ngram_range=(1, 2), top_n=VOTES)
    return _by_votes(found)


def _by_votes(documents: Iterable[list[tuple[str, float]]]) -> list[str]:
    votes: Counter[str] = Counter()
    names: dict[str, str] = {}
    for phrases in documents:
        for rank, (phrase, _) in enumerate(phrases):
            votes[names.setdefault(matching_key(phrase), phrase)] += 1 / (rank + 10)
    return [name for name, _ in votes.most_common()]


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    parser.add_argument("--peers", action="store_true", help="measure YAKE and KeyBERT too")
    arguments = parser.parse_args()
    if arguments.peers:
        # First, so that our time includes loading the word lists.
        captions = load(arguments.folder / "economics")
        ours = cpu_seconds(lambda: terms.find_terms(Corpus.of(captions)))
        corpus = Corpus.of(captions)
        theirs = cpu_seconds(lambda: yake_terms(corpus))
        print(f"economics: {ours:.1f} s of CPU, YAKE {theirs:.1f} s ({theirs / ours:.1f} times)")

    subjects = read_subjects(arguments.folder)
    if arguments.write:
        fit(subjects).save(TERM_WEIGHTS)
    for name in SUBJECTS:
        corpus = Corpus.of(load(arguments.folder / name))
        labels = read_labels(arguments.folder / name)
        left_out = fit(without(subjects, name))
        names = {"ackrec": terms.find_terms(corpus, 2 * len(labels), left_out)["name"]}
        names["as captions"] = terms.find_terms(spoken(corpus), 2 * len(labels), left_out)["name"]
        if arguments.peers and name in COMPARED:
            names |= {"YAKE": yake_terms(corpus), "KeyBERT": keybert_terms(corpus)}
        figures = ", ".join(f"{who} {recall(found, labels):.3f}" for who, found in names.items())
        print(f"{name}, {len(labels)} terms: {figures}", flush=True)


if __name__ == "__main__":
    main()
