"""`ddsq tune` on real traffic: its tests and time, Optuna's tests on the same space, and whether picks hold.

Run as `python -m benchmarks.tuning [--optuna SEEDS] [--jobs N] [WORD...]`, where words choose scenarios. Each
scenario has its own store and its own link, so several can run at once. One takes about three minutes, and
Optuna, which needs the `bench` extra, up to two more for each seed.
"""

import argparse
import os
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import ddsq
from ddsq.api.tuning import open_tune
from ddsq.cli.output import note, print_table
from ddsq.search.scores import shortfalls
from ddsq.search.tuning.durations import lenient, screen_sec
from ddsq.search.tuning.rules_of_thumb import first_guesses
from tests.dds.measuring import measure

MOST_TESTS = 25
NO_RESULT = 10  #: the shortfall that Optuna is told of a test in which nothing came


class Scenario(NamedTuple):
    workload: str
    datalen_bytes: str
    rate_hz: int
    sub_count: int
    link_rate_mbps: float
    link_loss_percent: float
    deadline_ms: int

    @property
    def title(self):
        load = f"{self.datalen_bytes} at {self.rate_hz} Hz to {self.sub_count}"
        link = f"{self.link_rate_mbps} Mbit/s, {self.link_loss_percent}%"
        return f"{self.workload}: {load}; {link}; p99<={self.deadline_ms}ms"

    def campaign(self, seed):
        space = self._asdict()
        require = f"p99<={space.pop('deadline_ms')}ms"
        return {"name": "bench", "require": require, "space": space, "sampling": {"seed": seed}}


#: Each deadline is one that the defaults miss and some settings meet. The last two of each vendor nearly fill
#: their links, where the usual advice of quick repairs does harm.
SCENARIOS = [
    Scenario("cyclone", "300KB", 10, 1, 100, 5, 60),
    Scenario("cyclone", "64KB", 30, 1, 54, 3, 40),
    Scenario("cyclone", "1KB", 200, 1, 10, 5, 25),
    Scenario("cyclone", "30KB", 20, 4, 20, 1, 50),
    Scenario("cyclone", "100KB", 10, 1, 10, 1, 150),
    Scenario("cyclone", "250KB", 10, 1, 24, 2, 140),
    Scenario("fastdds", "300KB", 10, 1, 100, 5, 100),
    Scenario("fastdds", "64KB", 30, 1, 54, 3, 50),
    Scenario("fastdds", "1KB", 200, 1, 10, 5, 40),
    Scenario("fastdds", "30KB", 20, 4, 20, 1, 60),
    Scenario("fastdds", "300KB", 10, 1, 40, 1, 300),
    Scenario("fastdds", "200KB", 10, 1, 20, 0, 110),
]


class Outcome(NamedTuple):
    rules_suffice: bool  #: the first guess met the requirement
    tests_to_meet: int
    tests: int
    seconds: float
    changes: str
    confirmed: bool
    held: bool
    p99_ms: list[float]  #: when it was confirmed, and in the run three times as long
    optuna: list[int]
    load: float


def shortfall(problem, candidate, duration_sec, give_up_on=()):
    """Of one test outside the queue."""
    [requirement], values = problem.requirements, problem.cases[0] | problem.settings(candidate)
    measured = measure(values.pop("workload"), duration_sec, give_up_on, **values)
    return np.nan_to_num(shortfalls(requirement, pd.DataFrame([measured.values]))[0], nan=NO_RESULT)


def by_optuna(problem, workload, seed):
    """Its GP sampler as it comes, on the same settings, tests and score. It need not measure the defaults."""
    import optuna
    import torch

    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed))
    for tests in range(1, MOST_TESTS + 1):
        trial = study.ask()
        values = {
            name: trial.suggest_categorical(name, axis) for name, axis in problem.axes[workload].items()
        }
        candidate = problem.candidate(workload, values)
        configuration = problem.configuration(candidate, 0)
        duration_sec = screen_sec(problem.campaign.tuning, configuration)
        give_up_on = [lenient(each, configuration, duration_sec).text for each in problem.requirements]
        study.tell(trial, shortfall(problem, candidate, duration_sec, give_up_on))
        if study.best_value <= 0:
            return tests
    return MOST_TESTS


def run(scenario, seed, optuna_seeds):
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("DDSQ_REDIS_URL", None)
        os.environ.setdefault("DDSQ_BINDINGS", f"{sys.prefix}/bindings")
        os.environ.update(DDSQ_DATA=f"{folder}/store", XDG_CACHE_HOME=f"{folder}/cache")
        began = time.monotonic()
        record = ddsq.tune(scenario.campaign(seed))
        seconds = time.monotonic() - began
        problem, workload = open_tune(scenario.campaign(seed)), scenario.workload
        pick = problem.candidate(workload, record.best)
        later = shortfall(problem, pick, 3 * record.tuned[0].duration_sec) if record.confirmed else np.nan
        met = [test.outcome in ("met", "narrow") for test in record.history]
        advised = dict(first_guesses(problem, workload)[0].changes)
        outcome = Outcome(
            rules_suffice=any(
                ok for ok, test in zip(met, record.history, strict=True) if test.changes == advised
            ),
            tests_to_meet=met.index(True) + 1 if any(met) else MOST_TESTS,
            tests=record.tests,
            seconds=seconds,
            changes=problem.declarations.describe(dict(sorted(pick.changes))),
            confirmed=record.confirmed,
            held=bool(later <= 0),
            p99_ms=[
                float(scenario.deadline_ms * np.exp(each)) for each in (record.tuned[0].shortfall, later)
            ],
            optuna=[by_optuna(problem, workload, 100 * seed + each) for each in range(optuna_seeds)],
            load=os.getloadavg()[1],
        )
    tests = (f"{test.duration_sec} s {np.exp(test.shortfall):.2f} {test.changes}" for test in record.history)
    note("\n  ".join([f"{scenario.title}: {outcome}", *tests]))
    return outcome


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the scenarios whose titles have one of these")
    parser.add_argument("--optuna", type=int, default=0, metavar="SEEDS")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=4)
    options = parser.parse_args(arguments)
    chosen = [each for each in SCENARIOS if any(word in each.title for word in options.words or [""])]
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as pool:
        outcomes = list(pool.map(partial(run, seed=options.seed, optuna_seeds=options.optuna), chosen))
    rows = [
        [
            scenario.title,
            "yes" if each.rules_suffice else "no",
            each.tests_to_meet,
            f"{np.mean(each.optuna):.1f}" if each.optuna else "-",
            each.tests,
            f"{each.seconds:.0f}",
            " / ".join(f"{value:.0f}" for value in each.p99_ms),
            ("held" if each.held else "MISSED") if each.confirmed else "not confirmed",
            each.changes,
        ]
        for scenario, each in zip(chosen, outcomes, strict=True)
    ]
    headers = [
        "",
        "rules suffice",
        "tests to meet",
        "Optuna",
        "all tests",
        "seconds",
        "p99 ms",
        "3x as long",
        "changes",
    ]
    print_table(headers, rows)
    print(f"Tests until the requirement is met: {np.mean([each.tests_to_meet for each in outcomes]):.1f}")
    if options.optuna:
        print(f"Optuna's GP sampler: {np.mean([each.optuna for each in outcomes]):.1f}")
    held, confirmed = (sum(getattr(each, key) for each in outcomes) for key in ("held", "confirmed"))
    print(f"{confirmed} of {len(outcomes)} confirmed, of which {held} held.")
    print(f"Load on {os.cpu_count()} cores: {np.mean([each.load for each in outcomes]):.1f}")


if __name__ == "__main__":
    main(sys.argv[1:])
