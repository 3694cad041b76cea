import gc
import os
from pathlib import Path

import nibabel
import pytest
import torch
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from threadpoolctl import threadpool_limits

import neurocause
from neurocause import Settings
from neurocause.cohort.formats import anatomy_atlas

hypothesis_settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("quick")
# The test files run side by side, so each keeps to one core unless it asks for more.
torch.set_num_threads(1)
threadpool_limits(1)
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}

BRIEF = {"epochs": 2, "inner_folds": 2}


def pytest_collection_modifyitems(items):
    """Short files go last, so that the workers finish together."""
    items.sort(key=lambda item: "cohort" in item.nodeid.split("/")[:2])


def pytest_collection_finish():
    """The libraries' objects never become garbage, and each search among them takes most of a second."""
    gc.freeze()


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def no_atlas_is_downloaded(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(anatomy_atlas, "CEREBRA_FILE", "no-cerebra.nii.gz")
        patch.setattr(anatomy_atlas, "CEREBRA_URL", (tmp_path_factory.getbasetemp() / "no-cerebra.nii.gz").as_uri())
        yield


@pytest.fixture(scope="session")
def quick(tmp_path_factory):
    """Settings for tests of the workflows, which need the networks to run but not to learn."""
    estimators = {"hgnn": BRIEF, "mediad": BRIEF, "neurosymad": BRIEF, "rf": {"trees": 20}, "braingan": {"epochs": 18}}
    cache = tmp_path_factory.mktemp("cache")
    return Settings(
        jobs=1,
        device="cpu",
        progress=False,
        folds=3,
        cache=cache,
        estimators=estimators,
        explain=False,
        cognitive_tests="use",
    )


@pytest.fixture(scope="session")
def simulated(tmp_path_factory, quick):
    """The volumes are cut down to a slab through the hippocampi, for speed."""
    table = neurocause.simulate_cohort(tmp_path_factory.mktemp("simulated"), 24, settings=quick)
    for path in table.parent.glob("t1w/*"):
        nibabel.save(nibabel.load(path).slicer[13:39, 25:38, 15:23], path)
    return table
