"""Each learner's mastery in a course, and the concepts that the class finds hard."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.classroom.class_content import ClassContent, Columns
from ackrec.classroom.class_cut import times_of
from ackrec.classroom.class_data import Course
from ackrec.classroom.item_analysis import WRONG_KEY
from ackrec.tracing.concept_answers import ConceptAnswers
from ackrec.tracing.histories import AnswerHistories
from ackrec.tracing.mastery_rule import mastery_from_answers
from ackrec.tracing.thresholds import WEAK
from data_pipeline.graph.timeline import Events, opens_run

if TYPE_CHECKING:
    from ackrec.tracing.tracer import Tracer

FEWEST_LEARNERS = 3  # for a concept to be called hard, or to be blamed for another
HARD_SHARE = 1 / 3  # of a hard concept's learners, at least so many are weak on it
_CAUSE_SHARE = 0.5  # of those, at least so many are weak on the prerequisite that is named
_PRIOR_ANSWERS = 5
_PRIOR_LEARNERS = 5  # in ranking, so that two learners of two do not head the list
NO_MASTERY = pd.DataFrame(
    columns=["member", "concept", "mastery", "answers"], dtype="int64"
).astype({"mastery": float})


def learner_mastery(
    course: Course, answers: pd.DataFrame, content: ClassContent, tracer: "Tracer | None"
) -> pd.DataFrame:
    """member, concept, mastery and answers, wherever a member has answered on a concept.

    `answers` are the course's, oldest first, with `question` as an index.
    """
    if not content.question_concepts[answers["question"].unique()].nnz:
        return NO_MASTERY
    is_right = answers["correct"] > 0
    item = 2 * answers["question"].to_numpy(np.int64) + is_right.to_numpy()
    if "timestamp" in answers:
        moment = np.cumsum(opens_run(times_of(answers)))
    else:
        moment = answers["order"].to_numpy() if "order" in answers else np.arange(len(answers))
    events = Events(answers["member"].to_numpy(), item, moment, "order")
    histories, _ = AnswerHistories.in_order(events, len(course.members))
    pairs = ConceptAnswers.of(histories, content.question_concepts)
    # A learner starts from what the class got right on the concept.
    right, given = (np.bincount(pairs.concept, part) for part in (pairs.right, pairs.answers))
    prior = (right + _PRIOR_ANSWERS * is_right.mean()) / (given + _PRIOR_ANSWERS)
    rows = pd.DataFrame(
        {
            "member": pairs.learner,
            "concept": pairs.concept,
            "mastery": mastery_from_answers(pairs, prior[pairs.concept]).mastery[pairs.last],
            "answers": pairs.answers,
        }
    )
    if (is_partial := answers["credit"].between(0, 1, "neither")).any():
        # Right or wrong says little of marked work, so there the mean mark stands for mastery.
        cells = answers["member"], answers["question"]
        shape = len(course.members), len(content.question_ids)
        marks, partial = (
            sparse.csr_array((values.to_numpy(float), cells), shape) @ content.question_concepts
            for values in (answers["credit"], is_partial)
        )
        at = pairs.learner, pairs.concept
        rows["mastery"] = np.where(partial[at] > 0, marks[at] / pairs.answers, rows["mastery"])
    if tracer is not None:
        user_ids = course.members["user_id"].to_numpy(object)[pairs.learner]
        keys = pd.MultiIndex.from_arrays([user_ids, content.concept_ids[pairs.concept]])
        traced = _traced(course, content, tracer).reindex(keys).to_numpy()
        rows["mastery"] = np.where(np.isnan(traced), rows["mastery"], traced)
    return rows


def _traced(course: Course, content: ClassContent, tracer: "Tracer") -> pd.Series:
    """Mastery by user_id and concept_id, from the course's activity and none that is stored."""
    tables = {**content.dataset.without("views").tables, **course.activity}
    learners = tracer.given_learners(replace(content.dataset, tables=tables))
    found = tracer.practice(learners)
    keys = [learners.user_ids[found.learner], tracer.concept_ids[found.concept]]
    return pd.Series(found.mastery, pd.MultiIndex.from_arrays(keys))


def concept_statistics(
    mastery: pd.DataFrame,
    questions: pd.DataFrame,
    viewed: np.ndarray,
    videos: Columns,
    content: ClassContent,
) -> Columns:
    """A row for each concept that was answered on or is taught, the hardest first.

    `questions` are the course's statistics by index, and `videos` those of the indices `viewed`.
    """
    size, concept = len(content.concept_ids), mastery["concept"].to_numpy()
    is_weak = mastery["mastery"].to_numpy() < WEAK
    learners = np.bincount(concept, minlength=size)
    weak = np.bincount(concept[is_weak], minlength=size)
    asked = content.question_concepts[questions.index.to_numpy()].T
    taught = content.video_concepts[viewed].T
    count = questions["answers"].to_numpy(float)
    answers, viewers = asked @ count, taught @ videos["viewers"]

    usual = weak.sum() / max(learners.sum(), 1)
    hardness = (weak + _PRIOR_LEARNERS * usual) / (learners + _PRIOR_LEARNERS)
    is_hard = (learners >= FEWEST_LEARNERS) & (weak >= np.maximum(HARD_SHARE * learners, 2))
    rewatched = share(taught @ videos["rewatched"], viewers)
    kept = np.flatnonzero((learners > 0) | (taught @ np.ones(len(viewed)) > 0))
    keys = -np.nan_to_num(rewatched), -hardness, learners == 0, ~is_hard
    kept = kept[np.lexsort([key[kept] for key in keys])]

    behind, also_weak = _weak_prerequisites(mastery, kept[is_hard[kept]], content)
    columns = {
        "concept_id": content.concept_ids,
        "name": content.concept_names,
        "learners": learners,
        "answers": answers.astype(np.int64),
        "share_right": share(asked @ (count * questions["share_right"].to_numpy()), answers),
        "mean_mark": share(asked @ (count * questions["mean_mark"].to_numpy()), answers),
        "mastery": share(np.bincount(concept, mastery["mastery"], size), learners),
        "share_weak": share(weak, learners),
        "hard": is_hard,
        "prerequisite_id": np.where(behind < 0, "", content.concept_ids[behind]),
        "prerequisite": np.where(behind < 0, "", content.concept_names[behind]),
        "prerequisite_share_weak": also_weak,
        "wrong_keys": (asked @ (questions["flag"].to_numpy() == WRONG_KEY)).astype(np.int64),
        "share_rewatched": rewatched,
    }
    return {name: values[kept] for name, values in columns.items()}


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, and NaN where the whole is zero."""
    return part / np.where(whole > 0, whole, np.nan)


def _weak_prerequisites(
    mastery: pd.DataFrame, hard: np.ndarray, content: ClassContent
) -> tuple[np.ndarray, np.ndarray]:
    """For each hard concept, the prerequisite on which most of its weak learners are weak too.

    Returns, by concept, that prerequisite or -1, and the share who are weak on it.
    """
    size = len(content.concept_ids)
    behind, also_weak = np.full(size, -1), np.full(size, np.nan)
    row, needed = content.prerequisites[hard].nonzero()
    if not len(row):
        return behind, also_weak
    concept = hard[row]
    cells = mastery["concept"], mastery["member"]
    shape = size, mastery["member"].max() + 1
    weak = sparse.csr_array(((mastery["mastery"] < WEAK).to_numpy(float), cells), shape)
    tried = sparse.csr_array((np.ones(len(mastery)), cells), shape)
    compared = weak[concept].multiply(tried[needed]).sum(axis=1)
    shares = share(weak[concept].multiply(weak[needed]).sum(axis=1), compared)
    is_cause = (compared >= FEWEST_LEARNERS) & (shares >= _CAUSE_SHARE) & (concept != needed)
    for edge in sorted(np.flatnonzero(is_cause), key=lambda edge: shares[edge]):
        behind[concept[edge]], also_weak[concept[edge]] = needed[edge], shares[edge]
    return behind, also_weak
