"""A campaign that ddsq 0.1 began must carry on with the same tests. The digests are of that version's ids, in order."""

import hashlib

import pytest

from ddsq.campaign.file import parse_campaign
from ddsq.campaign.sampling import expand

SPACE = {
    "multicast": [True, False],
    "durability": [1, 0],
    "sub_count": {"min": 1, "max": 9, "step": 2},
    "datalen_bytes": {"min": 100, "max": "128KB"},
    "pub_count": [5, 1],
    "reliability": ["reliable", "best_effort"],
}


@pytest.mark.parametrize("workload", ["cyclone", "perftest"])
@pytest.mark.parametrize(
    ("method", "digest"),
    [
        ("grid", "92c42c73cc81"),
        ("random", "8939dd031a73"),
        ("spread", "5537301a23c8"),
        ("adaptive", "57b3e8d8906f"),
    ],
)
def test_the_same_ids_come_in_the_same_order(workload, method, digest):
    space, sampling = dict(SPACE), {"method": method, "seed": 7}
    if method == "grid":
        space["datalen_bytes"] = ["4KB", 100, 64000]
    else:
        sampling["count"] = 60
    table = {"name": "a", "workload": workload, "repeats": 2, "space": space, "sampling": sampling}
    ids = " ".join(test.id for test in expand(parse_campaign(table)))
    assert hashlib.sha256(ids.encode()).hexdigest()[:12] == digest
