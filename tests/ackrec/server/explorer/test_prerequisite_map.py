import re

import networkx as nx
import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from ackrec.server.explorer.prerequisite_map import prerequisite_map


def drawn(graph, planned, goal=None, concepts=100):
    ids = pd.Index([f"k{at}" for at in range(concepts)])
    names = np.array([f"Concept {'long ' * (at % 7)}{at}" for at in range(concepts)], object)
    steps = {concept: step for step, concept in enumerate(planned, 1)}
    return prerequisite_map(graph, ids, names, steps, goal, {})


def points_along(path):
    controls = np.array(re.findall(r"(-?\d+),(-?\d+)", path), float)
    t = np.linspace(0, 1, 30)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return np.vstack([weights @ controls[at : at + 4] for at in range(0, len(controls) - 1, 3)])


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.integers(5, 70))
def test_no_arrow_passes_behind_a_box_or_is_made_up(seed, edges):
    graph = nx.gnm_random_graph(20, edges, seed, directed=True)
    shown = drawn(graph, range(20))
    arrows = nx.DiGraph((int(edge["from"][1:]), int(edge["to"][1:])) for edge in shown["edges"])
    assert set(arrows.edges) <= set(graph.edges)
    assert all(nx.has_path(arrows, *edge) for edge in graph.edges)
    for edge in shown["edges"]:
        x, y = points_along(edge["path"]).T
        [head] = [box for box in shown["nodes"] if box["id"] == edge["to"]]
        assert abs(abs(x[-1] - head["x"] - head["width"] / 2) - head["width"] / 2) < 3
        for box in shown["nodes"]:
            across = (x > box["x"] + 2) & (x < box["x"] + box["width"] - 2)
            down = (y > box["y"] + 2) & (y < box["y"] + box["height"] - 2)
            assert not (across & down).any()


def test_a_long_route_keeps_its_goal_and_says_what_is_left_out():
    shown = drawn(nx.path_graph(70, nx.DiGraph), range(60), goal=59)
    assert {node["step"] for node in shown["nodes"]} == set(range(21, 61))
    assert [node["id"] for node in shown["nodes"] if node["is_goal"]] == ["k59"]
    steps, neighbours = shown["left_out"]
    assert steps.startswith("20 planned concepts for lack of room")
    assert neighbours.startswith("1 neighbouring concept for lack of room")


def test_a_goal_is_drawn_even_if_it_is_met_or_has_no_prerequisite():
    for goal in (1, 50):
        shown = drawn(nx.path_graph(3, nx.DiGraph), [], goal)
        assert [node["id"] for node in shown["nodes"] if node["is_goal"]] == [f"k{goal}"]
    assert drawn(nx.DiGraph(), [4])["nodes"] == []
