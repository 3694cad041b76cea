"""Output folders, the cache, and what `connectivity` writes."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from making import chain, changed, linear_series, read, records, series_cohort, write_cohort

from neurocause import InputError, estimate_networks, evaluate, load_cohort
from neurocause.connectivity.pearson import Pearson
from neurocause.execution.parallel import run_tasks
from neurocause.features.inputs import dataset_of
from neurocause.features.networks import NetworkTransformer


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["thesis.docx", "predictions.tsv", "run.json"])
def test_someone_elses_files_are_left_alone(tmp_path, quick, name):
    (out := tmp_path / "out").mkdir()
    (out / name).write_text("{}")
    with pytest.raises(InputError, match="did not write"):
        evaluate(write_cohort(tmp_path, records()), out, settings=quick)
    assert contents(out) == {name: b"{}"}


def test_a_rerun_loses_nothing(tmp_path, quick):
    table, out = write_cohort(tmp_path, records()), tmp_path / "out"
    evaluate(table, out, models="clinical", settings=quick)
    first = contents(out)
    evaluate(table, out, models="clinical", settings=quick)
    with pytest.raises(InputError):
        evaluate(table, out, models="mediad", settings=quick)
    assert contents(out) == first
    evaluate(table, out, models="demographics", settings=quick)
    assert contents(out / "earlier" / "1") == first and set(read(out / "predictions.tsv")["pipeline"]) == {
        "demographics"
    }


def test_the_cache_is_private_reused_and_never_stale(tmp_path, quick, monkeypatch):
    computed, estimate = [], Pearson.estimate
    monkeypatch.setattr(Pearson, "estimate", lambda self, X: computed.append(1) or estimate(self, X))
    table = series_cohort(tmp_path / "cohort", [linear_series(chain(), 80, seed) for seed in range(3)])
    settings = quick.model_copy(update={"cache": tmp_path / "cache"})

    def recomputed(**estimators):
        computed.clear()
        estimate_networks(table, methods="pearson", settings=settings.model_copy(update={"estimators": estimators}))
        return len(computed)

    assert (recomputed(), recomputed()) == (3, 0)
    entry = next(settings.cache.rglob("*.npz"))
    assert not entry.stat().st_mode & 0o077 and not settings.cache.stat().st_mode & 0o077
    damaged = bytearray(entry.read_bytes())
    damaged[damaged.rindex(b"NUMPY") + 130] ^= 0xFF
    entry.write_bytes(damaged)
    assert recomputed() == 1
    np.save(tmp_path / "cohort" / "s0.npy", linear_series(chain(), 80, 9))
    assert (recomputed(), recomputed(pearson={"alpha": 0.01})) == (1, 3)


@pytest.mark.parametrize("model", ["voxels", "pearson+svm"])
@pytest.mark.parametrize("change", [shutil.copy, lambda _, path: path.unlink()])
def test_a_file_that_changes_during_a_run_is_not_cached_as_the_old_one(simulated, quick, tmp_path, model, change):
    shutil.copytree(simulated.parent, tmp_path / "cohort")
    cohort = load_cohort(tmp_path / "cohort" / simulated.name)
    for column in ("t1w", "timeseries"):
        one, other = cohort.rows[column][:2]
        change(other.path, one.path)
    with pytest.raises(InputError, match=r"sim0-0001\S+ it has changed"):
        evaluate(cohort, models=model, settings=changed(quick, cache=tmp_path / "cache"))


def test_a_fit_is_sent_no_networks_and_reads_them_from_the_cache(tmp_path, quick):
    series = [linear_series(chain(60), 80, seed) for seed in range(10)]
    X = dataset_of(load_cohort(series_cohort(tmp_path, series, diagnosis=["CN", "AD"] * 5)))
    sent = pickle.dumps(NetworkTransformer(Pearson(), 60).extract(X["timeseries"], quick))
    assert len(sent) < 10 * 60 * 60 * 4 / 4
    np.testing.assert_allclose(pickle.loads(sent).values, Pearson().transform(series), atol=1e-6)


def test_networks_are_written_with_names_and_row_as_source(tmp_path, quick):
    names = ["a", "b", "=c", "d", "e"]
    for seed in range(6):
        series = linear_series(chain(), 800, seed) * [1, 1, 1, 1, seed > 0]
        pd.DataFrame(series, columns=names).to_csv(tmp_path / f"{seed}.csv", index=False)
    rows = {"participant_id": ["../up", *"12345"], "session_id": "v1", "timeseries": [f"{n}.csv" for n in range(6)]}
    estimate_networks(
        write_cohort(tmp_path, rows), tmp_path / "out", settings=quick.model_copy(update={"max_missing_regions": 0.2})
    )

    weights = pd.read_csv(tmp_path / "out" / "networks" / "1_v1_weights.tsv", sep="\t", index_col=0)
    assert list(weights.index) == list(weights.columns) == ["a", "b", "'=c", "d", "e"]
    assert weights.loc["a", "b"] > 0.3 > 0.1 > abs(weights.loc["b", "a"])
    for name in ("networks/1_v1_edges.tsv", "group_edges.tsv"):
        edges = read(tmp_path / "out" / name)
        assert list(edges)[:4] == ["source", "target", "weight", "direction_confidence"]
        assert set(edges["source"] + edges["target"]) == {"ab", "b'=c", "'=cd", "de"}
    flat = pd.read_csv(tmp_path / "out" / "networks" / "%2E.%2Fup_v1_weights.tsv", sep="\t", index_col=0)
    assert flat.notna().all().all() and not flat["e"].any()


def test_several_methods_get_a_folder_each(simulated, quick, tmp_path):
    estimate_networks(simulated, tmp_path, methods="tangent,skew", settings=quick)
    assert [len(list((tmp_path / method / "networks").iterdir())) for method in ("tangent", "skew")] == [48, 48]


def test_workers_follow_the_caller_into_another_folder(tmp_path, quick, monkeypatch):
    for name in "ab":
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        assert run_tasks(Path.cwd, [(), ()], 2, "", quick.model_copy(update={"jobs": 2})) == [Path.cwd()] * 2
