"""The cohort Brain GAN of all rows at once, through the cache, so that a second question does not fit it again."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from neurocause.connectivity.arrows import site_numbers
from neurocause.connectivity.braingan_cohort.discriminator import Discrimination
from neurocause.connectivity.braingan_cohort.estimator import CohortBrainGAN
from neurocause.connectivity.braingan_cohort.graph import GRAPH_TAGS
from neurocause.encoding import Codec
from neurocause.execution.cache import Cache, Entry
from neurocause.features.dataset import Arrays
from neurocause.files import array_hash
from neurocause.settings import Settings


@dataclass(frozen=True)
class WholeCohort:
    """Every row has its `series`. `participants` and `sites` are (rows,)."""

    method: CohortBrainGAN
    series: Arrays
    participants: ArrayLike
    sites: ArrayLike
    settings: Settings

    def fitted(self) -> CohortBrainGAN:
        entry = self._entry("graph")
        return entry.read() or entry.write(
            clone(self.method).fit(self.series.flat(), None, self.participants, self.sites)
        )

    def discrimination(self) -> Discrimination | None:
        entry = self._entry("discrimination")
        return entry.read() or entry.write(self.method.discriminate(self.series.flat(), self.participants, self.sites))

    def _entry(self, name: str) -> Entry:
        owners = pd.factorize(np.asarray(self.participants))[0]
        rows = array_hash(self.series.digests(), owners, site_numbers(self.sites, len(owners)))
        codec = Codec({"method": CohortBrainGAN, "discrimination": Discrimination, **GRAPH_TAGS})
        cache = Cache(self.settings, "connectivity", [self, self.method])
        return cache.entry(name, self.method.get_params(), rows, codec=codec)
