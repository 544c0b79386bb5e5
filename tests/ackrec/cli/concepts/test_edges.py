"""Checking given pairs, and joining inferred prerequisites to the user's."""

import networkx as nx
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import ackrec
from data_pipeline.concepts.teachers_edges import EDGE_COLUMNS, ENDS, join_edges
from tests.ackrec.cli.concepts.folders import (
    edit,
)


def test_every_pair_gets_a_number_in_its_order(data):
    edit(data, "heap,needs,pile")
    asked = [("array", "Stacks"), ("zzz", "heap"), ("array", "Stacks"), ("pile", "heap")]
    audited = ackrec.find_prerequisites(data, pd.DataFrame(asked, columns=ENDS))

    assert list(audited) == EDGE_COLUMNS
    assert list(map(tuple, audited[ENDS].to_numpy())) == asked
    assert audited["confidence"].between(0, 1).all() and audited["confidence"][3] == 1
    assert audited["confidence"][0] == audited["confidence"][2] > audited["confidence"][1]


EDGES = st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5)).filter(lambda e: e[0] < e[1]))


@given(EDGES, EDGES, st.permutations("abcdef"))
def test_joined_edges_keep_the_users_and_have_no_cycle(own, inferred, order):
    own = [("abcdef"[a], "abcdef"[b]) for a, b in sorted(own)]
    inferred = [(order[a], order[b], 0.9, "") for a, b in sorted(inferred)]
    joined = join_edges(
        pd.DataFrame(own, columns=ENDS), pd.DataFrame(inferred, columns=EDGE_COLUMNS), {}
    )
    graph = nx.DiGraph(joined[ENDS].to_numpy().tolist())

    assert nx.is_directed_acyclic_graph(graph) and set(own) <= set(graph.edges)
    if own:
        assert set(graph.edges) - set(own) <= set(nx.transitive_reduction(graph).edges)
