from .cohort.load import load_cohort as load_cohort
from .errors import InputError as InputError
from .evaluation.cross_validation import cross_validate as cross_validate
from .execution.cache import cache_contents as cache_contents
from .execution.cache import clear_cache as clear_cache
from .features.dataset import Dataset as Dataset
from .models.predictor import Predictor as Predictor
from .models.stacking import StackedPredictor as StackedPredictor
from .settings import Settings as Settings
from .study.check import check as check
from .study.compare import compare as compare
from .study.evaluate import evaluate as evaluate
from .study.importing import import_cohort as import_cohort
from .study.networks import estimate_networks as estimate_networks
from .study.predict import predict as predict
from .study.preprocess import preprocess as preprocess
from .study.saving import load_model as load_model
from .study.simulation import demo as demo
from .study.simulation import simulate_cohort as simulate_cohort
from .study.summarize import summarize as summarize
from .study.train import train as train

__version__: str
