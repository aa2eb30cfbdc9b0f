"""`auto` against the paper's forest beyond many boundaries, on the paper's data and on another campaign.

Run as `python -m benchmarks.accuracy`. It needs the reference data. Given exported tables as arguments, it
scores those instead, on boundaries at their thirds.
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from ddsq.cli.output import print_table
from ddsq.models.baselines import fit_forest
from ddsq.models.fitting import fit_model
from ddsq.models.scores import log_error
from ddsq.paper.table import PARAMETERS, paper_features
from ddsq.spec.declarations import Declarations
from ddsq.spec.standard import PAPER_METRICS, PAPER_PARAMETERS
from ddsq.tables.configurations import parse_configurations
from ddsq.tables.files import read_table
from tests.support.needs import REFERENCE

PAPER = Declarations(parameters=PAPER_PARAMETERS, metrics=PAPER_METRICS)
SCORED = {"latency_us": ("mean", "99"), "avg_throughput_mbps": ("mean", "1")}
BOUNDARIES = (
    *(f"datalen_bytes>={least}" for least in (1000, 5000, 20000)),
    *(f"datalen_bytes<={most}" for most in (10000, 32000, 50000, 64000, 75000, 90000, 100000)),
    *(f"pub_count>={least}" for least in (2, 3, 4)),
    *(f"pub_count<={most}" for most in (2, 3, 4, 5, 6, 10)),
    *(f"sub_count>={least}" for least in (3, 5, 10)),
    *(f"sub_count<={most}" for most in (5, 8, 10, 15, 18, 24)),
    "sub_count<=20 and pub_count<=7",
    "sub_count<=15 and datalen_bytes<=70000",
    "pub_count<=5 and datalen_bytes>=1000",
)


def results(path):
    table = read_table(path)
    return pd.concat(
        [parse_configurations(table, PAPER), table.filter(regex=f"^({'|'.join(SCORED)})_")], axis=1
    )


def thirds(rows):
    limits = [
        f"{name}{sign}{rows[name].quantile(share, interpolation='nearest')}"
        for name in PARAMETERS[:3]
        for sign, share in ((">=", 1 / 3), ("<=", 2 / 3))
    ]
    return [limit for limit in limits if 10 <= rows.eval(limit).sum() <= len(rows) - 5]


def scores(rows, boundary):
    """For each of SCORED: the log errors of `auto` and of a stock forest on log1p, and auto's coverage."""
    found = []
    for metric, statistics in SCORED.items():
        known = rows.dropna(subset=f"{metric}_mean")
        inside, outside = known.query(boundary), known.query(f"not ({boundary})")
        auto = fit_model(inside, PAPER, metric).predict(outside).set_axis(outside.index)
        columns = auto.columns[::3]
        forest = fit_forest(paper_features(inside), np.log1p(inside[columns].to_numpy()))
        theirs = pd.DataFrame(np.expm1(forest.predict(paper_features(outside))), columns=columns)
        for column in (f"{metric}_{name}" for name in statistics):
            errors = (
                log_error(outside[column].to_numpy(), each[column].to_numpy()) for each in (auto, theirs)
            )
            found.append(
                (*errors, outside[column].between(auto[f"{column}_low"], auto[f"{column}_high"]).mean())
            )
    return found


def compare(title, rows, boundaries):
    found = np.array(Parallel(-1)(delayed(scores)(rows, boundary) for boundary in boundaries))
    ratios, coverage = found[..., 0] / found[..., 1], found[..., 2]
    lines = [
        (boundary, *(f"{auto:.2f} / {forest:.2f} ({covered:.0%})" for auto, forest, covered in each))
        for boundary, each in zip(boundaries, found, strict=True)
    ]
    lines += [
        (
            "geometric mean of auto / forest",
            *(f"{ratio:.2f}" for ratio in np.exp(np.log(ratios).mean(axis=0))),
        ),
        ("worst ratio", *(f"{ratio:.2f}" for ratio in ratios.max(axis=0))),
        ("least coverage", *(f"{share:.0%}" for share in coverage.min(axis=0))),
    ]
    headers = ("Inside", "Latency mean", "Latency p99", "Throughput mean", "Throughput p1")
    print_table(headers, lines, f"{title}: log error outside, auto / forest (auto's coverage)")


def main():
    if not (paths := sys.argv[1:]):
        compare("The paper's data", results(REFERENCE / "paper/dataset.csv"), BOUNDARIES)
    for path in paths or [REFERENCE / "samples/campaign-expected.csv"]:
        rows = results(path)
        compare(f"{len(rows):,} results in {str(path).rpartition('/')[2]}", rows, thirds(rows))


if __name__ == "__main__":
    main()
