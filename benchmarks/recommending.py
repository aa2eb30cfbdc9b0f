"""How often recommendations hold on unseen configurations of the paper's data, and how long a search takes.

Run as `python -m benchmarks.recommending`. It needs the reference data.
"""

import os
import tempfile
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

import ddsq
from benchmarks.timing import command, timed
from ddsq.cli.output import print_table
from ddsq.models.encoding import configuration_groups, grouped_folds
from ddsq.spec.declarations import Declarations
from ddsq.spec.requirements import parse_requirements
from ddsq.spec.standard import PAPER_METRICS, PAPER_PARAMETERS
from ddsq.tables.files import write_table
from tests.support.needs import REFERENCE

PAPER = Declarations(parameters=PAPER_PARAMETERS, metrics=PAPER_METRICS)
PARAMETERS = PAPER.names
DEADLINES = [f"latency_us_99<={ms}ms" for ms in (20, 50, 100, 200, 500, 1000, 5000)]
RATES = [f"avg_throughput_mbps_mean>={mbps}" for mbps in (2, 5, 10, 20, 50, 80, 90)]
LOSS = "avg_lost_samples_percentage_mean"
QUESTIONS = {
    "p99 latency, 20 ms to 5 s": [[each] for each in DEADLINES],
    "mean latency, 5 to 500 ms": [[f"latency_us_mean<={ms}ms"] for ms in (5, 10, 20, 50, 100, 500)],
    "worst latency, 50 ms to 1 s": [[f"latency_us_max<={ms}ms"] for ms in (50, 200, 1000)],
    "mean throughput, 2 to 90 Mbit/s": [[each] for each in RATES],
    "p1 throughput, 2 to 50 Mbit/s": [[f"avg_throughput_mbps_1>={mbps}"] for mbps in (2, 10, 50)],
    "loss, 0.1 to 10%": [[f"{LOSS}<={share}%"] for share in (0.1, 1, 10)],
    "no loss at all": [[f"{LOSS}<=0"]],
    "p99 and throughput": list(product(DEADLINES[1:6:2], RATES[1:5])),
    "p99, throughput and loss": list(product(DEADLINES[1:6:2], RATES[2:4], [f"{LOSS}<=1%"])),
}


def paper_features(frame):
    """The parameters as they are, with durability one-hot."""
    return np.column_stack([frame[PARAMETERS[:5]], frame[["durability"]].to_numpy() == np.arange(4)])


def forest_of(rows, column):
    """The paper's model: a stock forest on log1p."""
    rows = rows.dropna(subset=column)
    fitted = RandomForestRegressor(random_state=0).fit(paper_features(rows), np.log1p(rows[column]))
    return lambda frame: np.expm1(fitted.predict(paper_features(frame)))


def verdicts(name, seen, unseen):
    """For each question and unseen run: whether it met the requirements, and who recommended it."""
    ddsq.import_results(seen, name)
    guessed = cache(lambda column: forest_of(seen, column)(unseen))
    keys = pd.MultiIndex.from_frame(unseen[PARAMETERS])
    for kind, questions in QUESTIONS.items():
        for question in questions:
            bounds, _ = parse_requirements(question, PAPER)
            found = ddsq.recommend(name, question, unseen)
            yield pd.DataFrame(
                {
                    "kind": kind,
                    "question": " ".join(question),
                    "met": np.all([each.met_by(unseen[each.column]) for each in bounds], axis=0),
                    "ddsq": keys.isin(pd.MultiIndex.from_frame(found[PARAMETERS])),
                    "forest": np.all([each.met_by(guessed(each.column)) for each in bounds], axis=0),
                }
            )[unseen[[each.column for each in bounds]].notna().all(axis=1).to_numpy()]


def shares(runs, who):
    """Precision and recall, in percent."""
    right = 100 * (runs["met"] & runs[who]).sum()
    return right / runs[who].sum(), right / runs["met"].sum()


def accuracy(rows):
    folds = enumerate(grouped_folds(configuration_groups(rows[PARAMETERS])))
    runs = pd.concat(part for n, fold in folds for part in verdicts(f"fold{n}", rows[~fold], rows[fold]))
    lines = []
    for kind, alike in (*runs.groupby("kind", sort=False), ("all", runs)):
        each = [shares(one, "ddsq") for _, one in alike.groupby("question")]
        good = sum(precision >= 98 and recall >= 90 for precision, recall in each)
        pairs = ("{:.1f} / {:.1f}".format(*shares(alike, who)) for who in ("ddsq", "forest"))
        lines.append((kind, *pairs, f"{good} of {len(each)}"))
    print_table(["requirement", "ddsq", "paper's forest", "at 98 / 90"], lines, "Precision / recall, %")


def speed(rows, folder):
    question = [DEADLINES[2], RATES[2]]
    bounds, _ = parse_requirements(question, PAPER)
    ddsq.recommend("paper", question, rows)
    forests, draw, lines = [forest_of(rows, each.column) for each in bounds], np.random.default_rng(0), []
    line = f"recommend paper --candidates {folder}/in.csv -o {folder}/out.csv"
    line += "".join(f" --require={each}" for each in question)
    for count in (10_000, 100_000, 1_000_000):
        offered = pd.DataFrame(
            {name: draw.integers(rows[name].min(), rows[name].max() + 1, count) for name in PARAMETERS}
        )
        write_table(offered, f"{folder}/in.csv")
        times = (
            command(line),
            timed(ddsq.recommend, "paper", question, offered),
            sum(timed(forest, offered) for forest in forests),
        )
        lines.append((f"{count:,}", *(f"{seconds:.1f}" for seconds in times)))
    headers = ["candidates", "command, CSV to CSV", "Python", "scikit-learn's forests, predicting only"]
    print_table(headers, lines, "Seconds for a search on latency and throughput")


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("DDSQ_REDIS_URL", None)
        os.environ["DDSQ_DATA"] = folder
        ddsq.import_results(REFERENCE / "paper/dataset.csv", "paper")
        rows = ddsq.load("paper").filter(regex=f"^({'|'.join(PARAMETERS)}|latency_us_.*|avg_.*)$")
        accuracy(rows)
        speed(rows, folder)


if __name__ == "__main__":
    main()
