"""Whether centile bands hold their share of healthy people who were not in the fit: IXI's cortical thickness."""

import numpy as np
import pandas as pd
from common import DATA, show
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

from neurocause import load_cohort
from neurocause.prediction.norms import Norms


def plain(train: pd.DataFrame, test: pd.DataFrame, fields: list[str]) -> pd.DataFrame:
    """Within 1.96 standard deviations of a straight line in age, with sex."""
    terms, theirs = (np.column_stack([rows["age"], rows["sex"] == "F"]) for rows in (train, test))
    line = LinearRegression().fit(terms, train[fields])
    return (test[fields] - line.predict(theirs)).abs() < 1.96 * (train[fields] - line.predict(terms)).std()


def main() -> None:
    table = pd.read_csv(DATA / "measures" / "ixi_thickness.tsv", sep="\t").assign(diagnosis="CN").dropna()
    described = {name: {"Block": "thickness"} for name in table if name.startswith(("left", "right"))}
    cohort = load_cohort(table, descriptions=described)
    rows, fields = cohort.rows, cohort.schema.blocks["thickness"]
    tertile, lines = pd.qcut(rows["age"], 3, precision=0).astype(str), {}
    for size in (len(rows), 60):
        inside, simple = [], []
        for seed in range(3):
            for train, test in KFold(5, shuffle=True, random_state=seed).split(rows):
                used = np.random.default_rng(seed).permutation(train)[:size]
                norms = Norms.fit(cohort.without(~np.isin(np.arange(len(rows)), used), "held out"), ["thickness"])
                centiles = norms.centiles(rows.iloc[test]).dropna()
                inside.append(((centiles > 2.5) & (centiles < 97.5)).mean(axis=1))
                simple.append(plain(rows.iloc[used], rows.loc[centiles.index], fields).mean(axis=1))
        for name, shares in ("norms", inside), ("straight line", simple):
            each = pd.concat(shares)
            lines[f"{name}, fitted on {len(used)}"] = 100 * each.groupby(tertile[each.index].to_numpy()).mean()
    show(f"% of held-out values in the 95% band, {len(fields)} regions, by age", pd.DataFrame(lines).T, 1)


if __name__ == "__main__":
    main()
