"""The protocol and Table I of Peeroo, Popov, Stankovic and Weyde, EDCC 2024, flaws included."""

from typing import Any

import numpy as np
import pandas as pd

from ddsq.errors import ModelError
from ddsq.models.targets import FEWEST_CONFIGURATIONS
from ddsq.spec.standard import DURABILITY, PAPER_PARAMETERS

PARAMETERS = [parameter.name for parameter in PAPER_PARAMETERS]
BOUNDARY = {"pub_count": 10, "datalen_bytes": 80_000}  # the most that is inside
TABLE_COLUMNS = [
    (model, split) for model in ("linear", "forest") for split in ("interpolation", "extrapolation")
]
#: R2 and RMSE, by TABLE_COLUMNS.
PUBLISHED = {
    ("latency_us", "mean"): ((0.26, 1_228_465), (0.03, 8_106_697), (0.83, 583_673), (0.27, 6_285_378)),
    ("latency_us", "99"): ((0.32, 3_010_601), (0.04, 19_932_462), (0.83, 1_498_101), (0.07, 19_550_963)),
    ("avg_throughput_mbps", "mean"): ((0.57, 27.22), (0.16, 32), (0.99, 9), (0.94, 4)),
    ("avg_throughput_mbps", "1"): ((0.52, 29), (0.38, 28), (0.93, 10), (0.93, 11)),
}


def paper_features(rows: pd.DataFrame) -> np.ndarray:
    """The six parameters as they are, with durability one-hot. (n, 9)."""
    others = rows[[name for name in PARAMETERS if name != DURABILITY.name]].to_numpy(float)
    return np.column_stack([others, rows[[DURABILITY.name]].to_numpy() == list(DURABILITY.choices.values())])


def is_inside(rows: pd.DataFrame) -> pd.Series:
    return (rows[list(BOUNDARY)] <= pd.Series(BOUNDARY)).all(axis=1)


def paper_splits(rows: pd.DataFrame) -> dict[str, tuple[pd.DataFrame, pd.DataFrame]]:
    """The training and test rows of each split. Both test as many rows as lie outside. Raises ModelError."""
    inside, outside = rows[is_inside(rows)], rows[~is_inside(rows)]
    left = len(inside) - len(outside)
    drawn = round(len(inside) * (1 - len(outside) / max(left, 1)))  # the authors' sum: 924 on their data
    if len(outside) < 2 or drawn < FEWEST_CONFIGURATIONS:
        limits = " and ".join(f"{name}<={most}" for name, most in BOUNDARY.items())
        raise ModelError(
            f"the paper's splits need some results outside {limits}, and over twice as many inside; there are "
            f"{len(outside):,} outside and {len(inside):,} inside. `ddsq evaluate` takes any boundary"
        )
    tested = inside.sample(len(outside), random_state=1)
    return {
        "interpolation": (inside.drop(index=tested.index), tested),
        "extrapolation": (inside.sample(drawn, random_state=1), outside),
    }


def table_one(scores: pd.DataFrame) -> list[dict[str, Any]]:
    """Each published cell beside ours, which as in the paper takes the transform that tests best."""
    cells = []
    for (metric, statistic), published in PUBLISHED.items():
        for (model, split), (r2, rmse) in zip(TABLE_COLUMNS, published, strict=True):
            cell = {"metric": metric, "statistic": statistic, "model": model, "split": split}
            ours = scores[(scores[list(cell)] == pd.Series(cell)).all(axis=1)].dropna(subset="r2")
            if len(ours):
                best = ours.iloc[[np.argmax(ours["r2"].round(9))]].to_dict("records")[0]
                kept = {key: best[key] for key in ("r2", "rmse", "rows", "scaler", "transform")}
                cells.append({**cell, "published_r2": r2, "published_rmse": rmse, **kept})
    return cells
