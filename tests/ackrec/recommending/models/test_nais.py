from types import SimpleNamespace

import numpy as np
import pytest
import torch

import ackrec
from ackrec.recommending.models import nais


@pytest.fixture(scope="module")
def tables():
    return ackrec.load(ackrec.sample(learners=30, concepts=20))


@torch.no_grad()
def published(net, met, target, beta):
    """One learner's score for one concept, an item of the history at a time."""
    products = [net.targets[target] * net.sources[source] for source in met if source != target]
    weights = [(net.query @ net.project(product).relu()).exp() for product in products]
    summed = sum(weight * product.sum() for weight, product in zip(weights, products, strict=True))
    return float(net.bias[target] + summed / sum(weights) ** beta)


@pytest.mark.parametrize("loss", ["log", "softmax"])
def test_scores_follow_the_published_formula(tables, monkeypatch, loss):
    nets, build = [], nais.PairNet
    monkeypatch.setattr(nais, "PairNet", lambda *shape: nets.append(build(*shape)) or nets[-1])
    model = ackrec.train(tables, "nais", {"epochs": 6, "beta": 0.6, "loss": loss}).model
    met = model.network.relation("U", "K")
    learners = np.flatnonzero(np.diff(met.indptr) > 1)[:3]

    scores = model.score(model.network.histories.select(learners))

    expected = [
        [published(nets[-1], met[[learner]].indices, target, 0.6) for target in range(20)]
        for learner in learners
    ]
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_refuses_a_catalogue_whose_tables_will_not_fit(tables, monkeypatch):
    network = ackrec.build_network(tables)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000))

    with pytest.raises(ackrec.InputError, match="nais on 20 concepts"):
        nais.Nais(nais.Nais.Settings(), network, None).check()
