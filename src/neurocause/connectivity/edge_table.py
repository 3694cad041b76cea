"""The table of a cohort's edges, whichever method found them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from neurocause.connectivity.arrows import Directions, is_two_way

if TYPE_CHECKING:
    from neurocause.connectivity.braingan_cohort.discriminator import Discrimination

ONE_WAY, TWO_WAY, UNKNOWN = "one-way", "two-way", "unknown"
FALSE_DISCOVERY_RATE = 0.05
RESAMPLES = 200
COLUMNS = [
    *("source", "target", "weight", "direction_confidence", "share", "q_value", "stability", "halves_agree", "arrow"),
    *("sites_agree", "direction"),
]


@dataclass(frozen=True)
class GroupNetwork:
    """The mean (regions, regions) `weights` of so many `participants`, and a table of the selected `edges`.

    `agreement` is the mean of that table's `halves_agree` column. The cohort Brain GAN also has its `discrimination`,
    and the `misfit` by which it discounted its evidence.
    """

    weights: np.ndarray
    edges: pd.DataFrame
    participants: int
    discrimination: "Discrimination | None" = None
    misfit: float | None = None

    @property
    def agreement(self) -> float | None:
        shares = self.edges["halves_agree"].dropna()
        return float(shares.mean()) if len(shares) else None


def edge_table(
    weights: np.ndarray,
    regions: Sequence[Any],
    pairs: Sequence[np.ndarray],
    directions: Directions,
    both_ways: np.ndarray,
    columns: Mapping[str, Any],
    signed: Mapping[str, np.ndarray] | None = None,
    overruled: np.ndarray | bool = False,
) -> pd.DataFrame:
    """A row for each link, from the end that it leans away from. One that surely runs both ways has a row for each.

    Parameters
    ----------
    weights : (regions, regions)
    regions : (regions,) names
    pairs : the (links,) positions of the first regions, and those of the second
    directions : of the links
    both_ways : (links,) probabilities
    columns, signed : more (links,) values by name. The `signed` ones are from the first region to the second
    overruled : (links,) mask
        Where another method leans the other way. Such a link of unknown direction is listed that way, as a coin toss
    """
    two_way = is_two_way(both_ways)
    arrow = (directions.heads != 0) & ~two_way
    is_turned = overruled & ~arrow & ~two_way
    links = pd.DataFrame(
        {
            "direction_confidence": np.select([two_way, is_turned], [both_ways, 0.5], directions.confidence),
            "halves_agree": np.where(two_way | is_turned, np.nan, directions.halves_agree),
            "sites_agree": np.where(two_way | is_turned, np.nan, directions.sites_agree),
            "arrow": arrow,
            "direction": np.select([arrow, two_way], [ONE_WAY, TWO_WAY], UNKNOWN),
            **columns,
        }
    )
    towards = np.where(is_turned, -directions.towards, directions.towards)
    names, sides = np.asarray(regions), []
    for sign, (source, target) in ((1, pairs), (-1, pairs[::-1])):
        own = {name: sign * values for name, values in (signed or {}).items()}
        side = links.assign(source=names[source], target=names[target], weight=weights[source, target], **own)
        sides.append(side[(towards == sign) | two_way])
    table = pd.concat(sides).sort_index(kind="stable")
    table = table[[*COLUMNS, *table.columns.drop(COLUMNS)]]
    order = "strength" if "strength" in table else "weight"
    return table.sort_values(order, key=abs, ascending=False, kind="stable", ignore_index=True)
