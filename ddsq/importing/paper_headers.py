"""The headers under which the paper, AutoPerf and people put results."""

from ddsq.importing.summarised import AUTOPERF_SERIES
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import PERCENTILES, STATISTICS
from ddsq.spec.standard import PAPER_METRICS
from ddsq.workloads.perftest.statistics import PAPER_COLUMNS, SECOND

#: The result column that each plain header of the paper's or AutoPerf's stands for. Ids rest on these alone.
ORIGINAL_HEADERS = {column: column for column in PAPER_COLUMNS} | {
    f"{kind}_{theirs}_{ending}_{statistic}": f"{kind}_{ours}_{statistic}"
    for theirs, ours in zip(AUTOPERF_SERIES, SECOND, strict=True)
    for kind, ending in (("avg", "per_sub"), ("total", "over_subs"))
    for statistic in STATISTICS
}
_STATISTIC_WORDS = {
    **dict.fromkeys(("avg", "ave", "average"), "mean"),
    **dict.fromkeys(("sd", "stdev", "stddev"), "std"),
    "median": "50",
    "minimum": "min",
    "maximum": "max",
    **{form.format(each): str(each) for each in PERCENTILES for form in ("p{}", "p{:02}", "{}th")},
}
RESULT_HEADERS = ORIGINAL_HEADERS | {
    f"{metric.name}_{word}": metric.column(statistic)
    for metric in PAPER_METRICS
    for word, statistic in _STATISTIC_WORDS.items()
}


def result_spellings(declarations: Declarations) -> dict[str, str]:
    """The result column that each header stands for, among those declared."""
    own = {column: column for column in declarations.statistics}
    return {header: column for header, column in RESULT_HEADERS.items() if column in own} | own
