"""What every answer drawn from saturating tests must say: that it is under saturation, and how much is lost."""

import numpy as np
import pandas as pd

from ddsq.models.scale import topic_of
from ddsq.spec.declarations import Declarations, in_topic, topics_of
from ddsq.spec.metrics import SINGLE, Statistic
from ddsq.spec.standard import PAPER_PARAMETERS, RATE_HZ


def under_saturation(declarations: Declarations, configurations: pd.DataFrame) -> np.ndarray:
    """Where some publisher sends as fast as it can, as all do in the paper's tests, which have no rate."""
    rates = [in_topic(topic, RATE_HZ.name) for topic in topics_of(declarations.names) or [""]]
    rates = [name for name in rates if name in declarations.names and declarations.parameter(name).zero_means]
    if rates:
        return (configurations[rates] == 0).any(axis=1).to_numpy()
    is_like_the_paper = all(parameter.name in declarations.names for parameter in PAPER_PARAMETERS)
    return np.full(len(configurations), is_like_the_paper)


def loss_statistics(declarations: Declarations, rows: pd.DataFrame) -> list[Statistic]:
    """What tells of lost messages, for each topic: the delivered share, or else the subscribers' average loss."""
    chosen = []
    for topic in topics_of(declarations.statistics) or [""]:
        own = [each for each in declarations.metrics if topic_of(each) == topic and not each.summed]
        options = [
            Statistic(each, SINGLE) for each in own if each.kind == "delivery" and not each.distribution
        ]
        options += [Statistic(each, each.statistics[0]) for each in own if each.kind == "loss"]
        counts = {each: rows[each.column].count() for each in options if each.column in rows}
        if any(counts.values()):
            chosen.append(max(counts, key=lambda each: counts[each]))
    return chosen
