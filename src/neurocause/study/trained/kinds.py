"""The classes that a model is made of. Their names, and their attributes' names, are part of the stored format."""

from neurocause.cohort.cohort import Schema
from neurocause.cohort.columns import Column
from neurocause.cohort.descriptions import Description
from neurocause.cohort.formats.atlas import Atlas
from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.cohort.preparation import Preparation
from neurocause.cohort.sampling import Sampling
from neurocause.connectivity.methods import METHODS
from neurocause.evaluation.likeness import Typical
from neurocause.evaluation.shift import NumberProfile, Profile, SeriesProfile
from neurocause.imaging.grid import Grid
from neurocause.models.calibration import Calibration, Calibrations
from neurocause.models.fields import Fields
from neurocause.models.mediad.textual import Vocabulary
from neurocause.models.network_inputs import GraphInputs
from neurocause.models.scaling import Scaling
from neurocause.models.volume_inputs import VolumeInputs
from neurocause.scan_settings import Preprocessing
from neurocause.study.catalogue import MODELS
from neurocause.study.fitting.recipe import Recipe
from neurocause.study.per_visit.writing import Writer
from neurocause.study.plans.pipelines import Pipeline
from neurocause.study.trained.novelty import Novelty

_COHORT = [Schema, Column, Description, FieldOfView, Grid, Preparation, Preprocessing, Atlas]
_PIPELINE = [Recipe, Pipeline, Writer, Sampling, Novelty, Typical, Profile, NumberProfile, SeriesProfile]
_FITTED = [Scaling, Fields, Vocabulary, GraphInputs, VolumeInputs, Calibration, Calibrations]
_ESTIMATORS = [*METHODS.values(), *(kind.classifier for kind in MODELS.values())]
KINDS: dict[str, type] = {kind.__name__: kind for kind in [*_COHORT, *_PIPELINE, *_FITTED, *_ESTIMATORS]}
