"""The text of a small course, and ways to read and change its data folder."""

import pandas as pd

TEXTS = {
    "v1": "An array holds values. An array has a length.",
    "v2": "A stack is built on an array. We call it a pile too.",
    "v3": "A queue differs from a stack. It has a front.",
    "v4": "A heap is a kind of queue.",
}
TERMS = ["array", "stack", "queue", "heap", "pile"]


def table(folder, name):
    return pd.read_csv(folder / f"{name}.csv", dtype=str, keep_default_na=False)


def pairs(folder, name):
    return [" ".join(row[:2]) for row in table(folder, name).to_numpy()]


def ids(folder):
    return table(folder, "concepts")["concept_id"].tolist()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(folder, *lines):
    (folder / "concept_edits.csv").write_text("\n".join(["concept,action,other", *lines]))


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
