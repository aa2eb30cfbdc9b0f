"""Learning curves: the paper's tests replayed in the order that `suggest` picks them, against random order.

Run as `python -m benchmarks.planning`. It needs the reference data, and redraws docs/planning.svg.
"""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestRegressor

from benchmarks.timing import timed
from ddsq.cli.output import print_table
from ddsq.models.encoding import Encoding, configuration_groups
from ddsq.models.fitting import fit_model
from ddsq.models.scores import log_error
from ddsq.search.mapping import model_so_far, plan_map
from ddsq.spec.declarations import Declarations
from ddsq.spec.standard import LATENCY_US, PAPER_PARAMETERS
from ddsq.tables.configurations import parse_configurations
from ddsq.tables.files import read_table
from tests.support.needs import REFERENCE, ROOT

SEEDS = range(100, 120)  # the planner was developed on 0 to 23
HELD_OUT, BATCH, BUDGET = 200, 50, 300
SCORED = {"latency_us_mean": "mean", "latency_us_50": "p50", "latency_us_99": "p99"}
COLOURS = {"planned": "#0b62a4", "random": "#c2570c", "forest": "#666"}
DECLARATIONS = Declarations(parameters=PAPER_PARAMETERS, metrics=(LATENCY_US,))
PARAMETERS = DECLARATIONS.names


def plan(candidates, rows, count):
    return plan_map(DECLARATIONS, candidates, rows, count, model=model_so_far(DECLARATIONS, rows))


def paper_rows():
    table = read_table(REFERENCE / "paper/dataset.csv")
    return pd.concat([parse_configurations(table, DECLARATIONS), table.filter(like="latency_us_")], axis=1)


def replay(rows, seed):
    """Each pick reveals one run of its configuration. The planner sees nothing else."""
    rng, groups = np.random.default_rng(seed), configuration_groups(rows[PARAMETERS])
    held = np.isin(groups, rng.choice(groups.max() + 1, HELD_OUT, replace=False))
    unseen, rest = rows[held], rows[~held]
    runs = rest.sample(frac=1, random_state=rng).drop_duplicates(PARAMETERS).sample(frac=1, random_state=rng)

    def scored(order, tests, predicted):
        errors = {
            column: log_error(unseen[column].to_numpy(), predicted[column].to_numpy()) for column in SCORED
        }
        return {"seed": seed, "order": order, "tests": tests, **errors}

    latency = rest.filter(like="latency_us_").dropna()
    forest, inputs = RandomForestRegressor(random_state=0), Encoding.of(DECLARATIONS, rows).untransformed
    forest.fit(inputs(rest.loc[latency.index]), np.log1p(latency))
    guesses = pd.DataFrame(np.expm1(forest.predict(inputs(unseen))), columns=latency.columns)
    scores, chosen = [scored("forest", len(rest), guesses)], runs[:0]
    for tests in range(BATCH, BUDGET + 1, BATCH):
        picks = plan(runs[PARAMETERS], chosen, BATCH)
        chosen = pd.concat([chosen, runs.loc[picks.index]])
        for order, seen in (("planned", chosen), ("random", runs[:tests])):
            model = fit_model(seen, DECLARATIONS, "latency_us", statistics=("mean", "50", "99"))
            scores.append(scored(order, tests, model.predict(unseen)))
    return scores


def chart(curves, forest):
    """One panel for each statistic, as SVG."""
    parts, top = [], np.ceil(curves.max(axis=None) * 10) / 10

    def text(x, y, words, anchor="middle", colour="#222"):
        parts.append(f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>')

    def line(points, colour, style=""):
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" {style}/>')

    for panel, (column, title) in enumerate(SCORED.items()):

        def at(tests, error, left=45 + 245 * panel):
            return left + 200 * (tests - BATCH) / (BUDGET - BATCH), 225 - 175 * error / top

        for error in np.arange(0, top + 0.05, 0.1):
            line([at(BATCH, error), at(BUDGET, error)], "#e4e4e4")
            text(at(BATCH, 0)[0] - 6, at(0, error)[1] + 4, f"{error:.1f}", "end")
        for tests in range(BATCH, BUDGET + 1, BATCH):
            text(at(tests, 0)[0], 241, tests)
        for words, y in ((f"log error of {title} latency", 40), ("tests", 257)):
            text(at((BATCH + BUDGET) / 2, 0)[0], y, words)
        line(
            [at(BATCH, forest[column]), at(BUDGET, forest[column])], COLOURS["forest"], 'stroke-dasharray="4"'
        )
        for order in ("planned", "random"):
            line(
                [at(*point) for point in curves.loc[order, column].items()],
                COLOURS[order],
                'stroke-width="2"',
            )
    legend = ("— chosen by ddsq suggest", "— chosen at random", "- - the paper's forest, with all tests")
    for position, (words, colour) in enumerate(zip(legend, COLOURS.values(), strict=True)):
        text(130 + 175 * position, 284, words, "start", colour)
    head = '<svg xmlns="http://www.w3.org/2000/svg" width="760" height="296" font-family="sans-serif" font-size="12">'
    return "\n".join([head, '<rect width="760" height="296" fill="#fff"/>', *parts, "</svg>\n"])


def main():
    rows, columns = paper_rows(), list(SCORED)
    replays = Parallel(n_jobs=-1)(delayed(replay)(rows, seed) for seed in SEEDS)
    scores = pd.DataFrame([score for scores in replays for score in scores])
    forest = scores[scores["order"] == "forest"].set_index("seed")
    curves = scores[scores["order"] != "forest"].groupby(["order", "tests"])[columns].mean()

    def cell(errors):
        return " / ".join(f"{error:.3f}" for error in errors)

    lines = [
        (tests, cell(errors), cell(curves.loc["random", tests]))
        for tests, errors in curves.loc["planned"].iterrows()
    ]
    print_table(["tests", "planned", "random"], lines, f"Log error, mean / p50 / p99, {len(SEEDS)} seeds")
    print(f"The paper's forest with {forest['tests'].mean():,.0f} tests: {cell(forest[columns].mean())}")
    wins = scores.query("order == 'planned' and tests == 250").set_index("seed")[columns] <= forest[columns]
    print(
        f"Seeds in which 250 planned tests match it: {wins.sum().tolist()}; on all three: {wins.all(axis=1).sum()}"
    )
    (ROOT / "docs/planning.svg").write_text(chart(curves, forest[columns].mean()), encoding="utf-8")

    draw, timings = np.random.default_rng(0), []
    for results, count in ((250, 1_000), (1_470, 100_000), (14_700, 1_000_000)):
        seen = rows.sample(results, replace=True, random_state=draw)
        seen["datalen_bytes"] += draw.integers(0, 50, results)  # only timed, never scored
        offered = pd.DataFrame(
            {name: draw.integers(rows[name].min(), rows[name].max() + 1, count) for name in PARAMETERS}
        )
        timings.append((f"{results:,}", f"{count:,}", f"{timed(plan, offered, seen, BATCH):.1f}"))
    print_table(["results", "candidates", "seconds"], timings, f"Planning {BATCH} tests on one core")


if __name__ == "__main__":
    main()
