"""Each command and its Python function, on a usual and a ten-times input. The data is simulated.

Run as `python -m benchmarks.commands [6|20]`. The six parameters are the paper's, with 13 metrics of 20
statistics each. The twenty are those of a plain table with two metrics.
"""

import json
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

import ddsq
from benchmarks.timing import command, timed
from ddsq.cli.output import print_table
from ddsq.spec.standard import PAPER_PARAMETERS
from tests.support.cluster import Cluster
from tests.support.output import simulated_table

SIZES = (500, 5000)
SIX = [parameter.name for parameter in PAPER_PARAMETERS]
#: With the message size, twenty parameters of a `cyclone` campaign.
WIDE_SPACE = """
pub_count = [1, 2]\nsub_count = [1, 4]\nreliability = [0, 1]\nmulticast = [0, 1]\ndurability = [0, 1]
rate_hz = { min = 1, max = 1000 }\nhistory_depth = [0, 10]\nmax_datagram_bytes = ["default", 1472]
receive_buffer_bytes = ["default", "4MB"]\nsend_buffer_bytes = ["default", "4MB"]\nheartbeat_ms = [10, 100]
nack_delay_ms = [1, 100]\nasynchronous = [0, 1]\nbatching = [0, 1]\nsend_window_bytes = ["default", "1MB"]
link_rate_mbps = [0, 100]\nlink_loss_percent = { min = 0, max = 5 }\nlink_delay_ms = [0, 5]
link_duplication_percent = [0, 1]
"""


def wide_table(size):
    draw = np.random.default_rng(size)
    columns = {f"size{n}": np.exp(draw.uniform(0, 8, size)).astype(int) for n in range(4)}
    columns |= {f"count{n}": draw.integers(1, 12, size) for n in range(4)}
    columns |= {f"switch{n}": draw.integers(2, size=size) for n in range(8)}
    columns |= {f"mode{n}": draw.choice(["a", "b", "c"], size) for n in range(4)}
    rows = pd.DataFrame(columns)
    load = rows["size0"] * rows["count0"] * (1 + rows["switch0"]) * np.where(rows["mode0"] == "a", 3, 1)
    noise = draw.lognormal(0, 0.1, (2, size))
    return rows.assign(delay=(200 + load) * noise[0], rate=np.sqrt(rows["size0"]) * rows["count1"] * noise[1])


def on_datasets(width, size):
    name = f"w{width}n{size}"
    if width == 6:
        rows, parameters, declared = simulated_table(size, seed=size), SIX, {}
        delay, rate, load = "latency_us_99", "avg_throughput_mbps_mean", "sub_count"
    else:
        rows, delay, rate, load = wide_table(size), "delay", "rate", "count0"
        parameters = list(rows.columns[:width])
        declared = {"parameters": parameters, "metrics": [delay, rate]}
    flags = "".join(f" --{key.removesuffix('s')} {','.join(names)}" for key, names in declared.items())
    asked, bound, gate = rows[parameters], f"{delay}<=20000", f"{delay}>+10%"
    rows.to_csv("table.csv", index=False)
    asked.to_csv("configs.csv", index=False)
    other = f"api{name}"

    yield (
        f"import table.csv --name {name}{flags}",
        lambda: ddsq.import_results("table.csv", other, **declared),
    )
    yield f"export {name} -o out.csv", lambda: ddsq.export(name, "out.csv")
    yield "datasets", ddsq.datasets
    yield f"train {name}", lambda: ddsq.train(name)
    yield f"predict {name} --configs configs.csv -o out.csv", lambda: ddsq.predict(name, asked)
    yield f"evaluate {name}", lambda: ddsq.evaluate(name)
    yield f"suggest {name} --count 50", lambda: ddsq.suggest(name, 50)
    yield f"suggest {name} --count 1 --minimise {delay}", lambda: ddsq.suggest(name, 1, minimise=delay)
    yield f"recommend {name} --require {bound}", lambda: ddsq.recommend(name, bound)
    yield f"capacity {name} {load} --require {bound}", lambda: ddsq.capacity(name, load, bound)
    yield f"tradeoff {name} --minimise {delay} --maximise {rate}", lambda: ddsq.tradeoff(name, delay, rate)
    yield f"compare {name} {other} --fail-if {gate}", lambda: ddsq.compare(name, other, gate)
    yield f"report {name} -o out.html", lambda: ddsq.write_report(name, "out.html")
    first = ddsq.load(name)["result_id"].iloc[0]
    yield f"show {name} {first}", lambda: ddsq.show(other, first)
    yield f"exclude {name} {first} --reason trial", lambda: ddsq.exclude(other, first, "trial")
    yield f"rebuild {name}", lambda: ddsq.rebuild(other)
    yield f"pack {name} -o {name}.ddsq", lambda: ddsq.pack(other, f"{other}.ddsq")
    yield f"rename {name} x{name}", lambda: ddsq.rename(other, f"x{other}")
    yield f"remove x{name} --yes", lambda: ddsq.remove(f"x{other}")


def on_files(size):
    machine = {"machine_name": "a", "ip": "a.invalid", "username": "pi", "participant_allocation": "all"}
    names = [f"600SEC_{2000 + number}B_1PUB_1SUB_REL_UC_0DUR_100LC" for number in range(size)]
    config = {"campaign_name": "a", "custom_test_list": names, "slave_machines": [machine]}
    Path("autoperf.json").write_text(json.dumps([config]))
    yield f"convert autoperf.json -o n{size}", lambda: ddsq.convert("autoperf.json", f"api{size}")
    if size == SIZES[0]:
        yield "--help", None
        yield "init", lambda: ddsq.init("first")
        yield "doctor local", lambda: list(ddsq.doctor("local"))


def on_campaigns(width, size):
    name = f"w{width}n{size}"
    space = f"[space]\ndatalen_bytes = {{ min = 100, max = {99 + size} }}\n"
    if width == 20:
        space += f'{WIDE_SPACE}[sampling]\nmethod = "spread"\ncount = {size}\n'
    for prefix in ("c", "api"):
        Path(f"{prefix}.toml").write_text(f'name = "{prefix}{name}"\ntestbed = "elsewhere"\n{space}')
    yield "submit c.toml", lambda: ddsq.submit("api.toml")
    for verb in ("status", "pause", "resume", "cancel", "retry", "logs"):
        yield f"{verb} c{name}", lambda verb=verb: getattr(ddsq, verb)(f"api{name}")


def measure(width, cluster):
    times = {}

    def run(calls):
        for line, function in calls:
            label = line.split()[0] + (
                " --minimise" if line.startswith("suggest") and "--minimise" in line else ""
            )
            figures = command(line, tries=3 if line == "--help" else 1), function and timed(function)
            times.setdefault(label, []).extend(f"{each:.2f}" if each else "" for each in figures)
            print(label, *times[label][-2:], file=sys.stderr, flush=True)

    for size in SIZES:
        os.environ.pop("DDSQ_REDIS_URL", None)
        run(on_datasets(width, size))
        if width == 6:
            run(on_files(size))
        os.environ["DDSQ_REDIS_URL"] = cluster.url
        run(on_campaigns(width, size))
    headers = [f"{interface}, {size:,} tests" for size in SIZES for interface in ("Command", "Python")]
    print_table((f"Seconds, {width} parameters", *headers), ((name, *each) for name, each in times.items()))


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder), Cluster(Path(folder, "redis")) as cluster:
        os.environ["DDSQ_DATA"] = f"{folder}/store"
        for width in map(int, sys.argv[1:] or (6, 20)):
            measure(width, cluster)


if __name__ == "__main__":
    main()
