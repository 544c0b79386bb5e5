"""The model of risk: a logistic regression, blended with boosted trees where the past is large."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

from ackrec.classroom.risk.rule import rule_log_odds

_FEWEST_LEARNERS = 20
_FEWEST_OF_EACH_LABEL = 5
_FEWEST_LEARNERS_FOR_TREES = 1_000
_MOST_TREE_SHARE = 0.7
_LEARNERS_FOR_HALF_OF_IT = 2_000
_MOST_ROWS = 60_000
_INVERSE_PENALTY = 0.02
_MOST_DEVIATIONS = 4
_THREADS = ThreadpoolController()  # made once, since it searches every loaded library


@dataclass(frozen=True, eq=False)
class Examples:
    """Members of one course at one time, and what became of them."""

    course_id: str
    features: pd.DataFrame  # indexed by member
    labels: np.ndarray

    @classmethod
    def known(cls, course_id: str, features: pd.DataFrame, labels: np.ndarray) -> "Examples":
        """Those with a label, given the labels of all the course's members."""
        return cls(course_id, features, labels[features.index]).where(
            ~np.isnan(labels[features.index])
        )

    def where(self, is_kept: np.ndarray) -> "Examples":
        return Examples(self.course_id, self.features[is_kept], self.labels[is_kept])


def count_learners(examples: Sequence[Examples], label: int | None = None) -> int:
    """How many distinct members there are, or how many have had a label."""
    members: dict[str, set[int]] = {}
    for part in examples:
        index = part.features.index if label is None else part.features.index[part.labels == label]
        members.setdefault(part.course_id, set()).update(index.tolist())
    return sum(map(len, members.values()))


def are_enough(examples: Sequence[Examples]) -> bool:
    """Whether a model can be learned from these."""
    rarer = min(count_learners(examples, label) for label in (0, 1))
    return count_learners(examples) >= _FEWEST_LEARNERS and rarer >= _FEWEST_OF_EACH_LABEL


class RiskModel:
    """Learns the chance of trouble from examples. The same examples give the same model.

    Args:
        examples: For which `are_enough` holds.
        columns: The features to read.
        rule_share: How much of the log odds comes from the rule, moved to the examples' level.
    """

    def __init__(
        self, examples: Sequence[Examples], columns: Sequence[str], rule_share: float = 0
    ) -> None:
        features = pd.concat([part.features for part in examples], ignore_index=True)
        labels = np.concatenate([part.labels for part in examples])
        if len(labels) > _MOST_ROWS:
            # Evenly through each label, so that a rare one is kept.
            kept = np.argsort(labels, kind="stable")[:: -(-len(labels) // _MOST_ROWS)]
            kept = np.union1d(kept, [labels.argmin(), labels.argmax()])
            features, labels = features.iloc[kept], labels[kept]
        varied = [name for name in columns if features[name].min() < features[name].max()]
        self.columns = varied or ["has_begun"]
        self.rule_share = rule_share
        self.rule_shift = logit(labels.mean()) - rule_log_odds(features).mean()

        values = self._values(features)
        self.mean, self.deviation = np.nanmean(values, axis=0), np.nanstd(values, axis=0) + 1e-6
        self.linear = LogisticRegression(C=_INVERSE_PENALTY, max_iter=500)
        self.trees, learners = None, count_learners(examples)
        self.tree_share = _MOST_TREE_SHARE * learners / (learners + _LEARNERS_FOR_HALF_OF_IT)
        # More threads would change the sums, and gain little on so few rows.
        with _THREADS.limit(limits=1):
            self.linear.fit(self._standard(values), labels)
            if learners >= _FEWEST_LEARNERS_FOR_TREES:
                self.trees = _new_trees().fit(values, labels)

    def risk(self, features: pd.DataFrame, rule: np.ndarray) -> np.ndarray:
        """The risk for each row, given the rule's log odds for it."""
        values = self._values(features)
        with _THREADS.limit(limits=1):
            log_odds = self.linear.decision_function(self._standard(values))
            if self.trees is not None:
                log_odds += self.tree_share * (self.trees.decision_function(values) - log_odds)
        return expit((1 - self.rule_share) * log_odds + self.rule_share * (rule + self.rule_shift))

    def _values(self, features: pd.DataFrame) -> np.ndarray:
        # A column that only the examples have says how they differ from the present.
        values = features.reindex(columns=self.columns, fill_value=0).to_numpy(float)
        return np.sign(values) * np.log1p(np.abs(values))

    def _standard(self, values: np.ndarray) -> np.ndarray:
        standard = (values - self.mean) / self.deviation
        return np.nan_to_num(standard.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))


def _new_trees() -> HistGradientBoostingClassifier:
    return HistGradientBoostingClassifier(
        max_iter=200,
        learning_rate=0.05,
        max_leaf_nodes=24,
        l2_regularization=20,
        min_samples_leaf=100,
        max_features=0.15,
        max_bins=63,
        early_stopping=False,
        random_state=0,
    )
