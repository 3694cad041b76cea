"""Simulated series, written as each tool's source prints them, must come back as they were."""

import h5py
import nibabel
import numpy as np
import pandas as pd
import pytest
import scipy.io
from making import write_cohort
from nibabel import cifti2
from scipy.signal import lfilter

from neurocause import InputError, Settings, load_cohort
from neurocause.cohort.formats.series import read_series

TRUTH = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=(120, 24)), axis=0).round(3)
CODES = [2001 + 100 * (n // 2) + n % 2 for n in range(24)]
LABELS, MEANS = list(map(str, CODES)), [f"Mean_{code}" for code in CODES]
NAMES = [f"atlas.{letter * 2} r (Area, {letter})" for letter in "abcdefghijklmnopqrstuvwx"]
FRAME, JOINED = pd.DataFrame(TRUTH, columns=NAMES), np.insert(TRUTH, 60, np.nan, axis=0)
UNNAMED, COUNTED = [f"region_{n}" for n in range(1, 25)], list(map(str, range(24)))


def loaded(path, **settings):
    cohort = load_cohort(
        write_cohort(path.parent, {"participant_id": ["a"], "timeseries": [path.name]}), Settings(**settings)
    )
    return cohort.rows["timeseries"].item().series(), cohort.schema.regions


def roistats(top, start, statistics=("Mean",), run_length=120):
    factors = {"Mean": 1, "NZMean": 1 if "Mean" not in statistics else 1.25, "Sigma": 0.1}
    header = top + "".join(f"\t{name}_{code}  " for code in CODES for name in statistics) + "\n" if top else ""
    return header + "".join(
        start.format(n % run_length) + "".join(f"\t{x * factors[name]:f}" for x in row for name in statistics) + "\n"
        for n, row in enumerate(TRUTH)
    )


DEFAULT, ONE_D = ("File\tSub-brick", "rest.nii\t{}[?]"), ("#File\tSub-brick\n\t\t#", "#/data/rest.nii\t{}[?]\n\t\t")


def text(rows, separator="\t", form="{:.3f}"):
    return "".join(separator.join(map(form.format, row)) + "\n" for row in rows)


def labelled(labels, rows, separator="\t"):
    return "".join(
        f"{label}{separator}{text([row], separator, '{:.3e}')}" for label, row in zip(labels, rows, strict=True)
    )


PLACES = np.array([[40 + n % 4, 50 + n // 4 % 3, 30 + n // 12] for n in range(24)]).T
VOXELS = ["voxel_{}_{}_{}".format(*place) for place in PLACES.T]
TEXTS = {
    "3dROIstats": (roistats(*DEFAULT), MEANS),
    "-nobriklab": (roistats(DEFAULT[0], "rest.nii\t{}"), MEANS),
    "-nzmean -sigma": (roistats(*DEFAULT, ("Mean", "NZMean", "Sigma")), MEANS),
    "-nomeanout -nzmean": (roistats(*DEFAULT, ("NZMean",)), [f"NZ{name}" for name in MEANS]),
    "-quiet": (roistats("", ""), UNNAMED),
    "-quiet -nzmean": (roistats("", "", ("Mean", "NZMean")), UNNAMED),
    "-1Dformat": (roistats(*ONE_D), MEANS),
    "-1Dformat on Windows": (roistats(*ONE_D).replace("\n", "\r\n"), MEANS),
    "-1DRformat": (roistats("name\t\t", "rest.nii_{}[#1]\t\t"), MEANS),
    "3dmaskave, pasted": (text(TRUTH, form="{:g} [812 voxels]"), UNNAMED),
    "3dmaskave -sigma, pasted": (text(TRUTH, form="{:g}  0.5 [812 voxels]"), UNNAMED),
    "netts as text": (labelled(CODES, TRUTH.T), LABELS),
    "C-PAC": ("#" + "  ,".join(MEANS) + "\n" + text(TRUTH, ","), MEANS),
    "C-PAC, comments left": ("#" + "  ,".join(MEANS) + "\n" + text(TRUTH, ",").replace("\n", "\n#f,1[?]\n"), MEANS),
    "old C-PAC 1D": (",".join(f"#{code}" for code in CODES) + "\n" + text(TRUTH, ","), LABELS),
    "old C-PAC csv": (pd.DataFrame(TRUTH.T, index=CODES).to_csv(index_label="node/volume"), LABELS),
    "fslmeants, dual_regression": (text(TRUTH, "", "{:g}  "), UNNAMED),
    "--transpose": (text(TRUTH.T, "", "{:g}  "), UNNAMED),
    "--showall": (text(np.r_[PLACES, TRUTH], "", "{:g}  "), VOXELS),
    "--showall --transpose": (text(np.r_[PLACES, TRUTH].T, "", "{:g}  "), VOXELS),
    "pandas, transposed": (FRAME.T.to_csv(), NAMES),
    "pandas, transposed, unnamed": (pd.DataFrame(TRUTH.T).to_csv(), COUNTED),
    "names beside rows": (FRAME.T.to_csv(sep="\t", header=False), NAMES),
    "times above rows": (FRAME.set_axis(np.arange(120) * 0.72).T.to_csv(index_label="area"), NAMES),
    "R, transposed": (FRAME.rename(lambda n: f"V{n + 1}").T.to_csv(sep="\t", index_label=False), NAMES),
    "R, with row numbers": (FRAME.rename(lambda n: n + 1).to_csv(sep="\t", index_label=False), NAMES),
    "a row of totals": (FRAME.assign(Total=FRAME.sum(axis=1)).T.to_csv(), NAMES),
    "number and name": (FRAME.T.reset_index(names="name").to_csv(), NAMES),
    "id and time": (FRAME.assign(subject="sub-1", time=np.arange(120) * 2.0).to_csv(index=False), NAMES),
    "codes with exponents": (text(np.r_[[CODES], TRUTH], " ", "{:.6e}"), [f"{code:.6e}" for code in CODES]),
}


@pytest.mark.parametrize(("content", "regions"), TEXTS.values(), ids=TEXTS)
def test_text_from_each_tool(tmp_path, content, regions):
    (tmp_path / "s.txt").write_bytes(content.encode())
    values, names = loaded(tmp_path / "s.txt")
    np.testing.assert_allclose(values, TRUTH)
    assert names == regions


@pytest.mark.parametrize("labels", [None, CODES, range(1, 25)])
def test_netts_is_region_by_time_whatever_its_numbers(tmp_path, labels):
    white = np.random.default_rng(0).integers(1000, 9999, (24, 120))
    (tmp_path / "s.netts").write_text(labelled(labels, white) if labels else text(white, form="{:.3e}"))
    values, names = loaded(tmp_path / "s.netts")
    np.testing.assert_array_equal(values, white.T)
    assert names == (list(map(str, labels)) if labels else UNNAMED)


def conn_export():
    tissues = dict.fromkeys(("Grey Matter_1", "White Matter_1", "White Matter_2", "CSF_1"), TRUTH[::-1, 0])
    regions = FRAME.add_suffix("_1").assign(**{f"{NAMES[0]}_2": TRUTH[::-1, 1]})
    return pd.DataFrame({"SessionNumber": np.repeat([1, 2], 60), **tissues}).join(regions).to_csv(index=False)


@pytest.mark.parametrize(
    "content",
    [
        conn_export(),
        roistats(*DEFAULT, run_length=60),
        roistats(*ONE_D, run_length=60),
        FRAME.set_axis(np.r_[:60, :60]).to_csv(),
        FRAME.set_axis(np.r_[:60, 70:130]).T.to_csv(),
        FRAME.assign(run=np.repeat(["a", "b"], 60)).to_csv(index=False),
    ],
    ids=["CONN", "AFNI", "AFNI 1D", "count restarts", "frames cut out", "run column"],
)
def test_no_lag_crosses_a_join(tmp_path, content):
    (tmp_path / "s.csv").write_text(content)
    values, names = loaded(tmp_path / "s.csv")
    np.testing.assert_allclose(values, JOINED)
    assert names in (NAMES, MEANS)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("header", [False, True])
def test_zeros_are_a_censored_frame_or_a_missing_region_in_either_layout(tmp_path, transposed, header):
    values, expected = TRUTH.copy(), TRUTH.copy()
    values[[0, 1, 50]], values[:, 23] = 0, 0
    expected[:, 23], expected[[0, 1, 50]] = 0, np.nan
    table = pd.DataFrame(values.T if transposed else values)
    table.to_csv(tmp_path / "s.csv", header=header, index=header, float_format="%g")
    np.testing.assert_allclose(loaded(tmp_path / "s.csv")[0], expected)


def test_baselines_that_rise_are_not_a_header(tmp_path):
    values = (TRUTH * 5 + np.linspace(1000, 9000, 24)).round()
    for stored in (values, values.T):
        np.savetxt(tmp_path / "s.txt", stored, "%d")
        np.testing.assert_array_equal(loaded(tmp_path / "s.txt")[0], values)


def cell_array(items):
    cells = np.empty((1, len(items)), dtype=object)
    for position, item in enumerate(items):
        cells[0, position] = item
    return cells


def save_v73(path, variables):
    """As MATLAB does: HDF5 behind a header of 512 bytes, with the axes reversed and cells as references."""

    def store(group, name, value):
        kind = "double"
        if isinstance(value, str):
            value, kind = np.array([list(map(ord, value))], "u2"), "char"
        elif value.dtype == object:
            cells = [store(file["#refs#"], f"{name}_{n}", item).ref for n, item in enumerate(value.flat)]
            value, kind = np.array([cells], dtype=h5py.ref_dtype), "cell"
        dataset = group.create_dataset(name, data=value.T)
        dataset.attrs["MATLAB_class"] = np.bytes_(kind)
        return dataset

    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_group("#refs#")
        for name, value in variables.items():
            store(file, name, value)
    with path.open("r+b") as raw:
        raw.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def conn_variables(**others):
    cells = [TRUTH[::-1, :1], TRUTH[:, :16], *TRUTH.T[..., None], TRUTH[::-1, 1:2], TRUTH[:, :6]]
    centres = [np.ones((1, 3))] * 26 + [np.full((1, 3), np.nan)] * 2
    names = ["Grey Matter", "CSF", *NAMES, "pulse", "realignment"]
    return {"data": cell_array(cells), "names": cell_array(names), "xyz": cell_array(centres), **others}


def condition(scans):
    weights = np.minimum(scans, 1)
    return conn_variables(conditionweights=cell_array([each[:, None] * 1.0 for each in [weights] * 3 + [scans] * 2]))


@pytest.mark.parametrize("save", [scipy.io.savemat, save_v73])
@pytest.mark.parametrize(
    ("variables", "expected", "regions"),
    [
        ({"ROISignals": TRUTH, "ROICorrelation": np.corrcoef(TRUTH.T)}, TRUTH, UNNAMED),
        ({"tc": TRUTH.T, "tr": np.array([[2.0]])}, TRUTH, UNNAMED),
        ({"data": TRUTH.T, "names": cell_array(NAMES)}, TRUTH, NAMES),
        (conn_variables(), TRUTH, NAMES),
        (conn_variables(data_sessions=np.repeat([[1.0], [2.0]], 60, axis=0)), JOINED, NAMES),
        (condition(np.r_[1:61, 1:61]), JOINED, NAMES),
        (condition(np.r_[[0] * 60, 1:61]), TRUTH[60:], NAMES),
    ],
)
def test_matlab_files_of_either_version(tmp_path, save, variables, expected, regions):
    save(tmp_path / "s.mat", variables)
    values, names = loaded(tmp_path / "s.mat")
    np.testing.assert_allclose(values, expected)
    assert names == regions


@pytest.mark.parametrize("shape", [(3000, 3000), (1000, 1000, 1000)])
def test_a_huge_v73_file_is_refused_from_its_header(tmp_path, monkeypatch, shape):
    save_v73(tmp_path / "s.mat", {})
    with h5py.File(tmp_path / "s.mat", "r+") as file:
        file.create_dataset("x", shape, "f8", chunks=True)
    monkeypatch.delattr("pymatreader.read_mat")
    with pytest.raises(InputError, match="limit"):
        read_series(tmp_path / "s.mat")


def test_old_cpacs_npz(tmp_path):
    np.savez(tmp_path / "s.npz", roi_data=TRUTH.T, roi_numbers=LABELS)
    values, names = loaded(tmp_path / "s.npz")
    assert names == LABELS and np.array_equal(values, TRUTH)


def test_cifti_series_are_read_and_its_other_kinds_named(tmp_path):
    vertices = cifti2.BrainModelAxis.from_surface(np.arange(24), 24, "CortexLeft")
    parcels = cifti2.ParcelsAxis.from_brain_models([(name, vertices[n : n + 1]) for n, name in enumerate(NAMES)])
    time = cifti2.SeriesAxis(0, 2, 120)
    cifti2.Cifti2Image(TRUTH, (time, parcels)).to_filename(tmp_path / "s.ptseries.nii")
    values, names = loaded(tmp_path / "s.ptseries.nii")
    assert names == NAMES and np.array_equal(values, TRUTH)
    for name, image, message in [
        ("s.pconn.nii", cifti2.Cifti2Image(TRUTH[:24], (parcels, parcels)), "connectivity matrix"),
        ("s.dtseries.nii", cifti2.Cifti2Image(TRUTH, (time, vertices)), "cifti-parcellate"),
        ("s.nii", nibabel.Nifti1Image(np.ones((2, 2, 2, 2)), np.eye(4)), "column bold"),
    ]:
        image.to_filename(tmp_path / name)
        with pytest.raises(InputError, match=message):
            read_series(tmp_path / name)


R = np.corrcoef(TRUTH.T)
DIAGONAL, UPPER = np.eye(24, dtype=bool), np.tri(24).T > 0
NETCC = (
    "# 24  # Number of network ROIs\n# 1  # Number of netcc matrices\n" + text([CODES], form="{}") + "# CC\n" + text(R)
)
MATRICES = {
    "correlation": text(R),
    "covariance": text(np.cov(TRUTH.T) * 1e4),
    **{f"diagonal {value}": text(np.where(DIAGONAL, value, R)) for value in (np.inf, np.nan, 0)},
    "missing region": text(np.where(np.outer(np.arange(24), np.arange(24)) == 0, np.nan, R)),
    "upper": text(np.triu(R, 1)),
    "lower": text(np.tril(R), form="{:g}"),
    "lower, empty cells": pd.DataFrame(R).where(UPPER.T).to_csv(header=False, index=False),
    "upper, empty cells": pd.DataFrame(R, NAMES, NAMES).where(UPPER & ~DIAGONAL).to_csv(),
    "ragged": text(row[: n + 1] for n, row in enumerate(R)),
    "named": pd.DataFrame(R, NAMES, NAMES).to_csv(),
    "header only": pd.DataFrame(R, columns=CODES).to_csv(index=False),
    "numbered": pd.DataFrame(R).to_csv(),
    "directed": text(np.where(DIAGONAL, 0, TRUTH[:24])),
    "directed, named": pd.DataFrame(TRUTH[:24], NAMES, NAMES).to_csv(),
    "netcc": NETCC,
}


@pytest.mark.parametrize("content", MATRICES.values(), ids=MATRICES)
def test_a_connectivity_matrix_is_refused(tmp_path, content):
    (tmp_path / "s.txt").write_text(content)
    with pytest.raises(InputError, match="connectivity matrix"):
        loaded(tmp_path / "s.txt")


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(**{NAMES[0]: [f"{value} mV" for value in TRUTH[:, 0]]}), "line 2 is not all numbers"),
        (FRAME.set_axis([NAMES[1], *NAMES[1:]], axis=1), "two regions have the same name"),
    ],
)
def test_a_faulty_region_is_an_error_and_no_column_of_labels(tmp_path, frame, message):
    frame.to_csv(tmp_path / "s.csv", index=False)
    with pytest.raises(InputError, match=message):
        loaded(tmp_path / "s.csv")


def test_one_region_alone_is_an_error(tmp_path):
    (tmp_path / "s.1D").write_text(text(TRUTH[:, :1], form="{:g} [812 voxels]"))
    with pytest.raises(InputError, match="it has 1 region"):
        loaded(tmp_path / "s.1D")
