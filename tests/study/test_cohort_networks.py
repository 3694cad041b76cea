"""The cohort Brain GAN in the commands."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from making import chain, edited, linear_series, read, series_cohort

from neurocause import InputError, compare, estimate_networks, evaluate, load_model, train
from neurocause.connectivity import CohortBrainGAN
from neurocause.connectivity.braingan_cohort.graph import Graph
from neurocause.report.connectivity import network_summary

PEOPLE = 36
ILL = np.arange(PEOPLE) % 2
CHAIN = {(f"region_{number}", f"region_{number + 1}") for number in range(1, 5)}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """The disease weakens the second link."""
    series = [linear_series(chain() * [1, 1, 1 - 0.5 * ill, 1, 1], 200, seed) for seed, ill in enumerate(ILL)]
    columns = {"diagnosis": np.array(["CN", "AD"])[ILL], "site": ["A"] * 18 + ["B"] * 18, "tr": 2.0}
    return series_cohort(tmp_path_factory.mktemp("cohort"), series, **columns)


def test_the_default_group_network_is_the_cohorts(table, quick, tmp_path):
    estimate_networks(table, tmp_path / "out", settings=quick)
    edges = read(tmp_path / "out" / "group_edges.tsv")
    assert set(zip(edges["source"], edges["target"], strict=True)) == CHAIN
    assert edges["arrow"].all() and (edges["sites_agree"] == 1).all() and edges["evidence"].notna().all()
    np.testing.assert_allclose(edges["lag_seconds"], 2 * edges["lag_points"], atol=1e-4)
    found = json.loads((tmp_path / "out" / "run.json").read_text())["discriminator"]["braingan"]
    page = (tmp_path / "out" / "report.html").read_text()
    assert f"AUC of {found['auc']:.2f}" in page and "4 one-way, 0 two-way" in page and "of the sites" in page
    assert "links, 4 in all" in page and "<th>Strength" in page


def test_a_fold_fits_the_graph_to_its_training_rows_only(table, quick, monkeypatch):
    sizes, fit = [], CohortBrainGAN.fit
    monkeypatch.setattr(CohortBrainGAN, "fit", lambda self, X, **more: sizes.append(len(X)) or fit(self, X, **more))
    metrics = evaluate(table, models="braingan-cohort+logistic", settings=quick).metrics
    assert sizes == [24] * 3 and metrics.query("metric == 'auc'")["value"].iloc[0] > 0.85


def test_compare_names_the_weakened_link_and_fits_the_graph_once(table, quick, monkeypatch):
    own = quick.model_copy(update={"permutations": 199})
    found = compare(table, settings=own).connections.query("p_corrected <= 0.05")
    assert found[["source", "target", "arrow"]].to_numpy().tolist() == [["region_2", "region_3", True]]
    assert found["effect"].iloc[0] == pytest.approx(-0.3, abs=0.07)
    monkeypatch.setattr(Graph, "of", None)
    assert len(compare(table, by="site", settings=own).connections) == 4


def test_explanations_name_the_weakened_link_with_its_arrow(table, quick):
    own = quick.model_copy(update={"explain": True})
    top = evaluate(table, models="braingan-cohort+svm", settings=own).explanations["connections"].iloc[0]
    assert (top["source"], top["target"], top["arrow"]) == ("region_2", "region_3", True) and top["p_corrected"] < 0.01


def test_a_saved_model_keeps_its_graph(table, quick, tmp_path):
    model = train(table, tmp_path / "model", model="braingan-cohort+logistic", settings=quick)
    before, after = (each.predict(table, settings=quick).table for each in (model, load_model(tmp_path / "model")))
    pd.testing.assert_frame_equal(before, after)


def test_three_people_get_their_own_networks_but_no_cohort_graph(table, quick, tmp_path):
    few = edited(table, tmp_path, lambda rows: rows.head(3))
    brief = quick.model_copy(update={"estimators": {"braingan-paper": {"epochs": 2, "hidden": 2}}})
    found = estimate_networks(few, methods="all", settings=brief)
    assert "braingan-cohort" not in found and found["braingan"].group.edges.empty
    with pytest.raises(InputError, match="4 or more participants"):
        estimate_networks(few, methods="braingan-cohort", settings=quick)


def test_an_evaluation_of_the_first_release_is_trained_with_the_network_that_it_used(table, quick, tmp_path):
    evaluate(table, tmp_path / "out", models="svm", settings=quick.model_copy(update={"default_method": "braingan"}))
    run = json.loads((tmp_path / "out" / "run.json").read_text())
    del run["settings"]["default_method"]
    (tmp_path / "out" / "run.json").write_text(json.dumps(run))
    assert train(table, evaluation=tmp_path / "out", settings=quick).name == "braingan+svm"
    assert train(table, model="svm", settings=quick).name == "tangent+svm"


def test_the_summary_qualifies_an_ill_fitted_cohort(table, quick):
    group = estimate_networks(table, methods="braingan-cohort", settings=quick)["braingan-cohort"].group
    assert network_summary("braingan-cohort", replace(group, misfit=1.0)).endswith("and of the sites.")
    assert "errors are 7.0 times" in network_summary("braingan-cohort", replace(group, misfit=7.0))
