"""The time to an event, with censoring and perhaps a competing event. Each cause has a score: its log hazard ratio.

    λ_k(t | x) = λ_k(t) · exp(score_k)        F(t | x) = ∫ exp(−Λ_1(u | x) − Λ_2(u | x)) · λ_1(u | x) du

So someone who is likely to die first has a low risk F, however high their hazard of the event.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from neurocause.errors import InputError
from neurocause.tasks.task import Loss, OrderedTask, quantile_groups

CENSORED, EVENT, COMPETING = range(3)
EVENT_NAMES = ("censored", "event", "competing event")
_MIN_STRATUM, _PER_FINE_STRATUM, _MAX_FINE_STRATA = 5, 15, 8
_STEPS = 60  # of a curve, from baseline to the last horizon
_PARTNERS = 20  # that each row is ranked against in a support vector machine


@dataclass(frozen=True)
class Survival(OrderedTask):
    """Follow-up.

    Parameters
    ----------
    times : (rows,) positive numbers
        From baseline to the first event, or to when the person was last seen without one.
    events : (rows,) 0 for censored, 1 for the event, 2 for a competing one
    horizons : numbers
        The times by which the risk is wanted, in the same unit.
    causes : int
        2 if there can be a competing event, and otherwise 1. By default, the `events` say.
    """

    times: np.ndarray
    events: np.ndarray
    horizons: tuple[float, ...]
    causes: int = 0
    title = "the time to an event"
    is_multiplicative = True

    def __post_init__(self) -> None:
        times, events = np.asarray(self.times, dtype=float), np.asarray(self.events, dtype=float)
        if times.ndim != 1 or times.shape != events.shape or not (np.isfinite(times) & (times > 0)).all():
            raise InputError("Follow-up needs a time above zero and an event code in each row.")
        if not np.isin(events, (CENSORED, EVENT, COMPETING)).all():
            raise InputError("Event codes are 0 for censored, 1 for the event and 2 for a competing one.")
        horizons = tuple(np.unique(self.horizons).astype(float).tolist())
        if not horizons or not horizons[0] > 0:
            raise InputError("Follow-up needs one or more horizons above zero.")
        causes = self.causes or int(events.max(initial=EVENT))
        vars(self).update(times=times, events=events.astype(int), horizons=horizons, causes=causes)

    @property
    def width(self) -> int:
        return self.causes

    @property
    def columns(self) -> dict[str, np.ndarray]:
        return {"time": self.times, "event": self.events}

    @property
    def numbers(self) -> list[np.ndarray]:
        return [self.times, self.events, np.array([self.causes, *self.horizons])]

    @cached_property
    def strata(self) -> np.ndarray:
        return quantile_groups(-self.times, 2) if self._is_everyones_event else (self.events == EVENT).astype(int)

    @property
    def strata_names(self) -> list[str]:
        return ["late", "early"] if self._is_everyones_event else ["no event", "event"]

    @property
    def fine_strata(self) -> np.ndarray:
        strata = self.events * _MAX_FINE_STRATA
        for code in np.unique(self.events):
            rows = self.events == code
            count = int(np.clip(rows.sum() // _PER_FINE_STRATUM, 1, _MAX_FINE_STRATA))
            strata[rows] += quantile_groups(self.times[rows], count)
        return strata

    @property
    def steps(self) -> np.ndarray:
        """The times of a curve: the horizons, and even steps from zero, so that none is a participant's own."""
        return np.union1d(np.linspace(0, self.horizons[-1], _STEPS + 1), self.horizons)

    def loss(self, weights: np.ndarray) -> Loss:
        """Cox's partial likelihood of each cause under these `weights`, with Efron's rule for ties."""
        by_cause = [self._cox((self.events == cause) & (weights > 0), weights) for cause in range(1, self.causes + 1)]

        def partial_likelihood(scores: np.ndarray) -> tuple[float, np.ndarray]:
            values, gradients = zip(*(cox(own) for cox, own in zip(by_cause, scores.T, strict=True)), strict=True)
            return sum(values), np.column_stack(gradients)

        return partial_likelihood

    def hinge(self, weights: np.ndarray) -> Loss:
        """Each event should score one more than a sample of those who outlasted it (Pölsterl et al. 2015).

        A pair counts by the product of its `weights`.
        """
        random, rows, pairs = np.random.default_rng(0), np.flatnonzero(weights), []
        for cause in range(self.causes):
            cases = rows[self.events[rows] == cause + 1]
            first, later = (random.choice(each, _PARTNERS * len(rows) if len(cases) else 0) for each in (cases, rows))
            kept = self.times[later] > self.times[first]
            pairs.append(np.stack([first[kept], later[kept]]) * self.causes + cause)
        first, later = np.hstack(pairs)
        factors = weights[first // self.causes] * weights[later // self.causes] / (4 * _PARTNERS)

        def ranking(scores: np.ndarray) -> tuple[float, np.ndarray]:
            shortfalls = np.maximum(1 - scores.flat[first] + scores.flat[later], 0)
            pulls = [np.bincount(side, factors * shortfalls, scores.size) for side in (later, first)]
            return factors @ shortfalls**2 / 2, (pulls[0] - pulls[1]).reshape(scores.shape)

        return ranking

    def responses(self, weights: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Events over those expected by the row's time, and that expectation: the terms of a Poisson regression.

        What is expected follows from the (rows,) `weights` and the (rows, causes) `offsets`.
        """
        observed = self.events[:, None] == np.arange(1, self.causes + 1)
        expected = observed + self.loss(weights)(offsets)[1] / np.maximum(weights, 1e-12)[:, None]
        expected = np.maximum(expected, 1e-6)
        return observed / expected, expected

    def baseline_hazards(self, weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """(steps, causes): the hazard that scores of zero gather up to each of `steps`, since the one before.

        It is Breslow's estimate from the rows' `weights` and `scores`, raised where events are tied so that scores of
        zero give Kaplan and Meier's curve.
        """
        distinct, place = self._places
        hazards = np.zeros((len(self.steps) + 1, self.causes))
        for cause, own in enumerate(scores.T):
            rates = weights * np.exp(own)
            at_risk, leaving = _from_here_on(np.bincount(place, rates)), np.bincount(place, rates * (self.events > 0))
            per_event = -np.log1p(-np.minimum(leaving / at_risk, 1 - 1e-6)) / np.maximum(leaving, 1e-300)
            gathered = per_event * np.bincount(place, weights * (self.events == cause + 1))
            hazards[:, cause] = np.bincount(np.searchsorted(self.steps, distinct), gathered, len(hazards))
        return hazards[:-1]

    def incidence(self, weights: np.ndarray, at: np.ndarray) -> np.ndarray:
        """Aalen and Johansen's share who have had the event by each of the times `at`, under (rows,) `weights`."""
        distinct, place = self._places
        at_risk = _from_here_on(np.bincount(place, weights))
        free_before = np.cumprod([1, *(1 - np.bincount(place, weights * (self.events > 0)) / at_risk)[:-1]])
        gathered = (free_before * np.bincount(place, weights * (self.events == EVENT)) / at_risk).cumsum()
        return np.append(0, gathered)[np.searchsorted(distinct, at, side="right")]

    def followed_share(self, weights: np.ndarray, at: np.ndarray) -> np.ndarray:
        """Kaplan and Meier's chance of not being censored before each of the times `at`, under (rows,) `weights`.

        Of an event and a censoring at one time, the event comes first.
        """
        distinct, place = self._places
        censored = np.bincount(place, weights * (self.events == CENSORED))
        at_risk = censored + np.append(_from_here_on(np.bincount(place, weights))[1:], 0)
        return np.cumprod([1, *(1 - censored / np.maximum(at_risk, 1e-300))])[np.searchsorted(distinct, at)]

    def until(self, end: float) -> Self:
        """As if everyone had been censored at the time `end`."""
        return replace(self, times=self.times.clip(max=end), events=np.where(self.times > end, CENSORED, self.events))

    def is_free_at(self, horizon: float) -> np.ndarray:
        """(rows,): those who are known to have reached the `horizon` with neither event."""
        return np.where(self.events == CENSORED, self.times >= horizon, self.times > horizon)

    @property
    def _is_everyones_event(self) -> bool:
        return bool((self.events != EVENT).sum() < min(_MIN_STRATUM, len(self) / 2))

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct times, and each row's position among them."""
        return np.unique(self.times, return_inverse=True)

    def _cox(self, is_event: np.ndarray, weights: np.ndarray) -> Loss:
        distinct, place = self._places
        count, at = len(distinct), np.sort(place[is_event])
        ties = np.bincount(at, minlength=count)[at]
        gone = (np.arange(len(at)) - np.searchsorted(at, at)) / ties  # of the tied, before each has its turn
        shares = np.bincount(place, weights * is_event)[at] / ties

        def cox(scores: np.ndarray) -> tuple[float, np.ndarray]:
            scores = np.maximum(scores - scores[weights > 0].max(), -300).clip(max=0)
            rates = weights * np.exp(scores)
            at_risk = _from_here_on(np.bincount(place, rates))[at] - gone * np.bincount(place, rates * is_event)[at]
            hazards, spared = (np.bincount(at, each / at_risk, count) for each in (shares, shares * gone))
            gradient = rates * (hazards.cumsum()[place] - is_event * spared[place]) - weights * is_event
            return shares @ np.log(at_risk) - (weights * is_event) @ scores, gradient

        return cox

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, times=self.times[rows], events=self.events[rows])


def by_horizon(name: str, horizon: float) -> str:
    """A column or metric that holds by a `horizon`, such as `risk_5`."""
    return f"{name}_{horizon:.10g}"


def risk_curves(scores: np.ndarray, hazards: np.ndarray) -> np.ndarray:
    """(rows, steps) risks of the event, from (rows, causes) `scores` and (steps, causes) baseline `hazards`."""
    own = np.exp(scores.clip(max=30))[:, None] * hazards
    total = own.sum(axis=2)
    free_before = np.exp(total - total.cumsum(axis=1))
    return (free_before * -np.expm1(-total) * own[..., 0] / np.maximum(total, 1e-300)).cumsum(axis=1).clip(max=1)


def _from_here_on(amounts: np.ndarray) -> np.ndarray:
    return amounts[::-1].cumsum()[::-1]
