"""Two datasets compared: each change with its interval, and a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from ddsq.advice.changes.estimates import Estimate, Paired, estimate, moved_alone
from ddsq.advice.changes.gates import Gate, parse_gates, watched
from ddsq.advice.changes.pairing import Difference, Pairs
from ddsq.advice.changes.regions import VERY_RARE, risen_region
from ddsq.advice.changes.scattered import scattered_rise
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import in_use, to_configurations, varying
from ddsq.spec.units import counted
from ddsq.store.selection import Selection

#: To pass, this share of the smaller dataset's configurations must be in both, with results.
LEAST_OVERLAP = 0.5
MOVERS_NAMED = 5


class GateResult(StrEnum):
    PASS = "pass"
    CANNOT_TELL = "cannot tell"
    REGRESSION = "regression"


@dataclass(frozen=True)
class Change:
    """Of one statistic, over all paired configurations or some. `change` is new against old, with a 90% interval."""

    gate: Gate
    region: str  #: empty for all
    members: list[int]  #: rows of `Comparison.configurations`
    change: Estimate
    finding: GateResult
    why: str = ""  #: it cannot tell

    @property
    def amount(self) -> str:
        """Such as `+25% (+21% to +30%)`."""
        if not self.members:
            return "not measured in both"
        value, low, high = map(self.gate.format, self.change)
        return f"{value} ({low} to {high})" if np.isfinite(self.change.low) else value

    @property
    def text(self) -> str:
        place = f" where {self.region}" if self.region else ""
        over = f" in {counted(len(self.members), 'configuration')}" if self.members else ""
        return f"{self.gate.statistic.column} {self.amount}{over}{place}" + (
            f": {self.why}" if self.why else ""
        )


@dataclass(frozen=True)
class Mover:
    """One of the configurations that moved furthest towards a regression. By itself, that may be noise."""

    gate: Gate
    configuration: str
    old: float  #: the median of its runs
    new: float
    severity: float  #: its change, in multiples of the gate's limit

    @property
    def text(self) -> str:
        shown = self.gate.statistic.metric.format
        return f"{self.configuration}: {shown(self.old)} to {shown(self.new)}"


@dataclass(frozen=True)
class Comparison:
    old: str
    new: str
    declarations: Declarations
    #: A row for each configuration in both: its parameters, `<statistic>_old` and `_new` (medians), and `broken`.
    configurations: pd.DataFrame
    old_count: int
    new_count: int
    gates: list[Change]  #: for what the user named
    others: list[Change]  #: for information
    movers: list[Mover]  #: for each gate, or with none for the result that moved most; furthest first
    broken: list[str]  #: the configurations that worked and now fail
    doubts: list[str]  #: why the whole cannot be a pass
    environment: list[Difference]

    @property
    def finding(self) -> GateResult:
        findings = {change.finding for change in self.gates}
        if self.broken or GateResult.REGRESSION in findings:
            return GateResult.REGRESSION
        return (
            GateResult.CANNOT_TELL if self.doubts or GateResult.CANNOT_TELL in findings else GateResult.PASS
        )

    @property
    def summary(self) -> str:
        """The answer in a sentence."""
        reasons = [change.text for change in self.gates if change.finding is self.finding]
        if self.finding is GateResult.REGRESSION:
            if self.broken:
                reasons.insert(0, f"{counted(len(self.broken), 'configuration')} worked before and not now")
            return f"Regression: {'; '.join(reasons)}."
        if self.finding is GateResult.CANNOT_TELL:
            return f"Cannot tell, so this is not a pass: {'; '.join([*self.doubts, *reasons])}."
        return f"No regression: {'; '.join(reasons)}." if reasons else "Every test that worked still works."


def compare_selections(
    names: tuple[str, str], old: Selection, new: Selection, fail_if: Sequence[str], doubts: Sequence[str] = ()
) -> Comparison:
    pairs = Pairs(old, new)
    gates = parse_gates(fail_if, pairs.declarations)
    in_both = [
        column
        for column in pairs.declarations.statistics
        if all(column in rows and rows[column].notna().any() for rows in (pairs.old, pairs.new))
    ]
    named = {gate.statistic.column for gate in gates}
    others = watched(pairs.declarations, [column for column in in_both if column not in named])
    broken = pairs.broken([gate.statistic for gate in gates or others])
    table = pairs.configurations[in_use(pairs.declarations, pairs.configurations)].assign(broken=broken)
    for gate in (*gates, *others):
        for side, values in zip(("old", "new"), pairs.values(gate.statistic), strict=True):
            table[f"{gate.statistic.column}_{side}"] = values.groupby(level=0).median()
    if len(pairs) < max(1, LEAST_OVERLAP * min(pairs.old_count, pairs.new_count)):
        doubts = [*doubts, f"too little overlap, as {counted(len(pairs), 'configuration')} can be paired"]
    return Comparison(
        *names,
        pairs.declarations,
        table,
        pairs.old_count,
        pairs.new_count,
        gates=[change for gate in gates for change in _changes(pairs, gate)],
        others=[change for gate in others for change in _changes(pairs, gate)],
        movers=_all_movers(pairs, gates, others, table),
        broken=_described(pairs, np.flatnonzero(broken)),
        doubts=list(doubts),
        environment=pairs.environment,
    )


def _all_movers(pairs: Pairs, gates: list[Gate], others: list[Gate], table: pd.DataFrame) -> list[Mover]:
    if gates:
        return [mover for gate in gates for mover in _movers(pairs, gate, table)]
    by_result = filter(None, (_movers(pairs, gate, table) for gate in others))
    return max(by_result, key=lambda movers: movers[0].severity, default=[])


def _movers(pairs: Pairs, gate: Gate, table: pd.DataFrame) -> list[Mover]:
    usable, paired = pairs.paired(gate)
    members = np.flatnonzero(usable)
    old, new = (table[f"{gate.statistic.column}_{side}"].to_numpy()[members] for side in ("old", "new"))
    moved = np.flatnonzero((paired.changes > 0) & (new > old if gate.direction > 0 else new < old))
    furthest = moved[np.argsort(-paired.changes[moved], kind="stable")[:MOVERS_NAMED]]
    return [
        Mover(gate, text, float(old[each]), float(new[each]), float(paired.changes[each] / (gate.limit or 1)))
        for text, each in zip(_described(pairs, members[furthest]), furthest, strict=True)
    ]


def _changes(pairs: Pairs, gate: Gate) -> list[Change]:
    """Over all configurations; then, unless all regressed, over those that did by themselves."""
    usable, paired = pairs.paired(gate)
    members = np.flatnonzero(usable)
    if len(members) < max(1, LEAST_OVERLAP * len(pairs)):
        why = f"only {len(members)} of {len(pairs)} have it on both sides, on enough samples" if pairs else ""
        if not len(members):
            return [Change(gate, "", [], Estimate(np.nan, -np.inf, np.inf), GateResult.CANNOT_TELL, why)]
    else:
        why = ""
    overall = estimate(paired)
    if overall.change > gate.limit and overall.low > 0:
        return [_change(gate, "", members, overall, GateResult.REGRESSION)]
    if not why and overall.high > gate.limit:
        lack = "too much noise" if np.isfinite(overall.high) else "too few tests to show the noise"
        why = f"{lack}; add configurations, or set repeats"
    changes = [_change(gate, "", members, overall, GateResult.CANNOT_TELL if why else GateResult.PASS, why)]
    for region, chosen in _risen(pairs, members, paired, gate.limit):
        changes.append(
            _change(gate, region, members[chosen], estimate(paired.of(chosen)), GateResult.REGRESSION)
        )
    return changes


def _risen(pairs: Pairs, members: np.ndarray, paired: Paired, limit: float) -> list[tuple[str, np.ndarray]]:
    """Regions that rose; or else scattered configurations. Each comes with its mask over `members`."""
    found: list[tuple[str, np.ndarray]] = []
    left = np.full(len(members), True)
    configurations = pairs.configurations.take(members)
    together = scattered_rise(paired.changes, limit)
    while region := risen_region(
        pairs.parameters,
        configurations[left],
        paired.changes[left],
        limit,
        not found and bool(together.any()),
    ):
        chosen = np.full(len(members), False)
        chosen[left] = region.members
        found.append((region.text, chosen))
        left &= ~chosen
    scattered = moved_alone(paired, 5 * VERY_RARE) & (paired.changes > limit)
    if not found:
        scattered |= together
    if (scattered := scattered & left).any():
        described = _described(pairs, members[scattered])
        more = f", or {len(described) - 8} more" if len(described) > 8 else ""
        found.append((", or ".join(f"({each})" for each in described[:8]) + more, scattered))
    return found


def _change(
    gate: Gate, region: str, members: np.ndarray, rise: Estimate, finding: GateResult, why: str = ""
) -> Change:
    change = rise if gate.direction > 0 else Estimate(-rise.change, -rise.high, -rise.low)
    return Change(gate, region, members.tolist(), change, finding, why)


def _described(pairs: Pairs, members: np.ndarray) -> list[str]:
    frame = pairs.configurations
    telling = varying(frame, list(frame.columns)) or in_use(pairs.declarations, frame)
    chosen = to_configurations(pairs.declarations, frame.take(members)[telling])
    return [pairs.declarations.describe(each) for each in chosen] or ["the defaults"][: len(members)]
