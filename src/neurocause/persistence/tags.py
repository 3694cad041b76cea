"""The tags under which a model's parts are stored. A class may be renamed or moved; its tag and fields stay.

tests/persistence/format2.json lists every tag's fields. To change those, raise the format's version and migrate.
"""

from neurocause.cohort.cohort import MatrixSchema, Schema
from neurocause.cohort.columns import Column
from neurocause.cohort.descriptions import Description
from neurocause.cohort.formats.atlas import Atlas
from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.cohort.outcome import Outcome
from neurocause.cohort.preparation import Preparation
from neurocause.cohort.sampling import Sampling
from neurocause.connectivity.braingan_cohort.graph import GRAPH_TAGS
from neurocause.evaluation.shift import NumberProfile, Profile, SeriesProfile
from neurocause.features.blocks import BlockTransformer
from neurocause.features.fingerprints import Typical
from neurocause.features.matrices import MatrixTransformer
from neurocause.features.networks import NetworkTransformer
from neurocause.features.tables import FieldTransformer
from neurocause.features.transformer import Transformer
from neurocause.features.volumes import TissueTransformer, VolumeTransformer
from neurocause.imaging.grid import Grid
from neurocause.models.adapter import AdaptedClassifier
from neurocause.models.amounts import NumberCalibration, RiskCalibration, WeighedScores
from neurocause.models.calibration import Calibration, Calibrations
from neurocause.models.fields import Fields
from neurocause.models.mediad.focus import FocusedLogistic
from neurocause.models.mediad.vocabulary import Vocabulary
from neurocause.models.own.features import ArrayFeatures, TableFeatures
from neurocause.models.own.saving import SavedEstimators
from neurocause.models.predictor import Predictor
from neurocause.models.stacking import StackedPredictor
from neurocause.models.tissue_inputs import ScannerDirections, TissueInputs
from neurocause.models.volume_inputs import VolumeInputs
from neurocause.prediction.model import Model
from neurocause.prediction.norms import Norms
from neurocause.prediction.outliers import OutlierDetector
from neurocause.scan_settings import Preprocessing
from neurocause.statistics.centiles import Norm
from neurocause.statistics.scaling import Scaling
from neurocause.summaries.summarizer import Summarizer

TAGS: dict[str, type | str] = {
    "trained model": Model,
    # How a cohort is read.
    "schema": Schema,
    "matrix schema": MatrixSchema,
    "outcome": Outcome,
    "column": Column,
    "description": Description,
    "field of view": FieldOfView,
    "grid": Grid,
    "preparation": Preparation,
    "preprocessing": Preprocessing,
    "atlas": Atlas,
    # What is fitted.
    "predictor": Predictor,
    "stack": StackedPredictor,
    "unchanged input": Transformer,
    "field input": FieldTransformer,
    "block input": BlockTransformer,
    "volume input": VolumeTransformer,
    "tissue input": TissueTransformer,
    "network input": NetworkTransformer,
    "matrix input": MatrixTransformer,
    **GRAPH_TAGS,
    "summarizer": Summarizer,
    "sampling": Sampling,
    "scaling": Scaling,
    "fields": Fields,
    "vocabulary": Vocabulary,
    "graph scaling": "neurocause.models.network_inputs:GraphInputs",  # it loads torch
    "volume scaling": VolumeInputs,
    "tissue scaling": TissueInputs,
    "scanner directions": ScannerDirections,
    "focused logistic": FocusedLogistic,
    "calibration": Calibration,
    "weighed scores": WeighedScores,
    "number calibration": NumberCalibration,
    "risk calibration": RiskCalibration,
    "calibrations": Calibrations,
    "own estimator": AdaptedClassifier,
    "own table features": TableFeatures,
    "own array features": ArrayFeatures,
    "skops file": SavedEstimators,
    # What new people are compared with.
    "outlier detector": OutlierDetector,
    "typical scan": Typical,
    "norms": Norms,
    "norm": Norm,
    "profile": Profile,
    "number profile": NumberProfile,
    "series profile": SeriesProfile,
}
