"""Small made-up datasets."""

import tempfile
from pathlib import Path

import pandas as pd

import ddsq
from ddsq.api.context import open_store
from ddsq.campaign.campaign import Campaign
from ddsq.campaign.declaring import for_tests
from ddsq.campaign.sampling import expand
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter
from ddsq.spec.standard import DATALEN_BYTES, RATE_HZ
from ddsq.store.contents import Kind, own_files
from ddsq.store.datasets import add_results
from ddsq.store.records import save_campaign, save_failure
from ddsq.store.run import Run, pack_run, read_manifest
from ddsq.store.run_results import add_run
from tests.support.output import files_of, write_files

SPEED = Metric(name="speed", unit="Hz", worse="lower")
DROPS = Metric(name="drops", cumulative=True)
THREADS = Parameter(name="threads", type="integer", default=4)
CODEC = Parameter(name="codec", choices=["raw", "zstd"], default="raw")


def declared(workload="mine", parameters=(), metrics=(SPEED,)):
    own = Declarations(parameters=(DATALEN_BYTES, RATE_HZ, *parameters), metrics=metrics)
    return {workload: for_tests(workload, own)}


def add(store, ids, declarations=None, name="a", replace=False, **columns):
    frame = pd.DataFrame({"result_id": list(map(str, ids)), "speed": 1.0, **columns})
    return add_results(store, name, frame, declarations or declared(), replace)


def submit(store, **fields):
    """Record a campaign, as submitting it does."""
    usual = {"name": "a", "testbed": "lab", "workload": "perftest", "duration_sec": 10}
    campaign = Campaign(**{**usual, "space": {"sub_count": 2}, **fields})
    save_campaign(store, campaign, 1)
    return campaign


def run_in(campaign, number=0, repeat=1, files=None, **fields):
    """A packed run of one of the campaign's tests, which started at 10:00 plus `number` hours."""
    test = sorted(expand(campaign), key=lambda test: test.configuration.get("datalen_bytes", 0))[
        number
    ]._replace(repeat=repeat)
    declarations = campaign.declarations_by_workload["perftest"]
    described = {
        "campaign": campaign.name,
        "test": test.id,
        "configuration": declarations.complete(test.configuration),
        "duration_sec": test.duration_sec,
        "latency_count": test.latency_count,
        "declarations": declarations,
        "reader": "perftest",
        "workload": "perftest",
        "attempt": 1,
        "testbed": campaign.testbed,
        "started_at": f"2025-01-01T{10 + number}:00:00+00:00",
        "seconds": 12.5,
    }
    with tempfile.TemporaryDirectory() as folder:
        output = write_files(Path(folder, "output"), files or files_of(test.name.partition("LC")[0] + "LC"))
        pack_run(Run(**described | fields), output, Path(folder, "run.zip"))
        return Path(folder, "run.zip").read_bytes()


def measure(store, results=9, name="a"):
    """A campaign with this many results, one an hour, and then a failure."""
    space = {"sub_count": 2, "datalen_bytes": [100 * (number + 1) for number in range(results + 1)]}
    campaign = submit(store, name=name, space=space)
    for number in range(results):
        add_run(store, run_in(campaign, number))
    failed = run_in(campaign, results, failure="sub_0 was killed")
    save_failure(store, read_manifest(failed), failed)
    return campaign


def keep_house(folder):
    """Every chore once, in whichever store is configured. It leaves nothing there."""
    store = open_store()
    measure(store, 2, "chores")
    rows = ddsq.load("chores")
    ddsq.exclude("chores", rows["result_id"][0], "a backup ran")
    store.write(own_files(store, "chores", Kind.PART)[0].path, b"cut")
    assert ddsq.rebuild("chores").restored == 1
    ddsq.rename("chores", "chores-2")
    assert ddsq.show("chores-2", rows["result_id"][1]).series
    ddsq.pack("chores-2", folder / "chores.ddsq")
    ddsq.remove("chores-2")
    assert ddsq.import_results(folder / "chores.ddsq", "chores").added == 2
    assert ddsq.load("chores", trusted=True)["result_id"].tolist() == rows["result_id"].tolist()[1:]
    ddsq.remove("chores")
    assert not {"chores", "chores-2"} & set(ddsq.datasets()["name"])


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
