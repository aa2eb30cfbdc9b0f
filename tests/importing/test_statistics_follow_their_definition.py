import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ddsq.spec.metrics import PERCENTILES
from ddsq.workloads.perftest.statistics import PAPER_COLUMNS, latency_statistics, summarise


@given(st.lists(st.floats(0, 1e9), min_size=1, max_size=200))
def test_statistics_agree_with_numpy_after_the_warm_up(values):
    kept = np.array(values[len(values) // 5 :])
    expected = [kept.mean(), kept.std(), kept.min(), kept.max(), *np.percentile(kept, PERCENTILES)]
    assert np.allclose(latency_statistics(np.array(values)), expected, atol=1e-6)


def test_subscribers_are_cut_to_the_shortest_and_to_the_duration():
    long, short = np.tile(np.arange(20.0), (5, 1)), np.ones((5, 10))
    for duration, last in ((600, 9), (5, 4)):
        results = dict(zip(PAPER_COLUMNS, summarise(np.empty(0), [long, short], 2, duration), strict=True))
        assert results["total_throughput_mbps_max"] == last + 1
        assert results["avg_received_samples_percentage_min"] == 100 - (last + 1) / 2
        assert np.isnan(results["latency_us_mean"])
