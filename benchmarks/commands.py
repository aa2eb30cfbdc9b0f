"""Each command and its Python function, on a usual and a ten-times input. The data is simulated.

Run as `python -m benchmarks.commands`.
"""

import json
import os
import tempfile
from contextlib import chdir
from pathlib import Path

import ddsq
from benchmarks.timing import command, timed
from ddsq.cli.output import print_table
from ddsq.spec.configuration import PARAMETERS
from tests.support.cluster import Cluster
from tests.support.output import simulated_table

SIZES = (500, 5000)
REQUIRE = "latency_us_99<=20ms"


def write_inputs(size):
    rows = simulated_table(size, seed=size)
    rows.to_csv("table.csv", index=False)
    rows[list(PARAMETERS)].to_csv("configs.csv", index=False)
    for name in ("c", "api"):
        space = f"[space]\ndatalen_bytes = {{ min = 100, max = {99 + size} }}\n"
        Path(f"{name}.toml").write_text(f'name = "{name}{size}"\ntestbed = "elsewhere"\n{space}')
    machine = {"machine_name": "a", "ip": "a.invalid", "username": "pi", "participant_allocation": "all"}
    names = [f"600SEC_{2000 + number}B_1PUB_1SUB_REL_UC_0DUR_100LC" for number in range(size)]
    config = {"campaign_name": "a", "custom_test_list": names, "slave_machines": [machine]}
    Path("autoperf.json").write_text(json.dumps([config]))
    return rows[list(PARAMETERS)]


def on_datasets(size):
    asked, n = write_inputs(size), f"n{size}"
    yield "--help", None
    yield f"import table.csv --name {n}", lambda: ddsq.import_results("table.csv", f"api{n}")
    yield f"export {n} -o out.csv", lambda: ddsq.export(n, "out.csv")
    yield "datasets", ddsq.datasets
    yield f"convert autoperf.json -o {n}", lambda: ddsq.convert("autoperf.json", f"api{n}")
    yield f"train {n}", lambda: ddsq.train(n)
    yield f"predict {n} --configs configs.csv -o out.csv", lambda: ddsq.predict(n, asked)
    yield f"evaluate {n}", lambda: ddsq.evaluate(n)
    yield f"suggest {n} --count 50", lambda: ddsq.suggest(n, 50)
    yield f"recommend {n} --require {REQUIRE}", lambda: ddsq.recommend(n, [REQUIRE])
    yield f"report {n} -o out.html", lambda: ddsq.write_report(n, "out.html")
    yield "doctor local", lambda: list(ddsq.doctor("local"))


def on_campaigns(size):
    yield "submit c.toml", lambda: ddsq.submit("api.toml")
    for verb in ("status", "pause", "resume", "cancel", "retry", "logs"):
        yield f"{verb} c{size}", lambda verb=verb: getattr(ddsq, verb)(f"api{size}")


def main():
    times = {}

    def run(calls):
        for line, function in calls:
            figures = command(line, tries=3 if line == "--help" else 1), function and timed(function)
            times.setdefault(line.split()[0], []).extend(f"{each:.2f}" if each else "" for each in figures)

    with tempfile.TemporaryDirectory() as folder, chdir(folder), Cluster(Path(folder, "redis")) as cluster:
        os.environ["DDSQ_DATA"] = f"{folder}/store"
        for size in SIZES:
            os.environ.pop("DDSQ_REDIS_URL", None)
            run(on_datasets(size))
            os.environ["DDSQ_REDIS_URL"] = cluster.url
            run(on_campaigns(size))
    headers = [f"{interface}, {size:,} tests" for size in SIZES for interface in ("Command", "Python")]
    print_table(("Seconds", *headers), ((name, *figures) for name, figures in times.items()))


if __name__ == "__main__":
    main()
