"""How often each reason is given, in the top tens of learners who have a history.

python -m experiments.reason_shares DATA_OR_MODEL... [--learners 2000]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

import ackrec
from ackrec.wording import english


def write_keys_as_sentences(path: Path) -> None:
    """Write a translation in which each reason is its own key, so that reasons can be counted."""
    keys = [key.split(".") for key in english().sentences]
    reasons = {key: key for section, key in keys if section == "reasons"}
    path.write_text(tomli_w.dumps({"language": "en", "reasons": reasons}), "utf-8")


def shares(recommender: ackrec.Recommender, learners: int, keys: Path) -> pd.DataFrame:
    """The percentage of rows with each reason, for each kind of list that the data allows."""
    network = recommender.network
    active = network.dataset.ids["learner"][network.histories.activity.lengths > 0]
    users = list(np.random.default_rng(0).permutation(active)[:learners])
    kinds: dict[str, dict] = {"concepts": {}}
    if network.videos:
        kinds["videos"] = {"by": "video"}
    if network.relation("C", "K").nnz:
        kinds["other courses"] = {"other_courses": True}
    counted = {}
    for kind, options in kinds.items():
        rows = recommender.recommend(users, translations=keys, **options)
        reasons = rows["reason"].replace("popular_from_course", "popular")
        counted[kind] = 100 * reasons.value_counts(normalize=True)
        for top in (1, 5):
            is_popular = reasons[rows["rank"] <= top] == "popular"
            counted[kind][f"(popular, in the top {top})"] = 100 * is_popular.mean()
    return pd.DataFrame(counted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+", help="data folders, or trained models")
    parser.add_argument("--learners", type=int, default=2_000)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        write_keys_as_sentences(keys := Path(folder, "keys.toml"))
        for source in args.sources:
            model = ackrec.train(source) if source.is_dir() else ackrec.Recommender.load(source)
            table = shares(model, args.learners, keys).fillna(0).sort_values("concepts")[::-1]
            print(f"{source.stem}\n{table.round(1).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
