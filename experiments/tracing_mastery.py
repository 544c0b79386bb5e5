"""Does mastery agree with a learner's answers, and does it predict their next one?

python -m experiments.tracing_mastery DATA

The tracer trains on three fifths of the learners. The rule's constants were chosen on another
fifth, and the last fifth is tested.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.metrics import log_loss, roc_auc_score

import ackrec
from ackrec.planning.levels import MASTERED, WEAK
from ackrec.tracing.concept_answers import ConceptAnswers
from ackrec.tracing.mastery_rule import mastery_from_answers
from ackrec.tracing.tracer import _Points
from experiments.tracing_reuse import of_learners


def figures(tracer: ackrec.Tracer, test: ackrec.Dataset) -> pd.DataFrame:
    """A row for each answer and concept, with each figure before the answer and after it."""
    cohort = tracer.cohort(history=test)
    questions, histories = cohort.questions, cohort.histories
    pairs = ConceptAnswers.of(histories, tracer._question_concepts(questions))
    if (pairs.moment_end - pairs.moment_start).max() > 1:
        raise SystemExit("Each answer needs a moment of its own.")
    learner, concept = pairs.learner[pairs.pair], pairs.concept[pairs.pair]
    typical = tracer._calibrated.encoder.typical(tracer._assessed[concept])
    asked = histories.question[pairs.moment_start]
    seen = np.append(pairs.moment_start, pairs.moment_end)
    points = _Points(np.tile(learner, 2), seen, np.tile(concept, 2))
    estimates, predicted = tracer._estimates(questions, histories, pairs, points)
    rows = pd.DataFrame(
        {
            "pair": pairs.pair,
            "correct": pairs.moment_right,
            "harder_by": questions.difficulty[asked] - questions.difficulty[typical],
            "mastery after": estimates.mastery,
            "answers alone after": mastery_from_answers(pairs).mastery,
        }
    )
    for name in ("mastery", "answers alone"):
        rows[f"{name} before"] = rows.groupby("pair")[f"{name} after"].shift()
    rows["predicted before"], rows["predicted after"] = np.split(predicted, 2)
    return rows


def measure(rows: pd.DataFrame, name: str) -> dict[str, float]:
    later = rows[rows["pair"].duplicated()]
    before, after, correct = later[f"{name} before"], later[f"{name} after"], later["correct"]
    final = rows.groupby("pair").agg(share=("correct", "mean"), level=(f"{name} after", "last"))
    share, level = final["share"], final["level"]
    return {
        "learner-concept pairs": len(final),
        "all wrong, not weak": ((share == 0) & (level >= WEAK)).sum(),
        "all right, weak": ((share == 1) & (level < WEAK)).sum(),
        "at most a third right, mastered": ((share <= 1 / 3) & (level >= MASTERED)).sum(),
        "at least four fifths right, weak": ((share >= 0.8) & (level < WEAK)).sum(),
        "moves against the answer": ((after - before) * (correct - 0.5) < 0).mean(),
        "AUC": roc_auc_score(correct, before),
        "log loss": log_loss(correct, before),
        "AUC, given the question": roc_auc_score(
            correct, expit(logit(before) - later["harder_by"])
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    dataset = ackrec.load(parser.parse_args().data)
    learners = np.unique(dataset.indices("answers", "user_id"))
    learners = np.random.default_rng(0).permutation(learners)
    tested, _, training = np.split(learners, [len(learners) // 5, 2 * len(learners) // 5])
    tracer = ackrec.train_tracer(of_learners(dataset, training), settings={"refit": False})
    rows = figures(tracer, of_learners(dataset, tested))
    names = "predicted", "mastery", "answers alone"
    print(pd.DataFrame({name: measure(rows, name) for name in names}).round(3).to_string())


if __name__ == "__main__":
    main()
