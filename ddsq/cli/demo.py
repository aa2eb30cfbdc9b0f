"""`ddsq demo`: the whole job on this machine, on real DDS traffic."""

import math
import os
from typing import TYPE_CHECKING

import typer

from ddsq.cli.output import progress_bar

if TYPE_CHECKING:
    import pandas as pd

    from ddsq.campaign.file import Campaign

app = typer.Typer()
NAME = "demo"
CAMPAIGN = {
    "name": NAME,
    "duration_sec": 2,
    "latency_count": 20,
    "space": {
        "datalen_bytes": {"min": 256, "max": 65536, "step": 256},
        "pub_count": [1, 2],
        "sub_count": [1, 2, 3],
        "reliability": [True, False],
    },
    "sampling": {"method": "spread", "count": 22},
}
UNSEEN = 4
SHOWN = {"latency_us_mean": "mean latency", "avg_throughput_mbps_mean": "throughput"}


@app.command()
def demo() -> None:
    """Measure, predict, recommend and confirm on this machine, in about two minutes."""
    os.environ.pop("DDSQ_REDIS_URL", None)  # never on a deployment's testbed
    import ddsq
    from ddsq.campaign.file import Campaign
    from ddsq.cli.campaigns import submit_and_show
    from ddsq.queue.deployment import Deployment
    from ddsq.spec.settings import validate
    from ddsq.store.store import local_folder
    from ddsq.testbed.file import LOCAL

    campaign = validate(CAMPAIGN, Campaign, "the demo")
    with Deployment() as deployment:  # one stack for all the steps
        deployment.serve(LOCAL, LOCAL)
        _heading("1. Measuring Cyclone DDS on loopback, then training")
        submit_and_show(campaign, wait=True)
        _heading("2. Predicting configurations that the models have not seen, then measuring them")
        _predict_unseen(campaign)
        _heading("3. Recommending a configuration, then confirming it")
        _recommend()
        path = local_folder(deployment.store) / f"{NAME}.html"
    ddsq.write_report(NAME, path)
    print(f"\nReport: {path}")


def _heading(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)


def _measure(picks: "pd.DataFrame") -> "pd.DataFrame":
    import ddsq

    with progress_bar("measuring") as progress:
        runs: pd.DataFrame = ddsq.confirm(NAME, picks, progress)
    return runs


def _predict_unseen(campaign: "Campaign") -> None:
    from itertools import islice

    import pandas as pd

    import ddsq
    from ddsq.campaign.sampling import configurations
    from ddsq.cli.advice_output import amount, print_configurations
    from ddsq.spec.configuration import PARAMETERS

    measured = set(ddsq.load(NAME)[list(PARAMETERS)].itertuples(index=False, name=None))
    unseen = pd.DataFrame(islice((c for c in configurations(campaign) if c not in measured), UNSEEN))
    predicted = ddsq.predict(NAME, unseen).to_dict("records")
    runs = _measure(unseen)
    for column, title in SHOWN.items():
        estimates = [
            amount(column, *(row[column + end] for end in ("", "_low", "_high"))) for row in predicted
        ]
        outcomes = ["no result" if pd.isna(value) else amount(column, value) for value in runs[column]]
        print_configurations(predicted, {"predicted (90% interval)": estimates, "measured": outcomes}, title)


def _recommend() -> None:
    import ddsq
    from ddsq.cli.advice_output import print_confirmation, print_recommendations

    # A deadline that suits this machine: what three in four of its tests with several subscribers met.
    deadline_us = ddsq.load(NAME).query("sub_count >= 2")["latency_us_99"].quantile(0.75)
    require = [f"latency_us_99<={math.ceil(deadline_us / 1000)}ms", "sub_count>=2"]
    objective = "avg_throughput_mbps_mean"
    print(f"$ ddsq recommend {NAME}", *(f"--require '{each}'" for each in require), "--maximise", objective)
    found = ddsq.recommend(NAME, require, maximise=objective)
    print_recommendations(found, top=3)
    if len(found):
        print_confirmation(found.head(1), _measure(found.head(1)))
