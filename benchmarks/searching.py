"""Tests until one of a table's best 1% is measured: `ddsq suggest` with a goal, beside Optuna and chance.

Run as `python -m benchmarks.searching [--optuna] [--seeds N]`. It needs the reference data, and for Optuna the
`bench` extra.
"""

import argparse
import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from ddsq.cli.output import print_table
from ddsq.importing.sweeps import declare_parameters
from ddsq.search.objective import SearchObjective
from ddsq.search.suggesting import Goal, plan_towards
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Metric
from ddsq.spec.requirements import parse_requirements
from ddsq.tables.configurations import parse_configurations
from tests.support.needs import REFERENCE

MOST_TESTS = 60
HOSTS = "host placement vendor size_bytes rate_hz subscribers zero_copy"
LINK = "vendor publish_mode size_bytes bandwidth_mbps link_loss_pct"
VENDORS = "placement vendor size_bytes burst pause_ms"
PAPER = "datalen_bytes pub_count sub_count reliability multicast durability_0 durability_1 durability_2 durability_3"


class Task(NamedTuple):
    file: str
    parameters: str | int  #: their names, or how many columns at the start
    objective: str
    maximise: bool = False
    floor: str = ""  #: a result that must be in the table's top quarter

    @property
    def title(self):
        goal = f"{'most' if self.maximise else 'least'} {self.objective}"
        return f"{self.file.removeprefix('sweeps/')}, {goal}{f', high {self.floor}' if self.floor else ''}"


#: The search's priors were chosen on the first group, five other goals and made-up tables.
GROUPS = {
    "Developed on": [
        Task("sweeps/storm-wordcount", 6, "latency", floor="throughput"),
        Task("sweeps/hsmgp", 14, "performance"),
        Task("sweeps/x264", 13, "performance"),
        Task("sweeps/bdbc", 16, "performance"),
    ],
    "Not developed on": [
        Task("sweeps/ros2-hosts", HOSTS, "cpu_pct"),
        Task("sweeps/ros2-hosts", HOSTS, "latency_mean_ms", floor="received_hz_per_sub"),
        Task("sweeps/ros2-lossy-link", LINK, "latency_mean_ms"),
        Task("sweeps/vendor-throughput", VENDORS, "throughput_mbps", maximise=True),
        Task("sweeps/hsmgp", 14, "performance", maximise=True),
        Task("paper/dataset", PAPER, "latency_us_99"),
        Task("paper/dataset", PAPER, "latency_us_mean", floor="total_throughput_mbps_mean"),
        Task("paper/dataset", PAPER, "total_samples_per_sec_mean", maximise=True),
    ],
}


class Table:
    """A task's configurations, each with the median of its repeats."""

    def __init__(self, task):
        table = pd.read_csv(REFERENCE / f"{task.file}.csv")
        names = (
            list(table)[: task.parameters] if isinstance(task.parameters, int) else task.parameters.split()
        )
        results = [task.objective, task.floor] if task.floor else [task.objective]
        table = table.groupby(names, as_index=False)[results].median()
        self.task, self.settings, self.results = task, table[names], table[results]
        self.bound = table[task.floor].quantile(0.75) if task.floor else None
        self.costs = table[task.objective].to_numpy() * (-1 if task.maximise else 1)
        allowed = ~np.isnan(self.costs)
        if task.floor:
            allowed &= (table[task.floor] >= self.bound).to_numpy()
        ranked = np.where(allowed, self.costs, np.inf)
        self.is_best = ranked <= np.sort(ranked)[max(1, round(len(table) / 100)) - 1]

    def is_over(self, seen):
        return len(seen) >= MOST_TESTS or (seen and self.is_best[seen[-1]])


def by_ddsq(table, seed):
    """The number of tests, and the most CPU seconds that one took to plan."""
    task, metrics = table.task, tuple(Metric(name=name) for name in table.results)
    declarations = Declarations(parameters=declare_parameters(table.settings).parameters, metrics=metrics)
    candidates = parse_configurations(table.settings, declarations)
    rows = pd.concat([candidates, table.results], axis=1)
    named = (None, task.objective) if task.maximise else (task.objective, None)
    bounds = [f"{task.floor}>={table.bound}"] if task.floor else []
    goal = Goal(SearchObjective.parse(*named, declarations), parse_requirements(bounds, declarations)[0])
    seen, slowest = [], 0
    while not table.is_over(seen):
        began = time.process_time()
        seen.append(plan_towards(goal, declarations, candidates, rows.iloc[seen], 1, seed).index[0])
        slowest = max(slowest, time.process_time() - began)
    return len(seen), slowest


def by_optuna(table, seed):
    """Its GP sampler as it comes. Each proposal is moved to the nearest row that is not yet measured."""
    import optuna
    import torch

    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    codes = table.settings.apply(lambda column: pd.factorize(column, sort=True)[0])
    tops = codes.max()[codes.max() > 0]
    is_text = np.array([not pd.api.types.is_numeric_dtype(table.settings[name]) for name in tops.index])
    space = {
        name: optuna.distributions.CategoricalDistribution(range(top + 1))
        if text
        else optuna.distributions.IntDistribution(0, top)
        for (name, top), text in zip(tops.items(), is_text, strict=True)
    }
    constraints = (lambda trial: [trial.user_attrs["short"]]) if table.task.floor else None
    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed, constraints_func=constraints))
    seen, places = [], codes[tops.index].to_numpy()
    while not table.is_over(seen):
        trial = study.ask(space)
        gaps = np.abs(places - [trial.params[name] for name in space])
        distances = np.where(is_text, gaps > 0, gaps / tops.to_numpy()).sum(axis=1)
        distances[seen] = np.inf
        seen.append(row := int(distances.argmin()))
        if table.task.floor:
            trial.set_user_attr("short", table.bound - np.nan_to_num(table.results[table.task.floor][row]))
        study.tell(trial, np.nan_to_num(table.costs[row], nan=np.nanmax(table.costs)))
    return len(seen), 0


def by_chance(table):
    """The expected number of tests in a random order."""
    left = len(table.is_best) - np.arange(MOST_TESTS - 1)
    return 1 + np.cumprod(np.maximum(1 - table.is_best.sum() / left, 0)).sum()


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--optuna", action="store_true", help="also run Optuna, which takes half an hour")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args(arguments)
    searches = {"ddsq": by_ddsq} | ({"Optuna GP": by_optuna} if options.optuna else {})
    slowest = 0
    for group, tasks in GROUPS.items():
        lines = {}
        for table in map(Table, tasks):
            line = lines[table.task.title] = [by_chance(table)]
            for search in searches.values():
                runs = Parallel(n_jobs=-1)(delayed(search)(table, seed) for seed in range(options.seeds))
                line.append(np.mean([tests for tests, _ in runs]))
                slowest = max(slowest, *(seconds for _, seconds in runs))
        lines["Mean"] = np.mean(list(lines.values()), axis=0)
        rows = [[title, *(f"{each:.1f}" for each in line)] for title, line in lines.items()]
        print_table([group, "Random", *searches], rows, f"Tests until the best 1%, {options.seeds} seeds")
    print(f"The slowest test to plan took {slowest:.2f} s of CPU.")


if __name__ == "__main__":
    import sys

    main(sys.argv[1:])
