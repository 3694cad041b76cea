"""What a researcher would write with scikit-learn and nilearn, for speed.py. Each job imports only what it needs.

python benchmarks/plain.py JOB TABLE [OUT]
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def _fields(table: str) -> tuple[pd.DataFrame, pd.Series]:
    rows = pd.read_csv(table, sep="\t")
    return pd.get_dummies(rows.drop(columns=["participant_id", "diagnosis", "cdr"], errors="ignore")), rows["diagnosis"]


def _logistic() -> Any:
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegressionCV())


def _series(table: str) -> tuple[pd.DataFrame, list[np.ndarray]]:
    rows = pd.read_csv(table, sep="\t")
    paths = [Path(table).parent / name for name in rows["timeseries"]]
    return rows, [np.array(np.load(p) if p.suffix == ".npy" else pd.read_csv(p, sep="\t"), float) for p in paths]


def evaluate(table: str, out: str = "") -> None:
    from sklearn.model_selection import cross_val_score

    print(cross_val_score(_logistic(), *_fields(table), scoring="roc_auc_ovr").mean())


def train(table: str, out: str) -> None:
    import joblib

    joblib.dump(_logistic().fit(*_fields(table)), out)


def predict(table: str, model: str) -> None:
    import joblib

    fitted = joblib.load(model)
    print(fitted.predict_proba(_fields(table)[0].reindex(columns=fitted.feature_names_in_, fill_value=0)))


def connectivity(table: str, out: str) -> None:
    from nilearn.connectome import ConnectivityMeasure

    Path(out).mkdir()
    for row, matrix in enumerate(ConnectivityMeasure(kind="correlation").fit_transform(_series(table)[1])):
        np.savetxt(Path(out) / f"{row}.tsv", matrix)


def compare(table: str, out: str) -> None:
    from nilearn.connectome import ConnectivityMeasure
    from nilearn.mass_univariate import permuted_ols

    rows, series = _series(table)
    links = ConnectivityMeasure(kind="correlation", vectorize=True, discard_diagonal=True).fit_transform(series)
    is_patient = (rows[["diagnosis"]] == "AD").to_numpy(float)
    permuted_ols(is_patient, links, rows[["age"]].to_numpy(float), n_perm=5000, n_jobs=-1, random_state=0)


def tangent(table: str, out: str = "") -> None:
    from nilearn.connectome import ConnectivityMeasure
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.model_selection import StratifiedKFold, cross_val_score
    from sklearn.pipeline import make_pipeline

    rows, series = _series(table)
    features = ConnectivityMeasure(kind="tangent", vectorize=True, discard_diagonal=True)
    folds = StratifiedKFold(shuffle=True, random_state=0)
    model = make_pipeline(features, LogisticRegressionCV())
    print(
        cross_val_score(
            model, [*map(np.nan_to_num, series)], rows["diagnosis"], cv=folds, scoring="roc_auc", n_jobs=-1
        ).mean()
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    globals()[sys.argv[1]](*sys.argv[2:])
