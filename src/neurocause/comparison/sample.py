"""Who takes part in a comparison, and whether they are enough for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.formats.rows import column_key
from neurocause.comparison.by import By
from neurocause.comparison.covariates import NONE, covariate_table, default_covariates
from neurocause.errors import InputError, some
from neurocause.evaluation.baselines import LENGTH
from neurocause.evaluation.overlap import fold_groups, people
from neurocause.statistics.design import Design
from neurocause.statistics.sandwich import Regression

MIN_PER_GROUP, MIN_CHANGING, MIN_FOR_SCORE = 5, 6, 10  # five pairs cannot reach p = 0.05 in any test of signs
_MIN_SPARE = 3  # rows beyond the model's terms
# Shares of the compared column's variance that the covariates leave.
_INSEPARABLE, _ENTANGLED = 0.02, 0.3
_MIN_RECORDED = 0.5  # the share of rows with a covariate that is used by default
_MAX_CODES = 6


class TooFew(InputError):
    """Of participants."""


@dataclass(frozen=True)
class Sample:
    """The rows of a `cohort` that have what is tested, the column `by` and all `covariates`.

    `within` is as in `Design`. `allows_for_length` says whether the length of series is to join the covariates.
    """

    cohort: Cohort
    by: By
    covariates: pd.DataFrame
    within: bool
    allows_for_length: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, cohort: Cohort, by: By, asked: Sequence[str] | None, within: bool | None, of_networks: bool
    ) -> "Sample":
        """With the covariates that were `asked` for, or else the default ones."""
        names = default_covariates(cohort, by.column, of_networks) if asked is None else asked
        table, notes = covariate_table(cohort, names), []
        if asked is None:
            rare = [name for name in table if table[name].notna().mean() < _MIN_RECORDED]
            notes = [f"{name} is not allowed for, as most rows lack it." for name in rare]
            table = table.drop(columns=rare)
        for name in table:
            cohort = cohort.without(table[name][cohort.rows.index].isna().to_numpy(), f"no {name}, a covariate")
        within = _is_within(cohort, by) if within is None else within
        if within:
            is_alone = ~pd.Series(people(cohort)).duplicated(keep=False).to_numpy()
            cohort = cohort.without(is_alone, "one visit, and participants are compared with themselves")
        table = table.loc[cohort.rows.index]
        table = table.loc[:, table.nunique() > 1]
        notes += [
            f'{name} is allowed for as a number. If its values are codes, give it "Levels".'
            for name, cells in table.select_dtypes("number").items()
            if 2 < cells.nunique() <= _MAX_CODES and (cells % 1 == 0).all()
        ]
        sample = cls(cohort, by, table, within, LENGTH in names, tuple(notes))
        sample._require_enough()
        if asked is None and within:
            sample = sample._without_time()
        return sample.allowing_for(sample.covariates)

    def allowing_for(self, covariates: pd.DataFrame) -> "Sample":
        """With these `covariates`, once it is known that they can be told from what is compared."""
        sample, place = replace(self, covariates=covariates), f"{self.cohort.path}, column {self.by.column}"
        if sample.left_by(covariates) >= _INSEPARABLE:
            return sample
        design = sample.design
        rows = len(design) - len(set(design.participants)) if design.within else len(design)
        if rows < np.linalg.matrix_rank(design.covariates) + len(design.contrasts) + _MIN_SPARE:
            terms = (
                name if pd.api.types.is_numeric_dtype(cells) else f"{name} ({cells.nunique()} categories)"
                for name, cells in covariates.items()
            )
            raise TooFew(
                f"{place}: {sample.participants} participants are too few to allow for {some(terms)}. "
                f"Add participants, or give fewer with --covariates.{self._left_out}"
            )
        alone = [name for name in covariates if self.left_by(covariates[[name]]) < _INSEPARABLE]
        others = ",".join(column_key(name) for name in covariates if alone and name not in alone)
        raise InputError(
            f"{place}: it cannot be separated from the covariate {' or '.join(alone) or ' and '.join(covariates)}, "
            f"which all but gives it. No test can tell their effects apart. With --covariates {others or NONE} they "
            "are compared all the same, and a finding may be due to either."
        )

    def left_by(self, covariates: pd.DataFrame) -> float:
        """The share of the compared column's variance that some `covariates` leave, in the worst-off contrast."""
        design, everyone = self.design_with(covariates, by_site=False), np.ones(len(covariates), dtype=bool)
        return min(Regression(design, contrast, everyone).unexplained for contrast in design.contrasts)

    def design_with(self, covariates: pd.DataFrame, by_site: bool = True) -> Design:
        """With other `covariates`. Shuffles keep to the sites if `by_site`, and if those do not give the groups."""
        return Design(
            self.by.cells(self.cohort),
            covariates,
            participants=self._links[0],
            families=self._links[1],
            sites=self.cohort.sites if by_site and self.sites_are_mixed else None,
            within=self.within,
        )

    @cached_property
    def design(self) -> Design:
        return self.design_with(self.covariates)

    @cached_property
    def sites_are_mixed(self) -> bool:
        sites = self.cohort.sites
        return sites.nunique() > 1 and self.left_by(sites.fillna("").to_frame()) >= _INSEPARABLE

    @property
    def participants(self) -> int:
        return len(np.unique(self._links[0]))

    @property
    def changing(self) -> int:
        """How many participants have more than one value of what is compared."""
        return int(_changes(self.by.cells(self.cohort), self._links[0]).sum())

    @property
    def warnings(self) -> list[str]:
        warnings, column, site = [], self.by.column, self.cohort.schema.site
        if (left := self.left_by(self.covariates)) < _ENTANGLED:
            warnings.append(
                f"The covariates explain {1 - left:.0%} of {column}, so the tests rest on few people and have little "
                "power."
            )
        returned = int((np.bincount(self._links[0]) > 1).sum())
        if self.by.groups and not self.within and self.changing >= MIN_CHANGING and self.changing > returned / 2:
            warnings.append(
                f"{column} changes in {self.changing} of the {returned} participants with several visits, but visits "
                "are pooled, so effects include how those who came back differ from the rest. --within compares each "
                "with themselves."
            )
        if self.cohort.sites.nunique() > 1 and site not in (column, *self.covariates):
            if self.within:
                if moved := _changes(self.cohort.sites, self._links[0]).sum():
                    warnings.append(
                        f"{site} changes between the visits of {moved} participants and is no covariate, so a finding "
                        "may be due to it."
                    )
            elif self.sites_are_mixed:
                warnings.append(
                    f"{site} is no covariate, so effects and intervals include what differs between sites. "
                    "P-values do not: they come from shuffles within sites."
                )
            else:
                warnings.append(f"{column} cannot be separated from {site}, so a finding may be due to either.")
        return warnings

    @cached_property
    def _links(self) -> tuple[np.ndarray, np.ndarray]:
        return people(self.cohort), fold_groups(self.cohort)

    @property
    def _left_out(self) -> str:
        reasons = self.cohort.excluded["reason"].value_counts()
        return f" Left out: {some((f'{n} ({why})' for why, n in reasons.items()), 3)}." if len(reasons) else ""

    def _without_time(self) -> "Sample":
        """From one visit to the next, age may only be another name for the visit."""
        age = self.cohort.schema.trait("age")
        if age not in self.covariates or not _changes(self.covariates[age], self._links[0]).any():
            return self
        # Uneven intervals tell age from the visit, but the effect would then be that of an interval of no length.
        ages = self.covariates[age]
        left = min(self.left_by(own.to_frame()) for own in (ages, ages.groupby(self._links[0]).rank()))
        if left >= _ENTANGLED and not self.by.is_the_visit(self.cohort):
            return self
        note = (
            f"{age} is not allowed for: within a participant it goes with {self.by.column}, so effects include ageing."
        )
        return replace(self, covariates=self.covariates.drop(columns=age), notes=(*self.notes, note))

    def _require_enough(self) -> None:
        cells, linked = self.by.cells(self.cohort), self.cohort.schema.with_role("group")
        counted = f"groups of participants (by {some(linked)})" if linked else "participants"
        if not self.by.groups and cells.nunique() == 1:
            raise TooFew(f"{self.cohort.path}, column {self.by.column}: all have one value.{self._left_out}")
        rows, needed, advice = np.ones(len(cells), dtype=bool), MIN_PER_GROUP if self.by.groups else MIN_FOR_SCORE, ""
        if self.within:
            rows = (cells.groupby(self._links[0]).transform("nunique") > 1).to_numpy()
            needed, counted, advice = MIN_CHANGING, f"{counted} in whom it changes", ", pool the visits with --pooled"
        sides = {f"group {name}": (cells == name).to_numpy() for name in self.by.groups} or {"it": rows}
        counts = {name: len(set(self._links[1][rows & own])) for name, own in sides.items()}
        advice += ", or leave the group out with --classes" if len(sides) > 2 else ""
        if problems := [
            f"{self.cohort.path}, column {self.by.column}: {name} has {count} usable {counted}, too few to compare, "
            f"which needs {needed}. Add participants{advice}.{self._left_out}"
            for name, count in counts.items()
            if count < needed
        ]:
            raise TooFew(*problems)


def _changes(cells: pd.Series, participants: np.ndarray) -> pd.Series:
    """Whether each participant has more than one value."""
    return cells.groupby(participants).nunique() > 1


def _is_within(cohort: Cohort, by: By) -> bool:
    """Visits are paired however few came back, since pooling would show who came back as a change."""
    changes = _changes(by.cells(cohort), people(cohort))
    return bool(changes.mean() > 0.5 or (changes.sum() >= MIN_CHANGING and by.is_the_visit(cohort)))
