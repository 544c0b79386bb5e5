import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from ackrec.recommending.models.default.counts import PRIORS
from ackrec.recommending.models.default.folds import priority_sample
from ackrec.recommending.models.default.graph import FEATURES
from ackrec.recommending.models.default.sampled_softmax import SampledSoftmax
from ackrec.recommending.models.default.stored_net import ConceptColumns

QUERIES, CONCEPTS = 5, 30


class Case:
    """Random vectors; each query has met six concepts, and has two positives and four lifts."""

    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        roles = np.array([rng.permutation(CONCEPTS) for _ in range(QUERIES)])
        self.met, self.positives = roles < 6, (roles >= 6) & (roles < 8)
        # One candidate is a positive, and the last is padding, which may be anything.
        self.candidates = np.pad(np.argsort(roles)[:, 7:11], ((0, 0), (0, 1)))
        self.lifts = torch.tensor(rng.random((QUERIES, 5)) * [3, 3, 3, 3, 0], dtype=torch.float32)
        self.sides = [
            torch.tensor(rng.normal(0, 0.5, (n, 4)), dtype=torch.float32, requires_grad=True)
            for n in (QUERIES, CONCEPTS)
        ]

    def on(self, sampled, probabilities):
        targets = map(sparse.csr_array, (self.positives, self.met))
        softmax = SampledSoftmax.of(
            sampled, probabilities, self.candidates, *targets, torch.device("cpu")
        )
        return softmax, softmax.scores(*self.sides).scatter_add(1, softmax.candidates, self.lifts)

    def dense_scores(self):
        products = self.sides[0] @ self.sides[1].T
        return products.scatter_add(1, torch.tensor(self.candidates), self.lifts)


@given(st.integers(0, 10**6), st.integers(1, CONCEPTS))
def test_the_loss_is_cross_entropy_among_the_sample_and_the_candidates(seed, size):
    case = Case(seed)
    sampled = np.sort(case.rng.permutation(CONCEPTS)[:size])
    softmax, scores = case.on(sampled, np.ones(size))

    dense, terms = case.dense_scores(), []
    for query, positive in zip(*case.positives.nonzero(), strict=True):
        shown = np.union1d(sampled, case.candidates[query])
        negatives = shown[~(case.met | case.positives)[query, shown]]
        terms.append(-dense[query, [positive, *negatives]].log_softmax(dim=0)[0])
    found, expected = softmax.loss(scores), torch.stack(terms).mean()

    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        torch.autograd.grad(found, case.sides), torch.autograd.grad(expected, case.sides)
    )


@torch.no_grad()
def test_a_sample_stands_for_all_the_negatives():
    case, popularity, sums = Case(0), np.arange(1.0, CONCEPTS + 1) ** 0.5, []
    for _ in range(600):
        sampled, weights = priority_sample(popularity, 10, case.rng)
        softmax, scores = case.on(sampled, popularity[sampled] / weights)
        sums.append((scores + softmax.log_weights).exp().sum(dim=1))

    whole = (case.dense_scores().exp().numpy() * ~(case.met | case.positives)).sum(axis=1)
    np.testing.assert_allclose(np.mean(sums, axis=0), whole, rtol=0.04)


@given(st.integers(0, 99), st.sampled_from([0, 0.3, 1]))
def test_the_catalogue_gives_the_products_of_whole_vectors(seed, unwatched_share):
    rng, width = np.random.default_rng(seed), 7 + FEATURES + PRIORS
    learners, vectors = (rng.normal(size=(n, width)) for n in (QUERIES, CONCEPTS))
    vectors[rng.random(CONCEPTS) >= unwatched_share, 7:-PRIORS] = 0

    assert np.allclose(ConceptColumns(vectors).products(learners), learners @ vectors.T)
