import json
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from making import changed, read, records, series_cohort, write_cohort
from matplotlib.colors import to_hex
from matplotlib.patches import FancyArrowPatch
from scipy import signal, stats
from typer.testing import CliRunner

from neurocause import InputError, compare
from neurocause.cli.main import app
from neurocause.cohort.systems import named_systems
from neurocause.comparison.links import Links
from neurocause.comparison.result import STATISTICS
from neurocause.connectivity.methods import METHODS
from neurocause.connectivity.pearson import Pearson
from neurocause.report import findings
from neurocause.report.comparison import comparison_figures
from neurocause.report.page import RED

ILL = np.arange(40) % 2
DIAGNOSES = np.array(["CN", "AD"])[ILL]
REGIONS = ["Frontal_Sup_L", "Frontal_Sup_R", "Hippocampus_L", "Hippocampus_R", "Precuneus_L", "Precuneus_R"]


@pytest.fixture
def brief(quick):
    return changed(quick, permutations=199)


def planted(strengths=0.8 * ILL, points=120, lag=0):
    """The fifth region drives the third."""
    series = np.random.default_rng(0).normal(size=(len(strengths), points, 6))
    series[:, lag:, 2] += np.reshape(strengths, (-1, 1)) * series[:, : points - lag, 4]
    return series


def found(table, *keys):
    return table.loc[table["p_corrected"] <= 0.05, list(keys)].to_numpy().tolist()


def test_the_command_finds_a_planted_link_and_writes_every_table(tmp_path, brief):
    random = np.random.default_rng(0)
    columns = {"age": random.integers(60, 90, 40), "sex": random.choice(["F", "M"], 40), "mean_fd": random.random(40)}
    table = series_cohort(tmp_path / "in", planted(), diagnosis=DIAGNOSES, site=["A"] * 20 + ["B"] * 20, **columns)
    panel = pd.DataFrame({"participant_id": [f"s{n}" for n in range(39)], "tau": random.normal(10 + 3 * ILL[:39])})
    panel.to_csv(tmp_path / "csf.csv", index=False)
    places = pd.DataFrame({"region": REGIONS, "x": [-20, 20] * 3, "y": np.repeat([30, -20, -60], 2), "z": 10})
    places.to_csv(tmp_path / "in" / "participants_regions.tsv", sep="\t", index=False)
    out = tmp_path / "out"
    options = ["--method", "pearson", "--atlas", ",".join(REGIONS), "--table", f"csf={tmp_path / 'csf.csv'}"]
    run = CliRunner().invoke(app, ["compare", str(table), "--out", str(out), "--permutations", "199", *options])
    assert run.exit_code == 0, run.exception
    tables = {name: read(out / f"{name}.tsv") for name in ("connections", "regions", "systems", "graph", "measures")}
    assert all(set(STATISTICS) <= set(each) for each in tables.values())
    assert found(tables["connections"], "source", "target", "arrow") == [["Hippocampus_L", "Precuneus_L", False]]
    assert tables["connections"]["effect"][0] == pytest.approx(0.8 / np.hypot(1, 0.8), abs=0.06)
    assert sorted(found(tables["regions"], "region")) == [["Hippocampus_L"], ["Precuneus_L"]]
    assert found(tables["systems"], "source", "target", "links") == [["limbic", "parietal", 4]]
    assert found(tables["measures"], "block", "measure") == [["csf", "tau"]]
    record = json.loads((out / "run.json").read_text())
    assert record["covariates"] == {"networks": ["age", "sex", "site", "mean_fd"], "measures": ["age", "sex", "site"]}
    assert read(out / "excluded.tsv").iloc[0, :2].tolist() == ["s39", "no value in csf: not in the measures"]
    page = (out / "report.html").read_text()
    assert "Of 15 connections, 1 differs by diagnosis" in page and "higher in AD than in CN" in run.stdout
    assert {"chord.svg", "glass-brain.svg", "measures.svg"} <= {path.name for path in (out / "figures").iterdir()}
    assert ">s39<" not in page


def test_each_direction_of_a_directed_method_is_tested(tmp_path, brief):
    table = series_cohort(tmp_path, planted(0.4 + 0.5 * ILL, 200, lag=1), diagnosis=DIAGNOSES)
    result = compare(table, method="granger", settings=brief)
    assert len(result.connections) == 30 and result.connections["arrow"].sum() == 1
    assert found(result.connections, "source", "target", "arrow") == [["region_5", "region_3", True]]
    assert sorted(found(result.regions, "region", "measure")) == [["region_3", "inflow"], ["region_5", "outflow"]]
    assert result.systems.empty and any("lobes or networks are not known" in note for note in result.notes)


@dataclass(eq=False, repr=False)
class OneGraph(Pearson):
    """Three links, of which one has an arrow from the fifth region to the third."""

    def finish(self, weights):
        return weights * self.shares()

    def shares(self):
        shares = np.zeros((6, 6))
        shares[[4, 2, 0, 1, 1, 3], [2, 4, 1, 0, 3, 1]] = [0.9, 0.1, 0.5, 0.5, 0.5, 0.5]
        return shares

    @property
    def cohort_links(self):
        return self.shares() > 0

    @property
    def cohort_arrows(self):
        return self.shares() > 0.6


def test_a_cohorts_graph_limits_the_tests_and_turns_the_rows(tmp_path, brief):
    table = series_cohort(tmp_path / "in", planted(), diagnosis=DIAGNOSES)
    with patch.dict(METHODS, one=OneGraph):
        result = compare(table, tmp_path / "out", method="one", settings=brief)
    plain = compare(table, method="pearson", settings=brief).connections
    assert len(result.connections) == 3 and "region_6" not in set(result.regions["region"])
    assert found(result.connections, "source", "target", "arrow") == [["region_5", "region_3", True]]
    assert result.connections["effect"][0] == pytest.approx(plain["effect"][0], rel=1e-5)
    flows = result.regions.set_index(["region", "measure"])["effect"]["region_3"]
    assert flows["inflow"] == pytest.approx(9 * flows["outflow"], rel=1e-4)


def test_ready_made_matrices_and_stated_systems(tmp_path, brief):
    matrices = [np.corrcoef(series.T) for series in planted()]
    table = series_cohort(tmp_path, matrices, diagnosis=DIAGNOSES)
    write_cohort(tmp_path, read(table).rename(columns={"timeseries": "connectivity"}))
    systems = {"region": [f"region_{n}" for n in range(1, 7)], "Network": ["a", "a", "b", "", "c", "c"]}
    write_cohort(tmp_path, systems, name="participants_regions.tsv")
    result = compare(table, settings=brief)
    assert result.method == "given" and found(result.connections, "source", "target") == [["region_3", "region_5"]]
    assert found(result.systems, "source", "target") == [["b", "c"]] and "other" in set(result.systems["target"])


def test_sessions_are_compared_within_participants(tmp_path, brief):
    series, people = planted(0.2 * ILL + np.repeat(np.linspace(0, 0.8, 20), 2), 300), np.arange(40) // 2
    columns = {"participant_id": people, "session_id": np.where(ILL, "v2", "v1"), "age": 60 + people + 2 * ILL}
    result = compare(
        series_cohort(tmp_path / "in", series, **columns),
        tmp_path / "out",
        by="session_id",
        method="pearson",
        settings=brief,
    )
    weights = np.array([np.corrcoef(own.T)[2, 4] for own in series])
    assert result.connections["statistic"][0] == pytest.approx(
        stats.ttest_rel(weights[1::2], weights[::2])[0], rel=1e-4
    )
    assert "age is not allowed for" in result.notes[0]
    pooled = compare(tmp_path / "in" / "participants.tsv", by="session_id", within=False, settings=brief)
    assert pooled.record["within_participants"] == {"networks": False}


@pytest.mark.parametrize("by", ["diagnosis", "score"])
def test_series_are_cut_when_their_length_goes_with_what_is_compared(tmp_path, brief, by):
    series = [own[: 60 if ill else 200] for own, ill in zip(planted(np.zeros(40), 200), ILL, strict=True)]
    table = series_cohort(tmp_path, series, diagnosis=DIAGNOSES, score=np.random.default_rng(0).normal(10 + 4 * ILL))
    result = compare(table, by=by, method="pearson", settings=brief)
    assert "the first 60 time points" in result.notes[0] and result.graph["p_corrected"].min() > 0.05


def test_a_region_that_patients_lack_is_not_a_difference(tmp_path, brief):
    series = planted(np.zeros(40)) + np.random.default_rng(1).normal(size=(40, 120, 1)) * [1, 1, 1, 1, 1, 3]
    series[1:24:2, :, 5] = 0
    table = series_cohort(tmp_path, series, diagnosis=DIAGNOSES)
    result = compare(table, method="pearson", settings=changed(brief, max_missing_regions=0.2))
    assert not any(len(family.findings) for family in result.families.values())
    assert result.connections.groupby("participants").size().to_dict() == {28: 5, 40: 10}
    assert "lacks region_6 goes with diagnosis" in result.warnings[0]


def test_totals_are_plain_sums_and_means():
    networks = np.random.default_rng(0).normal(size=(3, 4, 4)) * (1 - np.eye(4))
    links = Links.of(networks, None)
    np.testing.assert_allclose(links.by_region(list("abcd"))[1], np.hstack([networks.sum(1), networks.sum(2)]))
    keys, values = links.by_system(list("abcd"), dict(zip("abcd", "xxyy", strict=True)))
    np.testing.assert_allclose(values[:, keys.index.get_loc("y → x")], networks[:, 2:, :2].mean(axis=(1, 2)))


def test_a_region_that_no_one_has_is_in_no_total():
    networks = np.random.default_rng(0).normal(size=(3, 4, 4)) * (1 - np.eye(4))
    networks[:, 3], networks[:, :, 3] = np.nan, np.nan
    links = Links.of(networks, None)
    np.testing.assert_allclose(links.by_region(list("abcd"))[1][:, :3], networks[:, :3, :3].sum(axis=1))
    assert links.by_system(list("abcd"), dict(zip("abcd", "xxyy", strict=True)))[0]["links"]["x → y"] == 2


def test_graph_measures_of_tangent_weights_are_not_named_as_the_networks(tmp_path, brief):
    table = series_cohort(tmp_path, planted(), diagnosis=DIAGNOSES)
    tangent, pearson = (compare(table, method=name, settings=brief).graph["measure"] for name in ("tangent", "pearson"))
    assert set(tangent) == {f"{name} of departures from the mean network" for name in pearson}


def test_a_pair_is_drawn_once_in_the_colour_of_its_clearer_direction(tmp_path, brief):
    matrices = np.random.default_rng(0).normal(0, 0.1, (40, 6, 6)) * (1 - np.eye(6))
    matrices[:, 0, 1] += ILL
    matrices[:, 1, 0] -= 0.3 * ILL
    rows = read(series_cohort(tmp_path, matrices, diagnosis=DIAGNOSES)).rename(columns={"timeseries": "connectivity"})
    result = compare(write_cohort(tmp_path, rows), settings=brief)
    lines = comparison_figures(result)["chord"].findobj(FancyArrowPatch)
    assert len(result.families["connections"].findings) == 2
    assert [to_hex(line.get_edgecolor()) for line in lines] == [RED.lower()]


def test_a_p_value_is_not_rounded_into_significance():
    assert [findings.p_value(p) for p in (0.00142, 0.05, 0.0504, 0.05002)] == ["0.0014", "0.05", "0.0504", "0.05002"]


def two_visits(returning, years=2.0, per_year=0.0):
    """Of 60 people, those with the highest marker come back."""
    random = np.random.default_rng(0)
    first = records(60)[["participant_id", "age"]].assign(session_id="v1", marker=np.linspace(0, 10, 60))
    marker = first["marker"] + per_year * years + random.normal(0, 0.3, 60)
    second = first.assign(session_id="v2", age=first["age"] + years, marker=marker)
    rows = pd.concat([first, second[-returning:]], ignore_index=True)
    return rows.assign(stage=rows["session_id"] + "x"), (marker - first["marker"])[-returning:]


@pytest.mark.parametrize(("returning", "by"), [(20, "session_id"), (20, "stage"), (40, "session_id")])
def test_who_came_back_is_not_a_change(brief, returning, by):
    rows, changes = two_visits(returning, per_year=-0.2)
    rows.loc[rows.index[-1], "marker"] = np.nan
    result = compare(rows, by=by, settings=brief)
    row = result.measures.set_index("measure").loc["marker"]
    before, after = row.filter(like="mean_")
    assert (row["effect"], after - before) == pytest.approx([changes[:-1].mean()] * 2)
    assert result.families["measures"].values["marker"].count() == 2 * (returning - 1)
    assert result.cohort.excluded["reason"].str.startswith("one visit").sum() == 60 - returning + (by == "stage")
    assert "--within compares" in compare(rows, by=by, within=False, settings=brief).warnings[0]


@pytest.mark.parametrize("sessions", ["shared", "each one's own"])
def test_uneven_intervals_do_not_hide_a_decline(brief, sessions):
    rows, changes = two_visits(60, 0.3 + np.random.default_rng(1).exponential(2, 60).round(1), per_year=-0.3)
    if sessions != "shared":
        rows["session_id"] = [f"visit{n}" for n in range(120)]
    assert compare(rows, by="stage", settings=brief).measures["effect"][0] == pytest.approx(changes.mean())


def test_a_change_of_scanner_between_visits_is_not_said_to_be_allowed_for(brief):
    rows = two_visits(60)[0].assign(site=["A"] * 90 + ["B"] * 30)
    (warning,) = compare(rows, by="session_id", covariates="none", settings=brief).warnings
    assert "site changes between the visits of 30 participants" in warning


def test_volumes_stay_paired_when_many_lack_a_head_size(brief):
    rows, random = two_visits(40)[0], np.random.default_rng(0)
    rows = rows.assign(icv=random.normal(1500, 100, 100), hippocampus_ml=random.normal(3, 0.3, 100))
    rows.loc[75:, "icv"] = np.nan
    result = compare(rows, by="session_id", settings=brief)
    row = result.measures.set_index("measure").loc["hippocampus_ml"]
    assert row["participants"] == 15 and row["mean_v2"] == pytest.approx(rows["hippocampus_ml"][60:75].mean())
    assert "Volumes were tested allowing for icv" in findings.methods_paragraph(result)


def test_a_small_group_beside_two_large_ones_is_not_blamed_on_covariates(brief):
    rows = records(1205).assign(diagnosis=np.repeat(["CN", "MCI", "AD"], [5, 600, 600]))
    assert compare(rows, covariates="none", settings=brief).warnings == []


def test_notes_name_codes_taken_as_numbers_and_groups_without_spread(brief):
    rows = records().assign(tier=np.arange(60) % 3, stroke=np.where(np.isin(np.arange(60), [1, 3, 5]), "yes", "no"))
    codes, spread = compare(rows, covariates="tier", settings=brief).notes
    assert codes.startswith("tier is allowed for as a number") and "the same value of stroke: yes" in spread


def test_volumes_allow_for_head_size_and_other_fields_do_not(brief):
    random, rows = np.random.default_rng(0), records(80)
    rows["icv"] = random.normal(1500 - 150 * (rows["diagnosis"] == "AD"), 100)
    rows["hippocampus_ml"] = rows["icv"] / 400 + random.normal(0, 0.1, 80)
    rows.loc[0, "icv"] = rows.loc[1, "age"] = np.nan
    result = compare(rows, settings=changed(brief, blocks={"anatomy": ["hippocampus_ml", "icv", "score"]}))
    table, rows = result.measures.set_index("measure"), rows.assign(ill=(rows["diagnosis"] == "AD").astype(int))
    for name, more in (("hippocampus_ml", "+ icv"), ("score", "")):
        fit = smf.ols(f"{name} ~ ill + age + sex {more}", rows).fit(cov_type="HC2")
        assert table["statistic"][name] == pytest.approx(fit.tvalues["ill"])
    assert sorted(found(result.measures, "measure")) == [["icv"], ["score"]]
    assert result.cohort.excluded["reason"].tolist() == ["no age, a covariate"]


def test_a_rating_is_a_score_or_groups(tmp_path, brief):
    rows = records(90).assign(CDR=np.tile([0, 0.5, 1], 30), apoe=np.tile(["e3", "e4"], 45))
    rows["score"] = np.random.default_rng(0).normal(20 - 4 * rows["CDR"])
    table = write_cohort(tmp_path / "in", rows.drop(columns="diagnosis"))
    score = compare(table, tmp_path / "score", by="CDR", settings=brief).measures
    assert score["measure"].tolist() == ["score", "apoe: e4"] and score["ci_low"][0] < -4 < score["ci_high"][0]
    groups = compare(table, tmp_path / "groups", by="CDR", classes="0,0.5,1", covariates="none", settings=brief)
    assert groups.measures["contrast"][0] == "1 - 0"
    assert read(tmp_path / "groups" / "contrasts.tsv")["effect"][:3].tolist() == pytest.approx([-2, -4, -2], abs=0.6)


def test_relatives_do_not_count_as_independent(brief):
    rows = records(12, effect=0.5).drop(columns=["age", "sex"])
    clones = rows.loc[rows.index.repeat(5)].rename(columns={"participant_id": "family_id"})
    clones = clones.assign(participant_id=[f"c{n}" for n in range(60)]).reset_index(drop=True)
    statistics = [compare(each, settings=brief).measures["statistic"][0] for each in (rows, clones)]
    assert statistics[0] == pytest.approx(statistics[1])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows[:8], {}, "group CN has 4 usable participants, too few"),
        (lambda rows: rows[:8], {"by": "age"}, "8 usable participants, too few"),
        (lambda rows: rows.assign(diagnosis="AD"), {}, "only one group"),
        (lambda rows: rows, {"classes": "AD"}, "only one group"),
        (lambda rows: rows.assign(site=rows["diagnosis"] + "x"), {}, "covariate site,.*--covariates age,sex "),
        (lambda rows: rows.assign(cdr=np.arange(60) % 2), {"covariates": "cdr"}, "covariate cdr,.*--covariates none"),
        (lambda rows: rows, {"covariates": "diagnosis"}, "cannot also be a covariate"),
        (lambda rows: rows, {"covariates": "age,height"}, "no column height"),
        (lambda rows: rows.assign(bmi=np.nan), {"covariates": "bmi"}, "0 usable participants.*no bmi"),
        (lambda rows: rows.drop(columns="diagnosis"), {}, "no column diagnosis"),
        (lambda rows: rows.assign(town=[f"t{n % 20}" for n in range(60)]), {"by": "town"}, "20 groups"),
        (lambda rows: rows.drop(columns="score"), {}, "nothing to compare"),
        (lambda rows: rows, {"within": True}, "0 usable participants in whom it changes"),
        (lambda rows: rows, {"method": "pearson"}, "needs timeseries"),
        (lambda rows: rows, {"method": "all"}, "one --method"),
        (lambda rows: rows.assign(age=rows["age"].mask(rows.index < 4, 999)), {}, "999"),
        (lambda rows: rows.assign(cdr=[99] * 6 + [0, 0.5, 1] * 18), {"by": "cdr"}, "99 in rows"),
    ],
)
def test_what_cannot_be_compared_is_refused(tmp_path, brief, change, options, message):
    with pytest.raises(InputError, match=message):
        compare(write_cohort(tmp_path, change(records())), settings=brief, **options)


def test_a_site_that_is_the_group_can_be_overruled_with_a_warning(brief):
    rows = records().assign(site=lambda rows: rows["diagnosis"] + "x")
    result = compare(rows, covariates="age,sex", settings=brief)
    assert found(result.measures, "measure") == [["score"]] and "cannot be separated from site" in result.warnings[0]


@pytest.mark.parametrize(
    "expected",
    [
        {"Cuneus_L": "occipital", "Precuneus_R": "parietal", "Supp_Motor_Area_L": "frontal", "Vermis_3": "cerebellum"},
        {
            "Left Precuneous Cortex": "parietal",
            "Cuneal Cortex": "occipital",
            "Occipital Fusiform Gyrus": "occipital",
            "Middle Temporal Gyrus, temporooccipital part": "temporal",
            "Paracingulate Gyrus": "limbic",
            "Brain-Stem": "subcortical",
            "Left Lateral Ventricle": "other",
        },
        {"ctx-lh-bankssts": "temporal", "rh_parsorbitalis": "frontal", "lh.pericalcarine": "occipital"},
        {
            "7Networks_LH_Default_PFC_1": "default",
            "17Networks_RH_VisCent_ExStr_1": "visual",
            "7Networks_LH_Cont_Cing_1": "control",
            "Left-Thalamus": "subcortical",
        },
    ],
)
def test_names_give_lobes_or_networks(expected):
    assert named_systems(list(expected)) == expected
    assert not named_systems([*expected, *(f"region_{n}" for n in range(10))])


@pytest.mark.parametrize("more_noise", [0, 0.6])
def test_a_noisier_group_is_warned_of(tmp_path, brief, more_noise):
    smooth = signal.lfilter([0.6], [1, -0.8], planted(np.full(40, 0.8)), axis=1)
    noise = np.random.default_rng(1).normal(size=smooth.shape) * (0.2 + more_noise * ILL)[:, None, None]
    result = compare(series_cohort(tmp_path, smooth + noise, diagnosis=DIAGNOSES), settings=brief)
    assert any("How smooth the series are goes with diagnosis" in each for each in result.warnings) == bool(more_noise)
    assert not any("no directions" in note for note in result.notes)


def test_a_graph_with_no_links_says_what_else_to_try(tmp_path, brief):
    with pytest.raises(InputError, match=r"nothing to compare\. The cohort's graph has no links.*--method tangent"):
        compare(series_cohort(tmp_path, planted(np.zeros(40)), diagnosis=DIAGNOSES), settings=brief)
