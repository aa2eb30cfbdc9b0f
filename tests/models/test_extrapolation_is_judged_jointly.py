from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import ddsq
from ddsq.models.ranges import TrainingRange
from tests.models.simulated import PAPER, numbers_table, papers
from tests.support.output import simulated_table


def flagged(measured, frame):
    return [" ".join(row.index[row]) for _, row in measured.outside(frame).iterrows()]


def test_many_publishers_with_many_subscribers_is_flagged_if_they_never_met():
    rows = simulated_table(90).query("pub_count <= 3 or sub_count <= 3")
    rows = rows.query("pub_count > 3 or sub_count > 3")
    ddsq.import_results(rows, "lab")
    ddsq.train("lab", "linear", "latency_us")
    predicted = ddsq.predict(
        "lab", papers((1000, 8, 8, 1, 0, 0), (1000, 8, 2, 1, 0, 0), (1000, 2, 8, 1, 0, 0))
    )
    assert predicted["extrapolated_in"].tolist() == ["pub_count sub_count", "", ""]
    assert "pub_count and sub_count together" in " ".join(predicted.attrs["notes"])


def test_a_small_grid_that_varies_one_count_at_a_time_has_an_unmeasured_corner():
    counts = [(count, 1) for count in (1, 2, 5, 10, 20)] + [(1, count) for count in (2, 5, 10, 20)]
    rows = papers(*((length, *pair, 1, 0, 0) for length in (100, 10_000) for pair in counts))
    asked = papers((1000, 10, 10, 1, 0, 0), (1000, 15, 1, 1, 0, 0), (1000, 21, 1, 1, 0, 0))
    assert flagged(TrainingRange.of(PAPER, rows), asked) == ["pub_count sub_count", "", "pub_count"]


def test_a_corner_of_three_parameters_is_flagged():
    grid = papers(*product((100, 1000, 10_000, 60_000), (1, 2, 5, 10), (1, 2, 5, 10), (0, 1), (0,), (0,)))
    rows = grid.query("datalen_bytes < 10000 or pub_count < 5 or sub_count < 5")
    asked = papers((30_000, 8, 8, 1, 0, 0), (100, 8, 8, 1, 0, 0))
    assert flagged(TrainingRange.of(PAPER, rows), asked) == ["datalen_bytes pub_count sub_count", ""]


@pytest.mark.parametrize("width", [6, 20])
@pytest.mark.parametrize("count", [64, 256])
@pytest.mark.parametrize("spread", [False, True])
def test_further_draws_of_an_ordinary_sample_are_not_flagged(width, count, spread):
    fresh, shares = numbers_table(1000, width, seed=0)[0], []
    for seed in range(1, 5):
        rows, declarations = numbers_table(count, width, seed)
        if spread:
            points = qmc.Sobol(width, rng=np.random.default_rng(seed)).random(count)
            rows = pd.DataFrame(points, columns=rows.columns)
        measured = TrainingRange.of(declarations, rows)
        shares.append(measured.outside(fresh).any(axis=1).mean())
        assert measured.outside(fresh.assign(p0=1.2))["p0"].all()
    assert np.mean(shares) < 0.05
