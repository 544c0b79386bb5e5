"""What do views add to the default tracer?

python -m experiments.tracing_views [DATA]

Without DATA it uses the sample platform. It trains on fold 1 of `kt evaluate`, with and without
views, and scores that fold's validation and test learners.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

import ackrec
from ackrec.tracing.models import DEFAULT_MODEL, TRACERS
from ackrec.tracing.training import fit_tracer, tracing_data
from ackrec.training.run import Run
from data_pipeline.graph.answer_splits import split_answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--learners", type=int, default=4000, help="of the sample platform")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-id-vectors", dest="id_vectors", action="store_false")
    arguments = parser.parse_args()
    dataset = tracing_data(arguments.data or ackrec.sample(learners=arguments.learners))
    [fold] = split_answers(dataset, "learners", 0, [1])
    assert fold.validation is not None
    training, validation, test = (
        dataset.keep({"answers": rows}) for rows in (fold.train, fold.validation, fold.test)
    )
    scored = {"validation": validation, "test": test, "test, views withheld": test.without("views")}
    rows = []
    for views in (False, True):
        given = {"views": views, "id_vectors": arguments.id_vectors}
        settings = TRACERS.settings([DEFAULT_MODEL], given)[DEFAULT_MODEL]
        for seed in range(arguments.seeds):
            tracer = fit_tracer(training, DEFAULT_MODEL, settings, Run(seed), validation)
            for name, part in scored.items():
                predicted = tracer.predict(part)
                pair = predicted["correct"], predicted["probability"]
                rows.append((name, views, roc_auc_score(*pair), log_loss(*pair)))
    figures = pd.DataFrame(rows, columns=["learners", "views", "AUC", "log_loss"])
    print(figures.groupby(["learners", "views"]).agg(["mean", "std"]).round(4).to_string())


if __name__ == "__main__":
    main()
