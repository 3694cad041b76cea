"""The score and the Fisher information of one band, for one draw.

Each parameter changes the cross-spectrum by  dC = c·u·vᴴ + its transpose,  where u and v are columns of five small
matrices. So the products of those columns give every derivative, and no (parameters, regions, regions) array is made.

Parameters are in this order: the links' strengths, their tilts, and then the rows of the band's `regional` ones.
"""

from dataclasses import dataclass

import numpy as np

from neurocause.connectivity.braingan_cohort.generators import FACTORS, LOG_NOISE, Generators


@dataclass(frozen=True)
class Derivatives:
    """`u` and `v` are positions among the `columns`. The first 2 · `links` are for W's entries."""

    columns: np.ndarray
    u: np.ndarray
    v: np.ndarray
    c: np.ndarray
    links: int

    @classmethod
    def of(cls, model: Generators, band: int) -> "Derivatives":
        size, mixing, factors = model.regions, model.mixing[band], model.regional[band, FACTORS:]
        columns = np.hstack([np.eye(size), mixing, mixing @ model.total_effects, model.signal[band], factors.T])
        unit, mixed, carried, signal = np.arange(4 * size).reshape(4, size)
        sources, targets = np.r_[model.first, model.second], np.r_[model.second, model.first]
        kinds = [
            (mixed[targets], carried[sources], 1),  # weights
            (unit, signal, 1),  # log gains
            (unit, signal, 1j),  # phases
            (unit, unit, np.exp(model.regional[band, LOG_NOISE]) / 2),
            *((unit, np.full(size, 4 * size + factor), 1) for factor in range(len(factors))),
        ]
        u, v, c = (np.concatenate(each) for each in zip(*(np.broadcast_arrays(*kind) for kind in kinds), strict=True))
        return cls(columns, u, v, c, model.links)

    def slopes(self, matrix: np.ndarray) -> np.ndarray:
        """trace(`matrix` · dC) for each parameter. With P·S·P − P for the matrix, that is the score."""
        carried = matrix @ self.columns[:, : 2 * len(matrix)]  # u is always among these
        products = np.einsum("ij,ij->j", self.columns[:, self.v].conj(), carried[:, self.u])
        return self._by_link(2 * (self.c * products).real)

    def slopes_of_draws(self, draws: np.ndarray) -> np.ndarray:
        """`slopes` of Z · Zᴴ, from a few (regions, draws) Z, which is far quicker."""
        met = self.columns.conj().T @ draws
        return self._by_link(2 * (self.c * np.einsum("ij,ij->i", met[self.v], met[self.u].conj())).real)

    def information(self, precision: np.ndarray) -> np.ndarray:
        """trace(P · dC · P · dC) for each two parameters."""
        gram = self.columns.conj().T @ precision @ self.columns
        from_v = gram[self.v]
        crossed = from_v[:, self.u] * self.c
        alike = gram.conj()[self.u][:, self.u] * np.outer(self.c, self.c.conj())
        alike *= from_v[:, self.v]
        crossed *= crossed.T.copy()
        return self._by_link(self._by_link(2 * (crossed.real + alike.real)).T)

    def _by_link(self, values: np.ndarray) -> np.ndarray:
        """From the first axis's forward and backward weights to strengths and tilts."""
        forward, backward, rest = np.split(values, [self.links, 2 * self.links])
        return np.concatenate([(forward + backward) / 2, (forward - backward) / 2, rest])
