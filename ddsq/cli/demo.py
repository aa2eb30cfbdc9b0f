"""`ddsq demo`: the whole job on this machine, on real DDS traffic."""

import os
from typing import TYPE_CHECKING, Any

import typer

from ddsq.cli.options import ANSWER_IS_NO

if TYPE_CHECKING:
    from ddsq.search.tuning.problem import TuningProblem
    from ddsq.search.tuning.record import TuningRecord

app = typer.Typer()
NAME = "demo"
CAMPAIGN: dict[str, Any] = {
    "name": NAME,
    "workload": "cyclone",
    "require": ["p99<=100ms"],
    "space": {"datalen_bytes": "300KB", "rate_hz": 10},
}
LINK = {"link_rate_mbps": 100, "link_loss_percent": 5}
#: With no link the defaults are likely to hold, so the demo looks for the least latency instead.
ON_LOOPBACK = {"minimise": "p50", "sampling": {"count": 16}}


@app.command()
def demo() -> None:
    """Tune a large message on a lossy link, on this machine, in about two minutes."""
    os.environ.pop("DDSQ_REDIS_URL", None)  # never on a deployment's testbed
    import ddsq
    from ddsq.api.context import open_store
    from ddsq.api.tuning import open_tune
    from ddsq.cli.tuning import tune_and_show
    from ddsq.spec.link import Shaping
    from ddsq.store.store import local_folder
    from ddsq.testbed import links

    if refusal := links.refusal(Shaping.of(LINK)):
        print(f"No link can be made here, so this tunes on loopback: {refusal}")
        problem = open_tune(CAMPAIGN | ON_LOOPBACK)
    else:
        problem = open_tune(CAMPAIGN | {"space": CAMPAIGN["space"] | LINK})
    _heading(f"1. Tuning Cyclone DDS for {problem.declarations.describe(problem.cases[0])}")
    record = tune_and_show(problem)
    _heading("2. Predicting settings that were not measured")
    _predict_unmeasured(problem, record)
    _heading("3. Writing the report")
    path = local_folder(open_store()) / f"{NAME}.html"
    ddsq.write_report(NAME, path)
    print(f"Report: {path}")
    if not record.confirmed:
        raise typer.Exit(ANSWER_IS_NO)


def _heading(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)


def _predict_unmeasured(problem: "TuningProblem", record: "TuningRecord") -> None:
    """The nearest to the answer, of those whose every change some test had."""
    import ddsq
    from ddsq.cli.recommending_output import amount
    from ddsq.errors import ModelError
    from ddsq.spec.metrics import Statistic
    from ddsq.spec.standard import LATENCY_US

    [workload] = problem.axes
    tried = {problem.candidate(workload, test.changes) for test in record.history}
    seen = {change for candidate in tried for change in candidate.changes}
    best = problem.candidate(workload, record.best or {})
    unmeasured = [each for each in problem.candidates() if each not in tried and each.changes <= seen]
    if not unmeasured:
        print("Every combination of the changes that were tried has been measured.")
        return
    chosen = min(unmeasured, key=lambda each: (len(best.changes - each.changes), len(each.changes)))
    median = Statistic(LATENCY_US, "50")
    try:
        ddsq.train(NAME, metrics=[LATENCY_US.name])
        [row] = ddsq.predict(NAME, [problem.configuration(chosen, 0)], metrics=[LATENCY_US.name]).to_dict(
            "records"
        )
    except ModelError as error:
        print(f"Nothing can be predicted yet: {error}")
        return
    estimate = amount(LATENCY_US, *(row[median.column + end] for end in ("", "_low", "_high")))
    print(f"With {problem.declarations.describe(dict(sorted(chosen.changes)))}")
    print(f"the model predicts a median latency of {estimate}; the range is its 90% interval.")
