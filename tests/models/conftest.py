import json

import pytest

from ddsq.jobs import Job, run_job


@pytest.fixture
def inline_jobs(monkeypatch):
    """Jobs run in this process, last first, and cross JSON both ways as they do on the queue."""
    jobs_run = []

    def runner(store, jobs):
        for job in reversed(jobs):
            jobs_run.append(job)
            result = run_job(store, Job(*json.loads(json.dumps(job))))
            yield job, json.loads(json.dumps(result, allow_nan=False))

    monkeypatch.setattr("ddsq.api.models.job_runner", lambda store: runner)
    return jobs_run
