"""Measure a few configurations now, ahead of whatever is queued."""

import logging
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING

from ddsq.campaign.limits import LIMITS
from ddsq.errors import InputError, QueueError
from ddsq.jobs import Progress
from ddsq.queue.deployment import Deployment
from ddsq.queue.ledger import RedisAwayError
from ddsq.queue.producer import enqueue, stored_campaign
from ddsq.queue.status import State
from ddsq.spec.configuration import PARAMETERS, Configuration, checked_name
from ddsq.store.datasets import load_dataset
from ddsq.tables.files import parse_configurations

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def confirm(name: str, picks: "pd.DataFrame", progress: Progress | None = None) -> "pd.DataFrame":
    """Run each row of `picks` as the campaign `name` ran its tests, and add the results to its dataset.

    Returns the new rows in the order of `picks`. A test that failed has no results in its row.
    """
    settings = parse_configurations(picks, "picks")[list(PARAMETERS)].reset_index(drop=True)
    configurations = [Configuration(*map(int, row)) for row in settings.itertuples(index=False)]
    with Deployment() as deployment:
        ledger, store = deployment.ledger, deployment.store
        campaign = stored_campaign(ledger, store, checked_name(name))
        if not campaign:
            raise QueueError(
                f"{name} was only imported, so it has no testbed to confirm on; submit a campaign of that name"
            )
        for parameter, value in {pair for c in configurations for pair in c._asdict().items()}:
            if refusal := LIMITS[campaign.workload].refusal(parameter, value):
                raise InputError(refusal)
        testbed_file = deployment.find_testbed(campaign.testbed)
        enqueue(ledger, store, campaign, [], attended=bool(deployment.stack), purpose="register")
        taken, tests = set(ledger("ended", name=name)), []
        for configuration in configurations:
            repeats = (campaign.test_of(configuration)._replace(repeat=n).id for n in count(1))
            tests.append(next(test for test in repeats if test not in taken))
            taken.add(tests[-1])
        ledger("hurry", name=name, tests=tests)
        deployment.serve(campaign.testbed, testbed_file)
        _await(deployment, name, tests, progress or (lambda done, total: None))
        rows = load_dataset(store, name).set_index("result_id").reindex(tests).reset_index()
    return rows.assign(**{parameter: settings[parameter] for parameter in PARAMETERS})


def _await(deployment: Deployment, name: str, tests: list[str], progress: Progress) -> None:
    """Until the tests are stored and, since a local stack ends with this call, the models have learnt them."""
    said: set[str] = set()
    awaited = len(tests)
    for status in deployment.follow(name):
        if not awaited and not (deployment.stack and status.state is State.TRAINING):
            return
        for trouble in set(status.troubles) - said:
            log.warning("%s", trouble)
            said.add(trouble)
        with suppress(RedisAwayError):
            awaited = deployment.ledger("awaited", name=name, tests=tests)
        progress(len(tests) - awaited, len(tests))
