"""Whether matrices hold correlations, Fisher's z of them, or another measure.

The two scales must never be mixed: r and z of one scan differ by more than patients differ from controls. Whatever is
known to be z becomes r. Matrices that are all alike and of no known scale are used as stored.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from neurocause.cohort.cohort import MatrixSchema
from neurocause.cohort.columns import MATRICES
from neurocause.cohort.formats.matrices import is_fisher_of_one, triangles
from neurocause.cohort.formats.stored_matrix import OTHER, Matrix, R, Z
from neurocause.cohort.matrix_keys import SCALE
from neurocause.cohort.matrix_values import DIRECTED, mirrored, missing_regions, symmetry
from neurocause.cohort.questions import Question
from neurocause.errors import InputError, some

_ROUNDING = 1e-4
_MAX_Z = 7.3  # that of a correlation of 0.999999
_MIN_ZERO_EIGENVALUES = 3  # fewer could be near zero by chance
_ONES_WITHIN, _ONES_BEYOND = "ones, within", "ones, beyond"  # looks


@dataclass(frozen=True)
class Signs:
    """What one file shows. `scale` is set if that settles it. `peak` is its largest size off the `diagonal`."""

    scale: str
    diagonal: str
    peak: float

    @classmethod
    def of(cls, matrix: Matrix) -> "Signs":
        is_directed = symmetry(matrix.values) == DIRECTED
        values = matrix.values if is_directed else mirrored(matrix.values)
        present = ~missing_regions(values)
        values = values[np.ix_(present, present)]
        links = np.concatenate(triangles(values))
        peak = float(np.abs(links[np.isfinite(links)]).max(initial=0))
        signs = cls("", _kind_of_diagonal(np.diag(values)), peak)
        if matrix.scale == Z or (matrix.scale == R and signs.is_within_one):
            return replace(signs, scale=matrix.scale)
        return signs if is_directed or len(values) < 2 else replace(signs, scale=signs._scale_of(values))

    @property
    def is_within_one(self) -> bool:
        return self.peak <= 1 + _ROUNDING

    @property
    def look(self) -> str:
        """Equal for files that may well come from one program."""
        return f"{self.diagonal}, {'within' if self.is_within_one else 'beyond'}"

    def _scale_of(self, values: np.ndarray) -> str:
        """Correlations with a diagonal of 1 have no negative eigenvalue, and often many of zero, as when a series is
        filtered or has fewer time points than regions. Neither survives Fisher's transform."""
        if self.diagonal == "ones" and self.is_within_one:
            return R
        if self.diagonal == "infinite" and self.peak < _MAX_Z:
            return Z
        values = np.where(np.eye(len(values), dtype=bool), 0, values)
        if self.diagonal == "varied" or self.peak > _MAX_Z or not np.isfinite(values).all():
            return ""
        as_r, as_z = (np.linalg.eigvalsh(each + np.eye(len(values))) for each in (values, np.tanh(values)))
        zero = _rounding_of_eigenvalues(values)
        if not self.is_within_one:
            return Z if as_z[0] > -zero else ""
        if _is_singular(as_r, zero):
            return R
        return Z if _is_singular(as_z, zero) and as_r[0] < -zero else ""


def _rounding_of_eigenvalues(values: np.ndarray) -> float:
    """Values that are rounded to a step move a square's eigenvalues by up to 0.58 steps times the root of its size."""
    decimals = next((count for count in (2, 3) if np.allclose(values, values.round(count), rtol=0, atol=1e-6)), 4)
    return float(0.7 * 10.0**-decimals * len(values) ** 0.5)


def _is_singular(eigenvalues: np.ndarray, zero: float) -> bool:
    return bool(np.all(np.abs(eigenvalues[:_MIN_ZERO_EIGENVALUES]) < zero))


def _kind_of_diagonal(diagonal: np.ndarray) -> str:
    if np.isnan(diagonal).all():
        return "empty"
    if is_fisher_of_one(diagonal):
        return "infinite"
    if np.allclose(diagonal, 1, rtol=0, atol=_ROUNDING):
        return "ones"
    return "varied" if np.nan_to_num(diagonal).any() else "zeros"


@dataclass(frozen=True)
class Scales:
    """The scale on which each file is `stored`, by row. With a `question`, all are taken as they are meanwhile."""

    stored: dict[int, str]
    question: Question | None = None

    @classmethod
    def of(cls, files: Mapping[int, Signs], stated: str, is_directed: bool, like: MatrixSchema | None) -> "Scales":
        """`stated` is the JSON file's Scale, which speaks for the files whose numbers do not. `like` is the training
        cohort's."""
        if _ONES_BEYOND in [*(each.look for each in files.values()), *(like.looks if like else [])]:
            # Someone has written ones along the diagonal of z, so they are no sign of r.
            files = {row: replace(each, scale="") if each.look == _ONES_WITHIN else each for row, each in files.items()}
        if like and like.scale == OTHER:
            return cls._as_in_training(files, stated, like)
        if stated == OTHER:
            if like:
                raise InputError(f'its "{SCALE}" is other, but the training matrices were correlations. Give r or z')
            _require_one_kind(files)
            return cls(dict.fromkeys(files, OTHER))
        if stated:
            _require_possible(files, stated)
        unsettled = {row: each for row, each in files.items() if not each.scale}
        if like:
            stored = {row: each.scale or stated or like.looks.get(each.look, "") for row, each in files.items()}
        else:
            usual = stated or _scale_of_the_rest(files, list(unsettled.values()), is_directed)
            stored = {row: each.scale or usual for row, each in files.items()}
        if unknown := [row for row, scale in stored.items() if not scale]:
            others = "the training matrices" if like else "the other files"
            finding = f"the numbers in rows {some(unknown)} do not show whether they are on the scale of {others}."
            answers = {"If they are Fisher's z": {SCALE: Z}, "If they are correlations": {SCALE: R}}
            if not like:
                answers = {"If all files are on one scale, to be used as they are": {SCALE: OTHER}} | answers
            return cls(dict.fromkeys(files, OTHER), Question(MATRICES, finding, answers))
        return cls(stored)

    @classmethod
    def _as_in_training(cls, files: Mapping[int, Signs], stated: str, like: MatrixSchema) -> "Scales":
        unlike = [row for row, each in files.items() if each.look not in like.looks or stated in (R, Z)]
        if stated == OTHER or not unlike:
            _require_one_kind(files)
            return cls(dict.fromkeys(files, OTHER))
        finding = (
            f"the training matrices were used as stored, on no known scale, and those in rows {some(unlike)} may be on "
            f'another. If the training ones are r or z, state their "{SCALE}" and train again.'
        )
        return cls(
            dict.fromkeys(files, OTHER), Question(MATRICES, finding, {"If all are on one scale": {SCALE: OTHER}})
        )

    @property
    def common(self) -> str:
        """That of the networks."""
        return OTHER if OTHER in self.stored.values() else R

    def looks(self, files: Mapping[int, Signs]) -> dict[str, str]:
        """For a `MatrixSchema`. A look tells a new file's scale only if it told that of all of these."""
        is_one_kind = len({(self.stored[row], each.is_within_one) for row, each in files.items()}) == 1
        return {each.look: self.stored[row] if is_one_kind else "" for row, each in files.items()}

    def remark(self) -> str:
        """What was done to the values."""
        if self.common == OTHER:
            return f'The matrices are used as stored. If they are r or Fisher\'s z, "{SCALE}" in the JSON file says so.'
        if converted := list(self.stored.values()).count(Z):
            return f"{converted} of {len(self.stored)} matrices hold Fisher's z, and were turned into correlations."
        return "The matrices hold correlations."


def _scale_of_the_rest(files: Mapping[int, Signs], unsettled: list[Signs], is_directed: bool) -> str:
    """That of the files whose own numbers do not settle it, as far as the cohort does; otherwise empty."""
    settled = [each for each in files.values() if each.scale]
    scales = {each.scale for each in settled}
    if not settled:
        diagonals, looks = {each.diagonal for each in unsettled}, {each.look for each in unsettled}
        cannot_be_correlations = is_directed or diagonals == {"varied"}
        return OTHER if len(looks) == 1 or (cannot_be_correlations and len(diagonals) == 1) else ""
    if any(each.diagonal == "varied" for each in unsettled):
        return ""
    if scales == {R} and all(each.is_within_one for each in unsettled):
        # As z, correlations like those of the settled files would have passed 1.
        return R if np.median([each.peak for each in settled]) > np.tanh(1) else ""
    could_be_z = all(not each.is_within_one and each.peak < _MAX_Z for each in unsettled)
    return Z if scales == {Z} and could_be_z and len(settled) > len(unsettled) else ""


def _require_possible(files: Mapping[int, Signs], stated: str) -> None:
    beyond = [row for row, each in files.items() if not each.scale and not each.is_within_one]
    if stated == R and beyond:
        raise InputError(
            f'its "{SCALE}" is r, but rows {some(beyond)} have values beyond 1. Correct the key or the files'
        )
    if all(each.scale not in ("", stated) for each in files.values()):
        shown = "Fisher's z" if stated == R else "correlations"
        raise InputError(f'its "{SCALE}" is {stated}, but by their numbers the files hold {shown}. Remove the key')


def _require_one_kind(files: Mapping[int, Signs]) -> None:
    as_r, as_z = ([row for row, each in files.items() if each.scale == scale] for scale in (R, Z))
    if as_r and as_z:
        raise InputError(
            f"its files would be used as stored, but rows {some(as_r, 3)} hold correlations and rows {some(as_z, 3)} "
            f'Fisher\'s z. Put all on one scale, or train with "{SCALE}" as r or z'
        )
