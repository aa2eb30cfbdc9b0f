import numpy as np
import pandas as pd
import pytest

import ddsq
from ddsq.campaign.declaring import for_tests
from ddsq.store.datasets import add_results
from ddsq.workloads.registry import built_in_workloads


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("topics", [(), ("lidar", "imu")])
def test_vendors_topics_links_and_messages_that_never_came_survive(store, tmp_path, ending, topics):
    declarations = {
        name: for_tests(name, built_in_workloads()[name].declarations, topics)
        for name in ("cyclone", "fastdds")
    }
    prefix = "lidar." if topics else ""
    rows = {
        "result_id": ["a.1", "b.1", "c.1"],
        "workload": ["fastdds", "cyclone", "fastdds"],
        "duration_sec": 5,
        "latency_count": 100,
        f"{prefix}rate_hz": [0.5, 10, 10],
        "max_datagram_bytes": [None, 1400, 8000],
        "link_loss_percent": [0, 0.1, 5],
        f"{prefix}latency_us_mean": [1 / 3, 20, np.nan],
        f"{prefix}latency_us_99": [np.inf, 30, np.nan],
        f"{prefix}delivered_percentage": [90, 100, 0],
        "notes": ["one\ntwo", "", "=nothing came"],
    }
    add_results(store, "a", pd.DataFrame(rows), declarations)
    ddsq.export("a", file := tmp_path / f"a.{ending}")
    imported = [ddsq.import_results(file, name) for name in "ab"]
    assert [(each.added, each.notes, each.findings) for each in imported] == [(0, [], []), (3, [], [])]
    copy, original = (ddsq.load(name).drop(columns="source") for name in "ba")
    pd.testing.assert_frame_equal(copy, original, check_exact=True)
