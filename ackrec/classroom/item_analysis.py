"""Item analysis: how hard each question is, what it tells, and which ones need a look."""

import numpy as np
import pandas as pd
from scipy.special import logit

WRONG_KEY, TOO_HARD, TELLS_NOTHING = "wrong key", "too hard", "tells nothing"
FEWEST_ANSWERS = 20  # for any remark
# The log likelihood ratio from which a key looks wrong, at so many answers. Chance reaches a given
# ratio more often with few answers. docs/results/class.md says how these were chosen.
_KEY_ANSWERS, _KEY_EVIDENCE = (30, 150), (2.5, 1.0)
_HARD_MARK, _LOW_DISCRIMINATION, _EASY_MARK = 0.2, 0.1, 0.95
_Z = 1.645  # a one-sided test at 5%
# Besides wrong keys, only the clearest cases are flagged, so that a teacher can look at them all.
_FLAGGED, _FLAGGED_SHARE = 4, 0.02
_ABILITY_PRIOR_ANSWERS = 5
# The centre and spread of questions in general, which weigh as much as so many of a course's.
_USUAL_DISCRIMINATION, _USUAL_LOGIT, _USUAL_WEIGHT = (0.25, 0.12), (0.7, 1.2), 5
_UNRELATED_SHARE = 0.005  # of questions: those whose marks have nothing to do with ability
_MAD_TO_DEVIATION = 1.4826


def item_statistics(answers: pd.DataFrame) -> pd.DataFrame:
    """Describe each question by its first attempts.

    Args:
        answers: member, question (both numbers), correct and credit, oldest first.

    Returns:
        By question: answers, share_right, discrimination, flag, remark, mean_mark,
        adjusted_discrimination, key_evidence and attempts.
    """
    first = answers.drop_duplicates(["member", "question"])
    questions, question = np.unique(first["question"], return_inverse=True)
    member, mark = first["member"].to_numpy(), first["credit"].to_numpy(float)
    count = np.bincount(question)
    mean_mark = np.bincount(question, mark) / count

    others = np.bincount(member)[member] - 1
    rest = (np.bincount(member, mark)[member] - mark) / np.maximum(others, 1)
    usable = others > 0
    discrimination = _correlations(question[usable], len(count), mark[usable], rest[usable])

    is_trusted = np.ones(len(count), bool)
    for _ in range(2):
        adjusted, compared = _adjusted(member, question, mark, mean_mark, is_trusted)
        evidence = _key_evidence(adjusted, mean_mark, compared)
        is_wrong = evidence >= np.interp(compared, _KEY_ANSWERS, _KEY_EVIDENCE)
        # A hard question that is reversed looks like an easy one, so only its sign can tell.
        is_wrong |= (compared >= _KEY_ANSWERS[-1]) & (adjusted * np.sqrt(compared) < -_Z)
        # A wrong key blurs the others' figures, so the second round goes without the worst.
        worst = np.argsort(-evidence)[: max(len(count) // 4, 1)]
        is_trusted[worst[is_wrong[worst]]] = False
    remark, flag = _remarks(adjusted, mean_mark, count, compared, is_wrong)
    columns = {
        "answers": count,
        "share_right": np.bincount(question, first["correct"]) / count,
        "discrimination": discrimination,
        "flag": flag,
        "remark": remark,
        "mean_mark": mean_mark,
        "adjusted_discrimination": adjusted,
        "key_evidence": evidence,
        "attempts": np.bincount(answers["question"])[questions],
    }
    return pd.DataFrame(columns, questions)


def _adjusted(
    member: np.ndarray,
    question: np.ndarray,
    mark: np.ndarray,
    mean_mark: np.ndarray,
    is_trusted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each question's correlation with ability on the trusted others, and over how many learners.

    Learners answer different questions, so ability is measured against each question's mean.
    """
    counts = is_trusted[question].astype(float)
    above = (mark - mean_mark[question]) * counts
    others = np.bincount(member, counts)[member] - counts
    ability = (np.bincount(member, above)[member] - above) / (others + _ABILITY_PRIOR_ANSWERS)
    usable, size = others > 0, len(mean_mark)
    correlations = _correlations(question[usable], size, mark[usable], ability[usable])
    return correlations, np.bincount(question[usable], minlength=size)


def _correlations(group: np.ndarray, groups: int, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Pearson's correlation in each group; NaN with under three rows, or if a side is constant."""
    count = np.bincount(group, minlength=groups)
    x, y = (side - np.bincount(group, side, groups)[group] / count[group] for side in (x, y))
    xy, xx, yy = (np.bincount(group, product, groups) for product in (x * y, x * x, y * y))
    is_defined = (count >= 3) & (xx > 1e-12) & (yy > 1e-12)
    return np.where(is_defined, xy / np.sqrt(np.where(is_defined, xx * yy, 1)), np.nan)


def _key_evidence(discrimination: np.ndarray, mark: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The log of how much better each question fits the course's others with its marks reversed.

    Reversing negates both the discrimination and the logit of the mean mark. NaN where too few
    have answered, or where the stronger learners clearly do better.
    """
    is_judged = count >= FEWEST_ANSWERS
    count = np.maximum(count, 1)
    error = 1 / np.sqrt(count)
    ease = logit((mark * count + 0.5) / (count + 1))
    centre, spread = _typical(discrimination[is_judged], *_USUAL_DISCRIMINATION)
    ease_centre, ease_spread = _typical(ease[is_judged], *_USUAL_LOGIT)
    # The spread holds the error of a typical question, so only a larger error adds to it.
    typical_error = np.median(error[is_judged]) if is_judged.any() else 0
    spreads = np.sqrt(spread**2 + np.maximum(error**2 - typical_error**2, 0))
    observed = np.nan_to_num(discrimination)

    def log_likelihood(sign: int) -> np.ndarray:
        related = _log_normal(sign * observed, max(centre, 0), np.maximum(spreads, error))
        unrelated = np.log(_UNRELATED_SHARE) + _log_normal(observed, 0, error)
        return np.logaddexp(related, unrelated) + _log_normal(sign * ease, ease_centre, ease_spread)

    return np.where(is_judged & (observed < error), log_likelihood(-1) - log_likelihood(1), np.nan)


def _typical(values: np.ndarray, centre: float, spread: float) -> tuple[float, float]:
    """A robust centre and spread of the values, drawn towards the given ones if they are few."""
    values = values[~np.isnan(values)]
    if not len(values):
        return centre, spread
    median, weight = np.median(values), len(values) / (len(values) + _USUAL_WEIGHT)
    deviation = _MAD_TO_DEVIATION * np.median(np.abs(values - median))
    variance = weight * deviation**2 + (1 - weight) * spread**2
    return float(weight * median + (1 - weight) * centre), float(np.sqrt(variance))


def _log_normal(values: np.ndarray, centre: float, spread: float | np.ndarray) -> np.ndarray:
    return -(((values - centre) / spread) ** 2) / 2 - np.log(spread)


def _remarks(
    discrimination: np.ndarray,
    mark: np.ndarray,
    count: np.ndarray,
    compared: np.ndarray,
    is_wrong: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each question's remark, and its flag: the remark again, if it is among the clearest."""
    centre, _ = _typical(discrimination[compared >= FEWEST_ANSWERS], *_USUAL_DISCRIMINATION)
    # Both are in standard errors.
    hardness = (_HARD_MARK - mark) * np.sqrt(count / (_HARD_MARK * (1 - _HARD_MARK)))
    dullness = (centre - discrimination) * np.sqrt(compared)
    is_hard = (count >= FEWEST_ANSWERS) & (hardness > _Z)
    # Nearly every question is put to this test, so it is stricter. An easy one may be meant so.
    is_dull = (discrimination < _LOW_DISCRIMINATION) & (dullness > 2 * _Z) & (mark < _EASY_MARK)
    is_dull &= compared >= FEWEST_ANSWERS
    remark = np.select([is_wrong, is_hard, is_dull], [WRONG_KEY, TOO_HARD, TELLS_NOTHING], "")
    clarity = np.select([is_wrong, is_hard, is_dull], [0, hardness, dullness], 0)
    most = max(_FLAGGED, int(_FLAGGED_SHARE * len(mark)))
    is_flagged = is_wrong.copy()
    is_flagged[np.argsort(-clarity, kind="stable")[:most]] = True
    return remark, np.where(is_flagged, remark, "")
