"""Fit the Bloom labeller's weights, and measure it on objectives that had no part in them.

python -m experiments.tracing_bloom objectives.csv [--write]

The file is the one released by Li et al., EDM 2022 (github.com/SteveLEEEEE/EDM2022CLO).
"""

import argparse
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.svm import LinearSVC

import ackrec
from ackrec.tracing import bloom
from ackrec.tracing.bloom import labeller, objectives

KEPT_TERMS = 5_000
HEADER = (
    "# Weights, in hundredths, for: remember understand apply analyze evaluate create.\n"
    "# Fitted by experiments/tracing_bloom.py to objectives labelled by Li et al., EDM 2022.\n"
)


def read(path: Path) -> pd.DataFrame:
    """The single-level objectives. A text's checksum picks its tenth, so copies stay together."""
    table = pd.read_csv(path).dropna(subset="Learning_outcome")
    marks = table[[level.title() for level in bloom.LEVELS]].notna().to_numpy()
    frame = pd.DataFrame({"text": table["Learning_outcome"], "level": marks.argmax(axis=1)})
    frame = frame[marks.sum(axis=1) == 1]
    words = [labeller.english_words(labeller.normalised(text)) for text in frame["text"]]
    return frame.assign(words=words, tenth=[zlib.crc32(" ".join(w).encode()) % 10 for w in words])


def write_weights(training: pd.DataFrame) -> None:
    counter = CountVectorizer(analyzer=objectives.terms, min_df=3)
    present = counter.fit_transform(training["words"])
    model = LinearSVC(C=0.1, fit_intercept=False, random_state=0)
    strength = np.abs(model.fit(present, training["level"]).coef_).max(axis=0)
    kept = np.sort(np.argsort(-strength)[:KEPT_TERMS])
    weights = (100 * model.fit(present[:, kept], training["level"]).coef_.T).round().astype(int)
    rows = zip(counter.get_feature_names_out()[kept], weights, strict=True)
    lines = "".join("\t".join([term, *map(str, row)]) + "\n" for term, row in rows)
    path = Path(objectives.__file__).with_name(objectives.WEIGHTS_FILE)
    path.write_text(HEADER + lines, encoding="utf-8")


def accuracy(frame: pd.DataFrame) -> float:
    questions = pd.DataFrame({"question_id": range(len(frame)), "text": frame["text"].to_numpy()})
    found = ackrec.bloom_levels({"questions": questions})["level"].to_numpy()
    return float(np.mean(found == np.array(bloom.LEVELS)[frame["level"]]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objectives", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    parser.add_argument("--part", choices=("validation", "test"), default="test")
    arguments = parser.parse_args()
    frame = read(arguments.objectives)
    if arguments.write:
        write_weights(frame[frame["tenth"] >= 3])
    part = (
        frame[frame["tenth"] == 2] if arguments.part == "validation" else frame[frame["tenth"] < 2]
    )
    print(f"{arguments.part}: accuracy {accuracy(part):.3f} on {len(part):,} objectives")


if __name__ == "__main__":
    main()
