"""CPU jobs: plain functions that run in local processes or on the queue's workers alike."""

import json
from collections.abc import Callable, Iterator, Sequence
from pkgutil import resolve_name
from typing import Any, NamedTuple

from ddsq.store.store import Store

#: All that a worker will run. Each is `function(store, **arguments)`, takes and returns only what JSON
#: can carry, keeps anything large in the store, uses one core, and is safe to run twice.
FUNCTIONS = {
    "train": "ddsq.models.training:train_metric",
    "evaluate": "ddsq.models.evaluation:predict_fold",
    "reproduce": "ddsq.paper.grid:score_cells",
}
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Job(NamedTuple):
    kind: str
    arguments: dict[str, Any]


#: Runs the jobs side by side and yields each with its result as it finishes. A job's DdsqError is raised.
Runner = Callable[[Store, Sequence[Job]], Iterator[tuple[Job, Any]]]
#: Told how many steps are done, and of how many.
Progress = Callable[[int, int], None]


def run_job(store: Store, job: Job) -> Any:
    return resolve_name(FUNCTIONS[job.kind])(store, **job.arguments)


def run_locally(store: Store, jobs: Sequence[Job]) -> Iterator[tuple[Job, Any]]:
    """The Runner that needs no Redis: one process for each core."""
    from joblib import Parallel, cpu_count, delayed

    workers = max(1, min(len(jobs), cpu_count()))
    pool = Parallel(n_jobs=workers, return_as="generator_unordered", batch_size=1)
    yield from pool(delayed(_with_job)(store, job) for job in jobs)


def _with_job(store: Store, job: Job) -> tuple[Job, Any]:
    return job, run_job(store, job)


def results_in_order(
    runner: Runner, store: Store, jobs: Sequence[Job], progress: Progress | None = None
) -> list[Any]:
    """Run the jobs, which must all differ, and give each one's result in its place."""

    def key(job: Job) -> str:
        return json.dumps(job, sort_keys=True)

    report = progress or (lambda done, total: None)
    report(0, len(jobs))
    results = {}
    for job, result in runner(store, jobs):
        results[key(job)] = result
        report(len(results), len(jobs))
    return [results[key(job)] for job in jobs]
