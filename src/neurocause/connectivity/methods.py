"""The estimators by their `--method` names."""

from neurocause.connectivity.granger import Granger, MultivariateGranger
from neurocause.connectivity.partial import Partial
from neurocause.connectivity.pearson import Pearson
from neurocause.connectivity.penalised import LowRank, Sparse, SparseLowRank
from neurocause.connectivity.skew import Skew
from neurocause.connectivity.tangent import Tangent
from neurocause.registry import Registry

METHODS = Registry(
    {
        "braingan": "neurocause.connectivity.braingan.estimator:BrainGAN",
        "braingan-cohort": "neurocause.connectivity.braingan_cohort.estimator:CohortBrainGAN",
        "braingan-paper": "neurocause.connectivity.braingan.paper:PaperBrainGAN",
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
)
