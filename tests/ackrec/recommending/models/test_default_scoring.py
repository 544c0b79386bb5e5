"""The default model's lists come from NumPy and from rough scores, and must not show it."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ackrec
from ackrec.formulas import on_numpy, on_torch
from ackrec.recommending.models.default.bags import HistoryBags, middle_nodes
from ackrec.recommending.models.default.net import PREFIX, AckrecNet
from ackrec.recommending.ranking import contenders, ranked_cells, top_cells
from data_pipeline.graph.relations import row_means
from data_pipeline.graph.targets import CONCEPTS, VIDEOS


@pytest.fixture(scope="module")
def recommender():
    return ackrec.train(ackrec.sample(60, 150), settings={"epochs": 1})


@pytest.fixture(scope="module")
def histories(recommender):
    everyone = recommender.network.histories
    return everyone.select(np.flatnonzero(everyone.activity.lengths))


@given(
    st.integers(0, 999), st.integers(1, 700), st.integers(1, 40), st.sampled_from([0, 0.5, 0.99])
)
def test_settling_the_contenders_gives_the_top_of_the_exact_scores(seed, columns, top, ruled_out):
    rng = np.random.default_rng(seed)
    exact = rng.integers(60, size=(3, columns)).astype(np.float32)
    exact[rng.random(exact.shape) < ruled_out] = -np.inf
    errors = np.array([0, 0.5, 4])
    rough = (exact + rng.choice([-1, 1], exact.shape) * errors[:, None]).astype(np.float32)

    query, column = contenders(rough, top, errors)
    kept, rank = ranked_cells(query, exact[query, column], column, top)

    np.testing.assert_array_equal([query[kept], rank, column[kept]], top_cells(exact, top))


@pytest.mark.parametrize("target", [CONCEPTS, VIDEOS])
def test_rough_scores_are_far_inside_their_errors(recommender, histories, target):
    rough, _, errors = recommender.model.estimated_for(histories, target)

    off = np.abs(rough - recommender.model.score_for(histories, target)).max(axis=1)

    assert (off < errors / 100).all()


def test_a_list_has_the_exact_scores_in_their_order(recommender, histories):
    ids, scores = recommender.dataset.ids, recommender.model.score(histories)
    scores[recommender.network.met(histories).nonzero()] = -np.inf
    closed = recommender.schedule().at(0).closed("concept")
    scores[:, closed] = -np.inf
    query, _, concept = top_cells(scores, 20)

    rows = recommender.recommend(ids["learner"][histories.learner], top=20, as_of="1971-01-02")

    assert rows["concept_id"].tolist() == ids["concept"][concept].tolist()
    assert rows["score"].tolist() == scores[query, concept].astype(float).round(6).tolist()


@pytest.mark.parametrize("changes", [{}, {"variant": "c"}, {"without": ("attention", "profile")}])
def test_the_net_is_the_same_on_tensors_and_on_arrays(recommender, histories, changes):
    trained = recommender.model
    settings = trained.settings.model_copy(update=changes)
    model = type(trained)(settings, trained.network, trained.run, trained.learned)
    weights = model._new_weights().double().requires_grad_(False)
    for weight in weights.parameters():
        weight.normal_(std=0.5, generator=torch.Generator().manual_seed(weight.numel()))
    arrays = {PREFIX + name: value for name, value in weights.to_arrays().items()}
    found, _ = model._finder.find(histories)

    def outputs(net, convert):
        def each(arrays):
            return [convert(a.astype(np.float64) if a.dtype.kind == "f" else a) for a in arrays]

        candidates, shares, totals, features = each(found)
        concepts = net.concepts(*each([model.propagated, model.learned["priors"]]))
        context = net.context(totals, features)
        learners = net.learners(list(map(each, model._bags(histories))), concepts, context)
        products = (learners[:, None] * concepts.vectors[candidates]).sum(2)
        evidence = net.evidence(shares, totals, concepts.priors[candidates], products, context)
        return concepts.vectors, learners, *evidence

    stored = on_numpy.StoredLayer(arrays, PREFIX, np.float64)
    ours = outputs(AckrecNet(on_numpy, stored, settings), np.asarray)
    theirs = outputs(AckrecNet(on_torch, weights, settings), torch.from_numpy)

    for array, tensor in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(array, tensor, rtol=1e-8, atol=1e-8)


def test_the_bags_are_the_decayed_sums_of_the_latest_rows(recommender, histories):
    network = recommender.network
    bags, watched = HistoryBags(network, ["U-C-U"]), np.arange(network.items) % 3 > 0
    short, long = np.zeros((2, len(histories), network.items + network.courses))
    for query in range(len(histories)):
        activity, enrolled = (
            rows.select(np.array([query])) for rows in (histories.activity, histories.enrollments)
        )
        item, age = activity.item[-50:], activity.age[-50:]
        np.add.at(
            short[query], item, 0.4**age / (0.4**age).sum() ** 0.5 * (age < 5) * watched[item]
        )
        for row, weight in ((item, 0.8**age), (network.items + enrolled.item, 0.8**enrolled.age)):
            np.add.at(long[query], row, weight / weight.sum() ** 0.5 / 2)
    concepts = long[:, : network.items] @ row_means(network.item_concepts)
    expected = [short[:, : network.items], concepts, long @ middle_nodes(network, "U-C-U")]

    np.testing.assert_allclose(bags(histories, watched).toarray(), np.hstack(expected), atol=1e-5)
    for bag, weights in zip(bags.each(histories, watched), expected, strict=True):
        pooled = on_numpy.pooled(bag, np.eye(weights.shape[1]))
        np.testing.assert_allclose(pooled, weights, atol=1e-5)


@pytest.mark.parametrize("name", ["net.item_factors", "net.head.concept_factors", "watched"])
def test_an_array_that_is_too_short_is_never_read_past_its_end(recommender, histories, name):
    trained = recommender.model
    learned = trained.learned | {name: trained.learned[name][:1]}
    if name.endswith("concept_factors"):
        learned[name] = trained.learned[name][:, :1]

    with pytest.raises((IndexError, ValueError)):
        type(trained)(trained.settings, trained.network, trained.run, learned).score(histories)


def test_the_command_lists_without_the_heavy_libraries(recommender, tmp_path):
    recommender.save(tmp_path / "model")
    command = [
        "recommend",
        str(tmp_path / "model"),
        "--user",
        recommender.dataset.ids["learner"][0],
    ]
    script = (
        f"import sys, ackrec.cli.main as m; m.run({command}); "
        "sys.exit(' '.join({'torch', 'duckdb', 'sklearn'} & set(sys.modules)) or 0)"
    )

    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert len(done.stdout.splitlines()) == 11
