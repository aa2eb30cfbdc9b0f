"""`auto` against scikit-learn's forest and Gaussian process, on other people's measured sweeps.

Run as `python -m benchmarks.sweeps [DRAWS]`. It needs the reference data. Each model learns 50 or 200 random
configurations and predicts up to 600 others. Repeats are reduced to their median.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, DotProduct, Matern, WhiteKernel
from threadpoolctl import threadpool_limits

from ddsq.cli.output import print_table
from ddsq.importing.inference import infer_parameter
from ddsq.models.encoding import Encoding
from ddsq.models.fitting import fit_model
from ddsq.models.scores import log_error
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Metric
from tests.support.needs import REFERENCE

SIZES = (50, 200)
TESTED = 600
HOSTS = ["host", "placement", "vendor", "size_bytes", "rate_hz", "subscribers", "zero_copy"]
#: Each is a file, its parameters or how many columns they are, and a result.
TABLES = {
    "The six tables": (
        ("ros2-hosts", HOSTS, "latency_mean_ms"),
        ("vendor-throughput", 5, "received_hz"),
        ("storm-wordcount", 6, "latency"),
        ("hsmgp", 14, "performance"),
        ("x264", 13, "performance"),
        ("bdbc", 16, "performance"),
    ),
    "Other results, used in development": (
        ("storm-wordcount", 6, "throughput"),
        ("ros2-hosts", HOSTS, "cpu_pct"),
        ("ros2-hosts", HOSTS, "max_rss_mb"),
    ),
    "Other results, held out": (
        ("ros2-hosts", HOSTS, "latency_max_ms"),
        ("ros2-hosts", HOSTS, "latency_min_ms"),
        ("ros2-hosts", HOSTS, "received_hz_per_sub"),
        ("vendor-throughput", 5, "throughput_mbps"),
        ("ros2-lossy-link", 5, "cpu_pct"),
        ("ros2-lossy-link", 5, "max_rss_mb"),
    ),
}


def configurations(file, parameters, result):
    """The declarations that `ddsq import` would infer, and one row for each configuration."""
    table = pd.read_csv(REFERENCE / "sweeps" / f"{file}.csv")
    names = list(table.columns[:parameters]) if isinstance(parameters, int) else parameters
    table = table[table[result] > 0].groupby(names, as_index=False)[result].median()
    inferred = tuple(infer_parameter(name.lower(), name, table[name], {}) for name in names)
    declarations = Declarations(parameters=inferred, metrics=(Metric(name="result"),))
    return declarations, table.set_axis([*declarations.names, "result"], axis=1)


def auto(declarations, known, tested):
    return fit_model(known, declarations, "result").predict(tested)


def forest(declarations, known, tested):
    encoding = Encoding.of(declarations, known)
    return _on_logs(RandomForestRegressor(random_state=0), encoding.untransformed, known, tested)


def process(declarations, known, tested):
    encoding = Encoding.of(declarations, known)
    kernel = ConstantKernel() * Matern(np.ones(len(encoding.columns)), (0.01, 1000), nu=2.5)
    kernel += ConstantKernel(0.1) * DotProduct() + WhiteKernel(0.1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return _on_logs(GaussianProcessRegressor(kernel, normalize_y=True), encoding.transform, known, tested)


def _on_logs(regressor, encode, known, tested):
    regressor.fit(encode(known), np.log(known["result"]))
    return pd.DataFrame({"result": np.exp(regressor.predict(encode(tested)))})


def scores(table, draws, models):
    declarations, rows = configurations(*table)
    for size in (size for size in SIZES if size < len(rows) - 20):
        for draw in range(draws):
            shuffled = rows.iloc[np.random.default_rng(100 + draw).permutation(len(rows))]
            known, tested = shuffled[:size], shuffled[size : size + TESTED]
            measured = tested["result"].reset_index(drop=True)
            record = {"table": f"{table[0]}, {table[2]}", "rows": size}
            for model in models:
                started = time.process_time()
                predicted = model(declarations, known, tested)
                record[f"{model.__name__} seconds"] = time.process_time() - started
                record[model.__name__] = log_error(measured.to_numpy(), predicted["result"].to_numpy())
                if model is auto:
                    record["covered"] = measured.between(
                        predicted["result_low"], predicted["result_high"]
                    ).mean()
            yield record


def main(draws=3, models=(auto, forest, process)):
    names = [model.__name__ for model in models]
    for title, tables in TABLES.items():
        with threadpool_limits(1):
            found = pd.DataFrame(record for table in tables for record in scores(table, draws, models))
        means = found.groupby(["table", "rows"], sort=False).mean()
        lines = [
            (*key, *(f"{row[name]:.3g}" for name in names), f"{row['covered']:.0%}")
            for key, row in means.iterrows()
        ]
        ratios = np.exp(np.log(means[names].div(means["forest"], axis=0)).mean())
        lines.append(
            (
                "Geometric mean over the forest's",
                "",
                *(f"{each:.2f}" for each in ratios),
                f"{means['covered'].mean():.0%}",
            )
        )
        lines.append(
            (
                "CPU seconds for each fit",
                "",
                *(f"{means[f'{name} seconds'].mean():.2f}" for name in names),
                "",
            )
        )
        print_table(("Log error", "Rows", *names, "auto covers"), lines, title)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
