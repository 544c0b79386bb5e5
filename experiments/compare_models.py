"""Every recommender on the benchmark rows.

    python -m experiments.compare_models FOLDER [--model NAME]... [--row N]... [--seeds 3]

FOLDER holds the data folders mooccube-cs, xuetangx-clicks and mooper. The ACKRec models run with
their defaults, and each baseline with the settings that validated best on that data.
"""

import argparse
from pathlib import Path

import ackrec
from ackrec.recommending.models import MODELS

ROWS = [
    ("mooccube-cs", "replay", "2019-01-01"),
    ("mooccube-cs", "last", None),
    ("mooccube-cs", "period", "2019-01-01"),
    ("xuetangx-clicks", "last", None),
    ("mooper", "last", None),
]
SHOWN = [("sampled", "HR@10"), ("sampled", "NDCG@10"), ("full", "NDCG@10")]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", action="append", choices=MODELS)
    parser.add_argument("--row", action="append", type=int, choices=range(len(ROWS)))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, help="a folder for each row's report")
    given = parser.parse_args()

    for name, split, cutoff in (ROWS[row] for row in given.row or range(len(ROWS))):
        data = ackrec.load(given.folder / name)
        models = [m for m in given.model or MODELS if m != "syllabus" or data.has("course_videos")]
        settings = Path(__file__).with_name("settings") / f"{name}.toml"
        result = ackrec.evaluate(data, models, split, cutoff, settings=settings, seeds=given.seeds)
        print(f"\n{name}, {split}")
        for model, rows in result.metrics.groupby("model", sort=False):
            shown = rows.set_index(["candidates", "metric"]).loc[SHOWN].itertuples()
            cells = (f"{row.value:.3f} ({row.low:.3f}-{row.high:.3f})" for row in shown)
            print(f"| `{model}` |", " | ".join(cells), "|", flush=True)
        if given.out:
            ackrec.write_evaluation(result, given.out / f"{name}-{split}")


if __name__ == "__main__":
    main()
