"""How often `ddsq compare` alarms, on 30 of the paper's configurations that were measured twice.

Run as `python -m benchmarks.comparing`. It needs the reference data. The rises are added to real repeats.
"""

import os
import tempfile

import numpy as np

import ddsq
from ddsq.advice.changes.comparison import GateResult, compare_selections
from ddsq.api.context import open_store
from ddsq.cli.output import print_table
from ddsq.spec.standard import PAPER_PARAMETERS
from ddsq.store.selection import select
from tests.support.needs import REFERENCE

NAMES = [parameter.name for parameter in PAPER_PARAMETERS]
COLUMN, GATE, SIZE, DRAWS = "latency_us_99", "p99>+10%", 30, 400
#: Each holds about a fifth of the configurations.
REGIONS = (
    "multicast == 1 and sub_count >= 10",
    "datalen_bytes == 64000",
    "pub_count == 25",
    "reliability == 1 and datalen_bytes >= 32000",
    "durability == 2",
    "reliability == 0 and pub_count <= 5",
)


def twice_measured():
    """The selection, and the first and second run of each configuration that has two."""
    ddsq.import_results(REFERENCE / "paper/dataset.csv", "paper")
    selection = select(open_store(), "paper")
    kept = [
        name for name in selection.rows if name == COLUMN or name not in selection.declarations.statistics
    ]
    rows = selection.rows[kept].dropna(subset=COLUMN).sort_values(NAMES, kind="stable")
    rows = rows[rows.groupby(NAMES)[COLUMN].transform("size") > 1]
    return selection, *(rows.groupby(NAMES).nth(run).reset_index(drop=True) for run in (0, 1))


def trial(selection, old, new, factor):
    new = new.assign(**{COLUMN: new[COLUMN] * factor})
    return compare_selections(
        ("old", "new"), selection._replace(rows=old), selection._replace(rows=new), [GATE]
    )


def shares(selection, first, second, draws):
    counts = dict.fromkeys(("plain", "alarm", "unsure", "rise", "region", "named", "scattered"), 0)
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        old, new = (first, second) if seed % 2 else (second, first)
        chosen = rng.choice(len(old), SIZE, replace=False)
        pair = old.take(chosen), new.take(chosen)
        finding = trial(selection, *pair, 1).finding
        counts["plain"] += (pair[1][COLUMN] > 1.1 * pair[0][COLUMN]).any()
        counts["alarm"] += finding is GateResult.REGRESSION
        counts["unsure"] += finding is GateResult.CANNOT_TELL
        counts["rise"] += trial(selection, *pair, 1.25).finding is GateResult.REGRESSION
        doubled = np.where(np.arange(SIZE) < SIZE // 5, 2, 1)
        counts["scattered"] += trial(selection, *pair, doubled).finding is GateResult.REGRESSION

        region = REGIONS[seed // 2 % len(REGIONS)]
        inside = old.eval(region).to_numpy()
        chosen = np.concatenate(
            [
                rng.choice(np.flatnonzero(side), count, replace=False)
                for side, count in ((inside, 6), (~inside, 24))
            ]
        )
        found = trial(selection, old.take(chosen), new.take(chosen), doubled)
        counts["region"] += found.finding is GateResult.REGRESSION
        truth = found.configurations.eval(region).to_numpy()
        counts["named"] += any(
            change.region and truth[change.members].sum() >= max(4, len(change.members) - 2)
            for change in found.gates
        )
    return {key: count / draws for key, count in counts.items()}


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("DDSQ_REDIS_URL", None)
        os.environ["DDSQ_DATA"] = folder
        found = shares(*twice_measured(), DRAWS)
    labels = {
        "plain": "No change: a plain threshold on each test alarms",
        "alarm": "No change: ddsq alarms",
        "unsure": "No change: ddsq cannot tell",
        "rise": "A 25% rise is caught",
        "region": "A doubling in a region of one fifth is caught",
        "named": "... and the region named is that one, give or take two configurations",
        "scattered": "A doubling in a random fifth is caught",
    }
    print_table(
        [f"{GATE}, {DRAWS} draws", "share"], [(text, f"{found[key]:.1%}") for key, text in labels.items()]
    )


if __name__ == "__main__":
    main()
