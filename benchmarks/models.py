"""Reproducing, training and predicting, against plain scikit-learn and at ten times the size.

Run as `python -m benchmarks.models`. It needs the reference data.
"""

import os
import tempfile
from contextlib import suppress
from itertools import product

import joblib
import numpy as np
import pandas as pd
from sklearn import metrics, preprocessing
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import ddsq
from benchmarks.timing import command, python, timed
from ddsq.cli.output import print_table
from ddsq.models.transforms import TRANSFORMS
from ddsq.paper.table import PARAMETERS, paper_features, paper_splits
from ddsq.spec.standard import PAPER_METRICS
from ddsq.store.datasets import add_results, load_declarations
from ddsq.store.store import FolderStore
from tests.support.needs import REFERENCE

SCALERS = ("FunctionTransformer", "StandardScaler", "MinMaxScaler", "RobustScaler")
SCORES = (
    *("r2_score", "root_mean_squared_error", "mean_squared_error", "mean_absolute_error"),
    *("mean_absolute_percentage_error", "median_absolute_error", "explained_variance_score"),
)
ONE = "--datalen-bytes 4096 --pub-count 2 --sub-count 5 --reliability 1 --multicast 0 --durability 0"
PLAIN_PREDICT = "import joblib, sys; joblib.load(sys.argv[1]).predict([[4096, 2, 5, 1, 0, 1, 0, 0, 0]])"


def arrays(rows, metric, forward):
    y = rows.filter(regex=f"^{metric}_[^_]+$").dropna(axis=1, how="all").to_numpy()
    usable = np.isfinite(forward(y)).all(axis=1)
    return paper_features(rows)[usable], y[usable]


@np.errstate(all="ignore")
def plain_grid(rows):
    cells = product(
        paper_splits(rows).values(), [each.name for each in PAPER_METRICS], TRANSFORMS.values(), SCALERS
    )
    for split, metric, (forward, back), scaler_name in cells:
        (known, y), (tested, measured) = (arrays(part, metric, forward) for part in split)
        for model in (LinearRegression(), RandomForestRegressor()):
            with suppress(ValueError):  # an overflow, or no rows
                scaler = getattr(preprocessing, scaler_name)().fit(known)
                predicted = back(
                    model.fit(scaler.transform(known), forward(y)).predict(scaler.transform(tested))
                )
                for score in SCORES:
                    getattr(metrics, score)(measured, predicted, multioutput="raw_values")


def enlarged(rows, copies):
    """Copies at other lengths and counts, so that they are new configurations. Every metric is trusted."""
    draw, rows = np.random.default_rng(1), pd.concat([rows] * copies, ignore_index=True)
    for name in PARAMETERS[:3] if copies > 1 else ():
        rows[name] = np.maximum(1, rows[name] * draw.lognormal(0, 0.2, len(rows))).round().astype(int)
    return rows.assign(result_id=rows.index.astype(str), untrusted="")


def random_configurations(count):
    draw = np.random.default_rng(2)
    lengths = np.exp(draw.uniform(np.log(100), np.log(128_000), count)).astype(int)
    rest = draw.integers([1, 1, 0, 0, 0], [26, 26, 2, 2, 4], (count, 5))
    return pd.DataFrame(np.column_stack([lengths, rest]), columns=PARAMETERS)


def measure(folder):
    ddsq.import_results(REFERENCE / "paper/dataset.csv", "paper")
    rows, store = ddsq.load("paper"), FolderStore(folder)
    yield "ddsq reproduce", command(f"reproduce paper -o {folder}/scores.csv"), timed(plain_grid, rows)
    for name, frame in (
        ("few", enlarged(rows, 1)[:20]),
        ("all", enlarged(rows, 1)),
        ("tenfold", enlarged(rows, 10)),
    ):
        add_results(store, name, frame, load_declarations(store, "paper"))
        yield f"ddsq train, 13 metrics, {len(frame):,} rows", command(f"train {name}"), None
    x, y = arrays(rows, "latency_us", np.log1p)
    forest = RandomForestRegressor().fit(x, np.log1p(y))
    joblib.dump(forest, saved := f"{folder}/forest.joblib")
    one = command(f"predict all {ONE} --metric latency_us", 3)
    yield "ddsq predict, one configuration, one metric", one, python("-c", PLAIN_PREDICT, saved, tries=3)
    yield "ddsq predict, one configuration, 13 metrics", command(f"predict all {ONE}", 3), None
    for count in (100_000, 1_000_000):
        asked = random_configurations(count)
        ours = timed(ddsq.predict, "all", asked, metrics=["latency_us"])
        plain = timed(forest.predict, paper_features(asked))
        yield (
            f"ddsq.predict, one metric, {count:,} configurations ({count / ours:,.0f} a second)",
            ours,
            plain,
        )


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DDSQ_DATA"] = folder
        lines = [
            (what, f"{ours:.2f}", *((f"{plain:.2f}", f"{plain / ours:.1f}") if plain else ("", "")))
            for what, ours, plain in measure(folder)
        ]
    print_table(("", "ddsq, s", "Plain scikit-learn, s", "Times faster"), lines)
    print("The plain forest predicts no intervals. The ten-times rows are jittered copies of the paper's.")


if __name__ == "__main__":
    main()
