"""The estimators by their `--method` names."""

from neurocause.connectivity.base import Connectivity
from neurocause.connectivity.braingan.estimator import BrainGAN
from neurocause.connectivity.braingan.paper import PaperBrainGAN
from neurocause.connectivity.braingan_cohort.estimator import CohortBrainGAN
from neurocause.connectivity.granger import Granger, MultivariateGranger
from neurocause.connectivity.partial import Partial
from neurocause.connectivity.pearson import Pearson
from neurocause.connectivity.penalised import LowRank, Sparse, SparseLowRank
from neurocause.connectivity.skew import Skew
from neurocause.connectivity.tangent import Tangent

METHODS: dict[str, type[Connectivity]] = {
    "braingan": BrainGAN,
    "braingan-cohort": CohortBrainGAN,
    "braingan-paper": PaperBrainGAN,
    "pearson": Pearson,
    "partial": Partial,
    "tangent": Tangent,
    "sparse": Sparse,
    "lowrank": LowRank,
    "sparse-lowrank": SparseLowRank,
    "granger": Granger,
    "mgranger": MultivariateGranger,
    "skew": Skew,
}
