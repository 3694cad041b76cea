"""Where a measure lies among healthy people of the same age.

After a Box–Cox power that evens out its skew, the measure is a natural spline in age plus a term for each covariate.
Its spread may grow or shrink with age. A new person's centile comes from Student's t, with the curve's own
uncertainty added, so that a band holds its share of new people also when the norms come from few.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

MIN_PARTICIPANTS = 20
_POWERS = np.array([1, 0.5, 0, -0.5, -1, 1.5, 2, 3])
_MARGINS = np.array([0.02, 0.05, 0.15, 0.5, 1.5])
_PRICE_OF_A_POWER = 1.0  # in log likelihood, as Akaike's criterion has it
_PARTICIPANTS_PER_KNOT, _MAX_KNOTS = 25, 4
_SPREAD_PRIOR = 0.25  # of the log spread's change per standard deviation of age
_DEPENDENT = 1e-10  # as the columns of categories are with the constant
_FAR = 3.5  # standard deviations, beyond which a training value counts as if it lay there


@dataclass(frozen=True)
class Norm:
    """One measure's distribution in healthy people.

    ages          the youngest and oldest for which it holds
    knots         of the spline in age
    origin, unit  the measure is taken from the one and divided by the other
    power         to which it is then raised; one leaves it as it is
    coefficients  of the spline's terms and the covariates, and their `covariance`
    spread        the log standard deviation at the middle knot's age, and its change per year
    freedom       of Student's t
    """

    ages: tuple[float, float]
    knots: np.ndarray
    origin: float
    unit: float
    power: float
    coefficients: np.ndarray
    covariance: np.ndarray
    spread: tuple[float, float]
    freedom: float

    @classmethod
    def fit(cls, values: np.ndarray, ages: np.ndarray, covariates: np.ndarray, weights: np.ndarray) -> "Norm | None":
        """From (n,) `values`, `ages` and `weights` that sum to one per participant, and (n, k) `covariates`.

        Rows with a NaN are left out. None if too few are left, or if the values are too coarse for centiles.
        """
        known = np.isfinite(np.column_stack([values, ages, covariates])).all(axis=1)
        values, ages, covariates, weights = values[known], ages[known], covariates[known], weights[known]
        people = weights.sum()
        if people < MIN_PARTICIPANTS - 1e-6 or np.unique(values, return_counts=True)[1].max() > len(values) / 5:
            return None
        count = int(np.clip(1 + people // _PARTICIPANTS_PER_KNOT, 2, _MAX_KNOTS))
        knots = np.unique(np.quantile(ages, np.linspace(0.05, 0.95, count)).round())
        design = _design(ages, knots, covariates)
        freedom = people - np.linalg.matrix_rank(design, rtol=_DEPENDENT)
        years, lowest = ages - knots.mean(), values.min()
        unit = float(np.median(values) - min(lowest, 0))
        # A power needs positive values, which a load of lesions or of amyloid may not have.
        origins = [0.0] if lowest > 0 else (lowest - unit * _MARGINS).tolist()
        _, power, origin = max((*_best_power((values - each) / unit, design, years, weights), each) for each in origins)
        evened = _evened((values - origin) / unit, power)

        slope = 0.0
        for _ in range(4):
            shape = np.exp(slope * years)
            solver = np.linalg.pinv(design * (weights**0.5 / shape)[:, None], _DEPENDENT) * weights**0.5 / shape
            fitted = design @ (solver @ evened)
            # One failed measurement must not widen everyone's band.
            limit = _FAR * stats.median_abs_deviation((evened - fitted) / shape, scale="normal") * shape
            evened = evened.clip(fitted - limit, fitted + limit)
            squares = ((evened - fitted) / shape) ** 2
            variance = weights @ squares / freedom
            if not variance > 1e-20:
                return None
            slope += _scoring_step(squares / variance, years, weights, slope)
        covariance = variance * (solver * shape**2 / weights) @ solver.T
        limits = float(np.ceil(ages.min())), float(np.floor(ages.max()))  # whole years tell less of who was there
        spread = float(np.log(variance) / 2), slope
        return cls(limits, knots, origin, unit, power, solver @ evened, covariance, spread, float(freedom))

    def centiles(self, values: np.ndarray, ages: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """Of `values`, from 0 to 100. NaN outside the `ages` that were seen, or where `covariates` are missing."""
        mean, spread = self._predicted(ages, covariates)
        return 100 * stats.t.cdf(
            (_evened((values - self.origin) / self.unit, self.power) - mean) / spread, self.freedom
        )

    def curve(self, centile: float, ages: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """(n,): the value at this `centile`, for each of the `ages` with its `covariates`."""
        mean, spread = self._predicted(ages, covariates)
        evened = mean + stats.t.ppf(centile / 100, self.freedom) * spread
        return self.origin + self.unit * (evened if self.power == 1 else special.inv_boxcox(evened, self.power))

    def _predicted(self, ages: np.ndarray, covariates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ages = np.where((ages >= self.ages[0]) & (ages <= self.ages[1]), ages, np.nan)
        design = _design(ages, self.knots, covariates)
        variance = np.exp(2 * (self.spread[0] + self.spread[1] * (ages - self.knots.mean())))
        return design @ self.coefficients, np.sqrt(variance + (design @ self.covariance * design).sum(axis=1))


def _design(ages: np.ndarray, knots: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """A constant, a natural cubic spline in decades (Hastie et al. 2009, 5.2.1), and the covariates."""
    decades, at = (ages - knots.mean()) / 10, (knots - knots.mean()) / 10
    cubes = [
        ((decades - knot).clip(min=0) ** 3 - (decades - at[-1]).clip(min=0) ** 3) / (at[-1] - knot) for knot in at[:-1]
    ]
    return np.column_stack([np.ones(len(ages)), decades, *(cube - cubes[-1] for cube in cubes[:-1]), covariates])


def _evened(values: np.ndarray, power: float) -> np.ndarray:
    return values if power == 1 else special.boxcox(np.maximum(values, 1e-12), power)


def _best_power(values: np.ndarray, design: np.ndarray, years: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Box and Cox's profile likelihood, and its power. Each gets its own trend of spread, which would pass for skew."""
    roots, centred = weights[:, None] ** 0.5, years - np.average(years, weights=weights)
    tried = special.boxcox(values[:, None], _POWERS)
    variances = []
    for squares in np.square(tried - design @ np.linalg.lstsq(design * roots, tried * roots)[0]).T + 1e-300:
        slope = _scoring_step(squares / np.average(squares, weights=weights), years, weights, 0)
        variances.append(weights @ (squares * np.exp(-2 * slope * centred)))
    likelihood = (_POWERS - 1) * (weights @ np.log(values)) - weights.sum() / 2 * np.log(variances)
    likelihood -= _PRICE_OF_A_POWER * (_POWERS != 1)
    return float(likelihood.max()), float(_POWERS[likelihood.argmax()])


def _scoring_step(squares: np.ndarray, years: np.ndarray, weights: np.ndarray, slope: float) -> float:
    """Fisher's, for the change of the log spread per year. `squares` are the standardised residuals'."""
    centred = years - np.average(years, weights=weights)
    variance = np.average(centred**2, weights=weights)
    if not variance:
        return 0.0
    precision = variance / _SPREAD_PRIOR**2
    return float((weights @ (centred * (squares - 1)) - precision * slope) / (2 * weights @ centred**2 + precision))
