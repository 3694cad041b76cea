"""Ready-made matrices, simulated and written as each program writes them."""

import nibabel
import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from making import write_cohort
from nibabel import cifti2

from neurocause import InputError, Settings, load_cohort

SIZE = 12
NAMES = [f"Area {letter}" for letter in "LKJIHGFEDCBA"]
CODES = [str(2001 + 10 * number) for number in range(SIZE)]
EYE = np.eye(SIZE, dtype=bool)
BELOW = np.tri(SIZE, k=-1, dtype=bool)


def correlations(seed=0, frames=120, noise=0.5):
    loadings, random = np.random.default_rng(99).normal(size=(3, SIZE)), np.random.default_rng(seed)
    return np.corrcoef((random.normal(size=(frames, 3)) @ loadings + noise * random.normal(size=(frames, SIZE))).T)


def diagonal(matrix, value):
    return np.where(EYE, value, matrix)


def fisher(matrix, value=np.inf):
    return diagonal(np.arctanh(diagonal(matrix, 0)), value)


def text(rows, separator="\t"):
    return "".join(separator.join(f"{value:.6f}" for value in row) + "\n" for row in rows)


def loaded(folder, files, keys=None, like=None, **settings):
    """`files` are arrays, texts, or the names of files that are there."""
    folder.mkdir(exist_ok=True)
    names = []
    for number, file in enumerate(files):
        names.append(f"{number}.npy" if isinstance(file, np.ndarray) else f"{number}.txt" if "\n" in file else file)
        if isinstance(file, np.ndarray):
            np.save(folder / names[-1], file)
        elif "\n" in file:
            (folder / names[-1]).write_text(file)
    rows = {"participant_id": [f"p{number:02}" for number in range(len(names))], "connectivity": names}
    table = write_cohort(folder, rows, {"connectivity": keys or {}})
    return load_cohort(table, Settings(**settings), like=like and like.schema)


def networks(cohort):
    return np.stack([scan.matrix() for scan in cohort.rows["connectivity"].dropna()])


R = correlations()
NAMED = pd.DataFrame(R, NAMES, NAMES)
NETCC = f"# {SIZE}  # Number of network ROIs\n# 2  # Number of netcc matrices\n"
SECTIONS = "\t".join(CODES) + f"\n# CC\n{text(R)}# FZ\n{text(fisher(R, 4))}"
JOINED = [name.replace(" ", "_") for name in NAMES]
TEXTS = {
    "plain": (text(R, " "), None),
    "separator at the end": (text(R).replace("\n", "\t\n"), None),
    "decimal commas": (NAMED.to_csv(sep=";", decimal=","), NAMES),
    "XCP-D": (NAMED.to_csv(sep="\t", index_label="Node", na_rep="n/a"), NAMES),
    "header only": (NAMED.to_csv(index=False), NAMES),
    "row names only": (NAMED.to_csv(header=False), NAMES),
    "rows in another order": (NAMED.iloc[::-1].to_csv(), NAMES),
    "numbered rows": (pd.DataFrame(R, columns=NAMES).to_csv(), NAMES),
    "numbered": (pd.DataFrame(R).to_csv(), list(map(str, range(SIZE)))),
    "codes": (pd.DataFrame(R, CODES, CODES).to_csv(), CODES),
    "codes above": (pd.DataFrame(R, CODES, CODES).to_csv(index=False), CODES),
    "R": (NAMED.rename(columns=lambda name: name.replace(" ", ".")).to_csv(sep=" ", index_label=False), NAMES),
    **{f"diagonal {value}": (text(diagonal(R, value)), None) for value in (0, np.nan)},
    "empty diagonal": (pd.DataFrame(diagonal(R, np.nan)).to_csv(header=False, index=False), None),
    **{f"z, diagonal {value}": (text(fisher(R, value)), None) for value in (np.inf, 7.254329, 4, 1, 0, np.nan)},
    "upper": (text(np.triu(R, 1)), None),
    "lower": (text(np.tril(R)), None),
    "lower, empty cells": (NAMED.where(BELOW).to_csv(header=False, index=False), None),
    "upper, empty cells": (NAMED.where(BELOW.T).to_csv(index=False), NAMES),
    "lower, named": (NAMED.where(BELOW).to_csv(), NAMES),
    "ragged lower": (text(row[: n + 1] for n, row in enumerate(R)), None),
    "ragged lower, no diagonal": (text(row[:n] for n, row in enumerate(R)), None),
    "ragged upper z": (text(row[n:] for n, row in enumerate(fisher(R))), None),
    "ragged, named": ("".join(f"{NAMES[n]}\t{text([row[: n + 1]])}" for n, row in enumerate(R)), NAMES),
    "netcc": (NETCC + SECTIONS, CODES),
    "netcc with labels": (NETCC + "# WITH_ROI_LABELS\n" + " \t ".join(JOINED) + "\n" + SECTIONS, JOINED),
}


@pytest.mark.parametrize(("content", "names"), TEXTS.values(), ids=TEXTS)
def test_every_text_gives_the_same_network(tmp_path, content, names):
    cohort = loaded(tmp_path, [content])
    np.testing.assert_allclose(networks(cohort)[0], diagonal(R, 0), atol=2e-6)
    assert cohort.schema.matrices.regions == (names or [f"region_{n + 1}" for n in range(SIZE)])
    assert not cohort.schema.matrices.directed


def test_a_triangle_of_covariances_keeps_its_diagonal(tmp_path):
    covariances = R * np.outer(np.arange(1, SIZE + 1), np.arange(1, SIZE + 1))
    cohort = loaded(tmp_path, [text(row[: n + 1] for n, row in enumerate(covariances))])
    np.testing.assert_allclose(networks(cohort)[0], diagonal(covariances, 0), atol=1e-4)


def test_binary_formats_give_the_same_network(tmp_path):
    cells = np.array(NAMES, dtype=object)
    targets = np.array(["Grey Matter", *NAMES[::-1]], dtype=object)
    results = np.column_stack([np.ones(SIZE), fisher(R, np.nan)[:, ::-1]])
    scipy.io.savemat(tmp_path / "conn.mat", {"Z": results, "names": cells, "names2": targets, "DOF": 100})
    scipy.io.savemat(tmp_path / "r.mat", {"ROICorrelation": R})
    scipy.io.savemat(tmp_path / "z.mat", {"ROICorrelation_FisherZ": fisher(R)})
    scipy.io.savemat(tmp_path / "own.mat", {"fc": R[::-1, ::-1], "labels": cells[::-1], "xyz": R[:, :3]})
    vertices = [cifti2.BrainModelAxis.from_surface([n], SIZE, "CortexLeft") for n in range(SIZE)]
    parcels = cifti2.ParcelsAxis.from_brain_models(list(zip(NAMES, vertices, strict=True)))
    nibabel.save(cifti2.Cifti2Image(fisher(R, 7.254329), (parcels, parcels)), tmp_path / "s.pconn.nii")
    np.savez(tmp_path / "s.npz", R[None])
    cohort = loaded(tmp_path, ["conn.mat", "s.pconn.nii", "r.mat", "z.mat", "own.mat", "s.npz"], atlas=NAMES)
    assert cohort.schema.matrices.regions == NAMES
    np.testing.assert_allclose(networks(cohort), [diagonal(R, 0)] * 6, atol=1e-6)
    assert "3 of 6 matrices hold Fisher's z, and were turned into correlations." in cohort.remarks


@given(st.permutations(range(SIZE)), st.booleans(), st.sampled_from([np.nan, 0]), st.integers(0, SIZE - 1))
def test_names_restore_any_order_and_a_blank_region_is_missing(tmp_path_factory, order, is_z, blank, region):
    stored, expected = fisher(R) if is_z else R.copy(), diagonal(R, 0)
    stored[region] = stored[:, region] = blank
    expected[region] = expected[:, region] = np.nan
    shuffled = pd.DataFrame(stored, NAMES, NAMES).iloc[order, order].to_csv()
    unnamed = pd.DataFrame(stored).to_csv(header=False, index=False)
    cohort = loaded(tmp_path_factory.mktemp("cohort"), [NAMED.to_csv(), NAMED.to_csv(), shuffled, unnamed])
    np.testing.assert_allclose(networks(cohort)[2:], [expected] * 2, atol=1e-6)


def test_unusable_matrices_are_left_out_but_sparse_counts_are_kept(tmp_path):
    holed = R.copy()
    holed[:3] = holed[:, :3] = np.nan
    cohort = loaded(tmp_path, [R, holed, np.zeros((SIZE, SIZE)), np.where(np.abs(R) < 0.3, np.nan, R)])
    reasons = cohort.excluded["reason"].sort_index().tolist()
    assert len(networks(cohort)) == 1
    assert all(word in reason for word, reason in zip(["3 of 12", "empty", "no value"], reasons, strict=True))
    counts = np.where(R > 0.6, (diagonal(R, 0) * 900).round(), 0).astype(int)
    counts[:3] = counts[:, :3] = 0
    cohort = loaded(tmp_path, [pd.DataFrame(counts).to_csv(header=False, index=False)])
    np.testing.assert_array_equal(networks(cohort)[0], counts)


def test_a_mix_of_scales_is_settled_by_the_numbers_or_by_the_key(tmp_path):
    short = correlations(1, frames=8)
    settled = loaded(tmp_path, [diagonal(short, 0), fisher(short, 0), R, fisher(R, 0)])
    np.testing.assert_allclose(networks(settled), [diagonal(each, 0) for each in (short, short, R, R)], atol=1e-6)

    rounded = loaded(tmp_path, [diagonal(short, 0).round(2), fisher(short, 0).round(2)])
    np.testing.assert_allclose(networks(rounded), [diagonal(short, 0)] * 2, atol=0.006)

    files = [diagonal(R, 0), fisher(R, 0)]
    [question] = loaded(tmp_path, files).questions
    assert "rows 2 do not show" in str(question)
    answered = loaded(tmp_path, files, {"Scale": "r"})
    assert not answered.questions
    np.testing.assert_allclose(networks(answered), [diagonal(R, 0)] * 2, atol=1e-6)


def test_ones_written_on_the_diagonal_of_z_are_no_sign_of_r(tmp_path):
    weak = correlations(noise=3)
    files = [fisher(R, 1), fisher(weak, 1)]
    assert loaded(tmp_path, files).questions
    np.testing.assert_allclose(networks(loaded(tmp_path, files, {"Scale": "z"}))[1], diagonal(weak, 0), atol=1e-6)


def test_new_matrices_are_on_the_training_scale_or_are_asked_about(tmp_path):
    weak, new = correlations(noise=3), tmp_path / "new"
    on_r, unknown = loaded(tmp_path, [R]), loaded(tmp_path, [diagonal(weak, 0)])
    np.testing.assert_allclose(networks(loaded(new, [fisher(R)], like=on_r))[0], diagonal(R, 0), atol=1e-6)
    with pytest.raises(InputError, match='"Scale": "z"'):
        loaded(new, [fisher(weak, 0)], like=on_r)
    stated = loaded(tmp_path, [fisher(weak, 0)], {"Scale": "Fisher z"})
    np.testing.assert_allclose(networks(loaded(new, [fisher(weak, 0)], like=stated))[0], diagonal(weak, 0), atol=1e-6)
    assert len(networks(loaded(new, [diagonal(weak, 0)], like=unknown))) == 1
    with pytest.raises(InputError, match="on no known scale"):
        loaded(new, [fisher(R)], like=unknown)


def test_rows_are_sources_unless_the_key_turns_them(tmp_path):
    directed = diagonal(np.random.default_rng(0).normal(size=(SIZE, SIZE)), 0)
    cohort = loaded(tmp_path, [directed])
    np.testing.assert_allclose(networks(cohort)[0], directed, atol=1e-6)
    assert any("rows are read as the sources" in remark for remark in cohort.remarks)
    turned = loaded(tmp_path, [directed.T], {"SourceAxis": "columns"})
    np.testing.assert_allclose(networks(turned)[0], directed, atol=1e-6)
    np.testing.assert_allclose(networks(loaded(tmp_path, [directed.T], like=turned))[0], directed, atol=1e-6)
    acyclic = loaded(tmp_path, [np.triu(directed)], {"SourceAxis": "rows"})
    np.testing.assert_allclose(networks(acyclic)[0], np.triu(directed), atol=1e-6)


def test_unnamed_regions_in_another_order_are_refused(tmp_path):
    files = [correlations(seed) for seed in range(9)]
    files[4] = files[4][::-1, ::-1]
    with pytest.raises(InputError, match=r"rows 6, column connectivity.*another order"):
        loaded(tmp_path, files)
    assert len(networks(loaded(tmp_path, files, allow_shift=["connectivity"]))) == 9


SERIES = np.random.default_rng(0).normal(size=(60, 60))


@pytest.mark.parametrize(
    ("files", "keys", "message"),
    [
        ([SERIES[:, :SIZE]], None, "name it in the column timeseries"),
        ([pd.DataFrame(SERIES[:, :SIZE], columns=NAMES).to_csv()], None, "name it in the column timeseries"),
        ([text(SERIES[:59])], None, "name it in the column timeseries"),
        ([SERIES], None, "timeseries. If it is a directed matrix"),
        ([R[BELOW]], None, "a list of values"),
        ([text([R[BELOW]])], None, "a list of values"),
        ([np.stack([R, R])], None, "a file of its own"),
        ([NAMED.stack().to_csv()], None, "a row for each pair"),
        ([NAMED.rename(index=str.upper).to_csv()], None, "not among its columns"),
        ([np.zeros((2001, 2001), "i1")], None, "limit of 2,000"),
        ([R, R, R[:8, :8]], None, "8 regions where most have 12"),
        ([R, R, diagonal(SERIES[:SIZE, :SIZE], 0)], None, "not symmetric, but most have"),
        ([R], {"Scale": "z"}, "the files hold correlations"),
        ([R * 50], {"Scale": "r"}, "values beyond 1"),
        ([R, fisher(R)], {"Scale": "other"}, "Put all on one scale"),
        ([R], {"Scale": "t"}, "Give one of r, z, other"),
        ([R], {"Source": "columns"}, 'Did you mean "SourceAxis"'),
        ([R], {"FisherZ": True}, 'Did you mean "Scale"'),
        ([R], {"Map": "pet"}, "holds something else"),
        (["absent.tsv"], None, "no such file"),
    ],
)
def test_bad_input_is_named(tmp_path, files, keys, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, files, keys)


def test_a_matrix_among_series_is_pointed_to_its_column(tmp_path):
    np.save(tmp_path / "r.npy", R)
    with pytest.raises(InputError, match="Name it in the column connectivity"):
        load_cohort(write_cohort(tmp_path, {"participant_id": ["p"], "timeseries": ["r.npy"]}))
