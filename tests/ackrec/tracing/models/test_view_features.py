import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from ackrec.tracing.histories import AnswerHistories
from ackrec.tracing.models.view_features import compute_view_features
from ackrec.tracing.questions import Questions
from ackrec.tracing.views import with_views
from data_pipeline.graph.relations import canonical
from data_pipeline.graph.timeline import Events

ASKED = np.array([[1, 0, 0], [0.5, 0.5, 0], [0, 0, 1]])
TAUGHT = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 0]])
ROWS = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 2), st.integers(1, 7)), max_size=25)


def events(rows, scale=1):
    learner, item, minute = np.array(rows, np.int64).reshape(-1, 3).T
    return Events(learner, scale * item, minute * 60_000_000, "timestamp")


def plain(question, answers, views):
    """One target's features, from its learner's earlier answers and views."""
    if views.empty:
        return np.zeros(16)

    def since(rows, some):
        return (rows["time"] >= np.max(some["time"].to_numpy(), initial=0)).sum()

    def follow_ups(own):
        followed = views["time"].map(lambda time: answers["time"][answers["time"] <= time].max())
        count = since(views, own) if len(own) else 0
        after = (followed == own["time"].max()).sum(), followed.isin(own["time"]).sum()
        return [count > 0, np.log1p(count) / 2, *np.log1p(after)]

    def of_concept(concept):
        own = answers[ASKED[answers["item"], concept] > 0]
        on = views[TAUGHT[views["item"], concept] > 0]
        recency = (1 + (answers["time"] > on["time"].max()).sum()) ** -0.5 if len(on) else 0
        return [len(on) > 0, *np.log1p([len(on), since(on, own)]), recency, *follow_ups(own)]

    count, ratio = since(views, answers), (1 + len(views)) / (1 + len(answers))
    concepts = ASKED[question] @ np.array([of_concept(concept) for concept in range(3)])
    own = follow_ups(answers[answers["item"] == question])
    return [1, count > 0, np.log1p(count), np.log(ratio) / 2, *concepts, *own]


@settings(max_examples=15, deadline=None)
@given(ROWS, ROWS)
def test_the_features_match_a_plain_count_of_earlier_rows(answers, views):
    histories, order = AnswerHistories.in_order(events(answers, 2), 2)
    histories = with_views(histories, events(views), canonical(sparse.csr_array(TAUGHT)))
    questions = Questions(canonical(sparse.csr_array(ASKED)), *[None] * 6)
    found = compute_view_features(questions, histories, histories.as_targets())

    frames = [
        pd.DataFrame(rows, columns=["learner", "item", "time"], dtype=int)
        for rows in (answers, views)
    ]
    for features, place in zip(found, order, strict=True):
        learner, question, time = answers[place]
        earlier = (rows[(rows["learner"] == learner) & (rows["time"] < time)] for rows in frames)
        np.testing.assert_allclose(features, plain(question, *earlier), atol=1e-6)
