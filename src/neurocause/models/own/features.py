"""The X that a user's estimator gets. It never has a gap."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import sklearn

from neurocause.models.fields import Fields
from neurocause.models.own.parts import is_from_scikit_learn, parts, tags
from neurocause.statistics.scaling import Scaling

_PLACEHOLDER = 1.0  # survives a logarithm and a division


@dataclass(frozen=True)
class TableFeatures:
    """From a table of fields to a data frame with the same names.

    columns       the fields, in order. One that `fields` lacks is a constant, so that an estimator can still name it
    fills         what stands for a gap: the mean, or the commonest category
    standardised  whether numbers are standardised, or keep their units
    as_text       whether a categorical field is one column of text, or 0/1 columns such as `sex=M`
    """

    fields: Fields
    columns: list[str]
    fills: dict[str, Any]
    standardised: bool
    as_text: bool

    @classmethod
    def candidates(
        cls, estimator: Any, fields: Fields, record: pd.DataFrame, weights: np.ndarray, offered: list[str]
    ) -> list["TableFeatures"]:
        """The forms that `estimator` may take, the likelier first, from (rows, fields) and (rows,) weights."""
        means = _means(record[fields.numeric].to_numpy(dtype=float), weights)
        fills: dict[str, Any] = dict(zip(fields.numeric, means.tolist(), strict=True))
        for name, cells in fields.known_categories(record).items():
            fills[str(name)] = pd.Series(weights).groupby(cells.to_numpy()).sum().idxmax()
        usable, standardised = [name for name in offered if name in fills], _is_bare(estimator)
        as_text = cls(fields, usable if standardised else offered, fills, standardised, as_text=True)
        if any(map(_handles_columns, parts(estimator))) and not standardised:
            forms = [as_text, cls(fields, offered, fills, standardised, as_text=False)]
        else:
            forms = [cls(fields, usable, fills, standardised, as_text=False), as_text]
        is_one_form = not fields.categories and forms[0].columns == forms[1].columns
        return forms[:1] if is_one_form else forms

    def __call__(self, record: pd.DataFrame) -> pd.DataFrame:
        """(rows, features)."""
        values = self.fields.values(record)
        if self.standardised:
            values = self.fields.scaling(values)
        else:
            values = np.where(np.isnan(values), [self.fills[name] for name in self.fields.numeric], values)
        numbers, texts = pd.DataFrame(values, columns=self.fields.numeric), self.fields.known_categories(record)
        others, order = dict[str, Any](), []
        for name in self.columns:
            own: dict[str, Any] = {}
            if name not in self.fills:
                own = {name: np.full(len(record), _PLACEHOLDER)}
            elif name in self.fields.categories:
                own = self._categorical(name, texts[name].fillna(self.fills[name]))
            others |= own
            order += list(own) or [name]
        return pd.concat([numbers, pd.DataFrame(others, index=numbers.index)], axis=1)[order]

    def _categorical(self, name: str, cells: pd.Series) -> dict[str, pd.Series]:
        if self.as_text:
            return {name: cells.astype(object)}
        known = self.fields.categories[name]
        shown = known[1:] if len(known) == 2 else known  # the other would be its exact complement
        return {f"{name}={category}": (cells == category).astype(float) for category in shown}


@dataclass(frozen=True)
class ArrayFeatures:
    """From (rows, ...) networks or volumes to (rows, features). A gap gets the feature's value in `means`."""

    means: np.ndarray
    scaling: Scaling | None

    @classmethod
    def fit(cls, estimator: Any, X: Any, weights: np.ndarray) -> "ArrayFeatures":
        """From (rows, ...) training values and their (rows,) weights."""
        values = _flat(X)
        scaling = Scaling.fit(values, weights, pooled=True) if _is_bare(estimator) else None
        return cls(_means(values, weights).astype(np.float32), scaling)

    def __call__(self, X: Any) -> np.ndarray:
        """(rows, features)."""
        values = _flat(X)
        return self.scaling(values) if self.scaling else np.where(np.isnan(values), self.means, values)


def _flat(X: Any) -> np.ndarray:
    return np.asarray(X, np.float32).reshape(len(X), -1)


def _means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    totals = np.einsum("r,rf->f", weights, np.nan_to_num(values))
    return totals / np.maximum(np.einsum("r,rf->f", weights, ~np.isnan(values)), 1e-12)


def _is_bare(estimator: Any) -> bool:
    """Whether nothing in it could know a unit: it has no preprocessing step and no class from elsewhere."""
    for part in parts(estimator):
        own = tags(part)
        if not (own and is_from_scikit_learn(part)) or own.estimator_type is None or own.input_tags.positive_only:
            return False
    return True


def _handles_columns(part: Any) -> bool:
    own = tags(part)
    return isinstance(part, sklearn.compose.ColumnTransformer) or bool(
        own and own.transformer_tags and own.input_tags.categorical
    )
