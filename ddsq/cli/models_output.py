"""How `train`, `evaluate` and `reproduce` print."""

import math
from typing import TYPE_CHECKING

from ddsq.cli.output import note, print_table

if TYPE_CHECKING:
    import pandas as pd


def print_trained(trained: "pd.DataFrame") -> None:
    print_table(
        ("metric", "model", "results", "configurations", "log error", "R2"),
        (
            (
                row.metric,
                row.model,
                f"{row.rows:,}",
                f"{row.configurations:,}",
                *map(_score, (row.log_error, row.r2)),
            )
            for row in trained.itertuples()
        ),
    )
    print(
        "Scores are on held-out configurations, for a distribution's mean. A log error of 0.1 is about 10%."
    )


def print_evaluation(scores: "pd.DataFrame") -> None:
    limits, inside, outside = (scores.attrs[key] for key in ("inside", "inside_rows", "outside_rows"))
    print(f"Inside {' and '.join(limits) or 'no boundary'}: {inside:,} results. Outside: {outside:,}.\n")
    titles = {
        "interpolation": "Interpolation: five folds inside, grouped by configuration",
        "extrapolation": "Extrapolation: trained inside, tested outside",
    }
    for split, part in scores.groupby("split", sort=False):
        lines = [
            (
                *(
                    ("", "", "")
                    if place
                    else (f"{metric}_{statistic}".rstrip("_"), f"{row.rows:,}", _score(row.noise))
                ),
                *(row.model, _score(row.log_error), _score(row.r2), _number(row.rmse), f"{row.coverage:.0%}"),
            )
            for (metric, statistic), models in part.groupby(["metric", "statistic"], sort=False)
            if statistic in ("", "mean", scores.attrs["worst_tail"][metric])
            for place, row in enumerate(models.itertuples())
        ]
        print_table(
            ("statistic", "rows", "noise", "model", "log error", "R2", "RMSE", "covered"),
            lines,
            titles[split],
        )
    print("Noise is the log error between repeats: the floor. Covered is the share within the 90% interval.")
    print("-o FILE or --json gives all seven of the paper's scores for every statistic.")
    if not outside:
        note("no result lies outside the boundary, so extrapolation was not scored")


def print_reproduction(scores: "pd.DataFrame") -> None:
    print_table(
        ("statistic", "model", "split", "published", "ours", "rows", "transform"),
        (
            (
                f"{cell['metric']}_{cell['statistic']}",
                cell["model"],
                cell["split"],
                *(f"{_score(cell[f'{by}r2'])} ({_number(cell[f'{by}rmse'])})" for by in ("published_", "")),
                f"{cell['rows']:,}",
                cell["transform"],
            )
            for cell in scores.attrs["table"]
        ),
        "Table I: R2 (RMSE)",
    )
    reasons = scores.loc[scores["failed"] != "", "failed"].value_counts()
    failed = "; ".join(f"{count:,} failed: {reason}" for reason, count in reasons.items())
    print(f"{len(scores):,} rows of scores; {failed or 'none failed'}.")
    print(
        "As in the paper, each cell takes the transform that is best on its test rows, repeats of a test row"
    )
    print("may be in training, and `log` drops rows that hold a zero. `ddsq evaluate` does none of this.")


def _number(value: float) -> str:
    """Three significant figures, or the whole number."""
    if value < 5e-4:
        return "0"
    return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"


def _score(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.2f}" if abs(value) < 1000 else f"{value:.0e}"
