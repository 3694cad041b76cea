"""Fields that go with the label as a site, a treatment or a family would. Only the user can say what they are."""

from collections.abc import Iterator
from itertools import combinations, permutations
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.identifiers import MAX_FAMILY
from neurocause.cohort.questions import Question
from neurocause.cohort.values import spelling_key
from neurocause.cohort.vocabulary import is_known_measure, kind_of
from neurocause.evaluation.overlap import fold_groups
from neurocause.features.leaks import SUSPECT
from neurocause.features.separation import is_commonest
from neurocause.tasks.survival import Survival
from neurocause.tasks.task import Task

_ALPHA = 0.003  # for a table, and each way of going with the label
_MAX_CODES = 12
_WITH_FOLLOW_UP, _MIN_FOLLOWED = 0.5, 20  # a rank correlation, and the rows behind it
# Balanced accuracies. A yes or no is more often a real risk factor than a category with other names is.
_TELLING_CATEGORY, _TELLING_FLAG, _TELLING_RATING = 0.55, 0.62, 0.93
_YES_NO = {"yes", "no", "y", "n", "true", "false", "present", "absent", "positive", "negative", "0", "1"}
_IGNORE = {"If it follows from the diagnosis, or was recorded later": {"Role": "ignore"}}
_ADJUST = {"If it is a site, scanner, batch or way of recruitment": {"Role": "confounder"}}
_KEEP = {"If it is a fair predictor": {"Role": "feature"}}
LEAK_OR_FEATURE: dict[str, dict[str, Any]] = _IGNORE | _KEEP


def suspect_questions(cohort: Cohort, passed_over: list[str]) -> Iterator[Question]:
    """About the features of a labelled cohort that neither their name nor a Role vouches for."""
    schema, task = cohort.schema, cohort.task
    strata = list(task.classes) or [f"the group “{name}”" for name in task.strata_names]
    vouched = {*schema.declared_features, *passed_over}
    vouched |= {name for name in schema.cognitive_tests if kind_of(name) != "doubtful"}
    names = [name for name in schema.features if name not in vouched and not is_known_measure(name)]
    # One row per class of a person or family, so that the tests count what is independent.
    rows = cohort.rows[names].groupby([fold_groups(cohort), cohort.labels]).first()
    labels = rows.index.get_level_values(1).to_numpy()
    for name in names:
        recorded = rows[name].notna().to_numpy()
        if len(set(labels[recorded])) > 1 and rows[name].nunique() > 1:
            field = _Field(rows[name][recorded], labels[recorded], strata, _ALPHA / len(names), schema.target)
            question = field.one_sided() or field.category() or field.later() or field.shared()
            if question := question or _of_follow_up(cohort.rows[name], task):
                yield question


def _of_follow_up(cells: pd.Series, task: Task) -> Question | None:
    """A risk factor goes with the time of an event, but not with how long the others were followed."""
    if not isinstance(task, Survival) or not pd.api.types.is_numeric_dtype(cells):
        return None
    pair = pd.DataFrame({"field": cells.to_numpy(), "time": task.times})
    correlations = [
        pair[rows].corr("spearman", _MIN_FOLLOWED).to_numpy()[0, 1] for rows in (task.events > 0, task.events == 0)
    ]
    if not (np.abs(correlations) >= _WITH_FOLLOW_UP).all():
        return None
    finding = "it goes with the length of follow-up, also in those with no event, as a count of visits would."
    return Question(str(cells.name), finding, LEAK_OR_FEATURE)


class _Field:
    """Each method is one way of going with the label, at significance `alpha`."""

    def __init__(self, cells: pd.Series, labels: np.ndarray, classes: list[str], alpha: float, target: str) -> None:
        self.target = target
        self.name, self.values, self.alpha = str(cells.name), cells.to_numpy(), alpha
        self.is_number = pd.api.types.is_numeric_dtype(cells)
        present, self.labels = np.unique(labels, return_inverse=True)
        self.classes = [classes[label] for label in present]
        self.codes, self.distinct = pd.factorize(self.values, sort=True)

    def one_sided(self) -> Question | None:
        """As a drug, a rating or a time to an event is: one value for most of a class, and something that another
        class all but never has."""
        usual, value = is_commonest(self.codes), self.distinct[np.bincount(self.codes).argmax()]
        counts = self._table(usual.astype(int))
        shares = counts / counts.sum(axis=0)
        is_inner = self.is_number and self.distinct[0] < value < self.distinct[-1]
        if shares[1].max() < 0.5 or is_inner or (not self.is_number and len(self.distinct) > 2):
            return None
        for side, (one, other) in ((side, pair) for side in (0, 1) for pair in permutations(range(len(shares.T)), 2)):
            is_rare = shares[side, other] <= shares[side, one] / 8 and shares[side, one] >= 0.1
            if is_rare and stats.fisher_exact(counts[:, [one, other]]).pvalue < self.alpha:
                shown = f"{value:g}" if self.is_number else value
                finding = (
                    f"it is {shown if side else f'other than {shown}'} in {shares[side, one]:.0%} of "
                    f"{self.classes[one]} and {shares[side, other]:.0%} of {self.classes[other]}, as a treatment or "
                    "a rating of the disease would be."
                )
                return Question(self.name, finding, _IGNORE | _ADJUST | _KEEP)
        return None

    def category(self) -> Question | None:
        """Text, two values, calendar years, or a few numbers that are codes and not amounts."""
        is_year = self.is_number and self.distinct[0] >= 1950 and self.distinct[-1] <= 2050
        if self.is_number and len(self.distinct) > _MAX_CODES and not is_year:
            return None
        counts = self._table(self.codes)
        shares = counts / counts.sum(axis=0)
        accuracy = max(np.maximum(one, other).sum() / 2 for one, other in combinations(shares.T, 2))
        is_flag = len(counts) == 2 and (self.is_number or {*map(spelling_key, self.distinct)} <= _YES_NO)
        test = stats.chi2_contingency(counts, correction=False)
        if test.pvalue >= self.alpha or accuracy < (_TELLING_FLAG if is_flag else _TELLING_CATEGORY):
            return None
        is_amount = self.is_number and len(counts) > 2 and not is_year and self._is_monotone(counts)
        if is_amount and accuracy < (SUSPECT if len(counts) <= len(self.classes) else _TELLING_RATING):
            return None
        finding = f"its {len(counts)} values go with {self.target} (balanced accuracy {accuracy:.0%})."
        return Question(self.name, finding, _ADJUST | _IGNORE | _KEEP)

    def later(self) -> Question | None:
        if self.is_number and kind_of(self.name) == "doubtful" and self._trend().pvalue < self.alpha:
            finding = f"it goes with {self.target}, and by its name may have been measured later or follow from it."
            return Question(self.name, finding, LEAK_OR_FEATURE)
        return None

    def shared(self) -> Question | None:
        """People with the same number have the same class, and those with the next number do not."""
        is_whole = self.is_number and (self.distinct % 1 == 0).all()
        if not is_whole or len(self.distinct) <= _MAX_CODES:
            return None
        # A pile at an assay's limit is no family.
        rows = np.flatnonzero(np.bincount(self.codes)[self.codes] <= MAX_FAMILY)
        rows = rows[np.lexsort([np.random.default_rng(0).random(len(rows)), self.codes[rows]])]
        ties, agree = np.diff(self.codes[rows]) == 0, np.diff(self.labels[rows]) == 0
        table = [[(pairs & agree).sum(), (pairs & ~agree).sum()] for pairs in (ties, ~ties)]
        if stats.fisher_exact(table, alternative="greater").pvalue >= self.alpha:
            return None
        answers = {"If it numbers families or other groups": {"Role": "group"}} | _KEEP
        return Question(self.name, f"participants who share a value of it agree in {self.target}.", answers)

    def _is_monotone(self, counts: np.ndarray) -> bool:
        """Whether the share of the last class, against the first, could rise or fall steadily with the value."""
        pair = counts[:, [0, -1]][counts[:, [0, -1]].sum(axis=1) > 0]
        sizes, overall = pair.sum(axis=1), pair[:, 1].sum() / pair.sum()
        shares = pair[:, 1] / sizes
        fits = (optimize.isotonic_regression(shares, weights=sizes, increasing=way).x for way in (True, False))
        misfit = min(sizes @ (shares - fit) ** 2 for fit in fits) / (overall * (1 - overall))
        return bool(stats.chi2.sf(misfit, max(len(pair) - 2, 1)) >= self.alpha)

    def _table(self, codes: np.ndarray) -> np.ndarray:
        """(codes, classes) people."""
        counts = np.zeros((max(codes.max() + 1, 2), len(self.classes)), dtype=int)
        np.add.at(counts, (codes, self.labels), 1)
        return counts

    def _trend(self) -> Any:
        return stats.kruskal(*(self.codes[self.labels == label] for label in range(len(self.classes))))
