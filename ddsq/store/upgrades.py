"""Format 1 as format 2. Files are upgraded as they are read, and never rewritten for that alone.

Format 1 knew six parameters and thirteen metrics, kept a test's configuration in its id and the link in a label,
and had no checksums. Importing this needs no pandas.
"""

import functools
import io
import json
import re
import tokenize
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ddsq.spec.declarations import Declarations
from ddsq.spec.link import LINK_PARAMETERS, Shaping
from ddsq.spec.standard import PAPER_METRICS, PAPER_PARAMETERS, RATE_HZ, WORKLOAD
from ddsq.spec.tests import parse_autoperf_name
from ddsq.store.checks import ZIP_ERRORS
from ddsq.store.columns import BOOKKEEPING, CONDITIONS, IDENTITY, OWN_RUN, PROVENANCE, TIMING, UNRECORDED
from ddsq.store.parts import key_of

if TYPE_CHECKING:
    import pyarrow as pa

#: The result columns of format 1, in its order.
RELEASED_COLUMNS = tuple(column for metric in PAPER_METRICS for column in metric.columns)
_PART_COLUMNS = [
    *IDENTITY,
    *(parameter.name for parameter in PAPER_PARAMETERS),
    *TIMING,
    *PROVENANCE,
    "environment",
    "untrusted",
    *RELEASED_COLUMNS,
    *BOOKKEEPING,
]


@functools.cache
def released_declarations(workload: str | None = None) -> Declarations:
    """What every workload of format 1 had. All its tests were saturating."""
    parameters = [*PAPER_PARAMETERS, RATE_HZ, *LINK_PARAMETERS.values()]
    if workload:
        parameters.append(WORKLOAD.but(choices=[workload], default=workload))
    return Declarations(parameters=tuple(parameters), metrics=PAPER_METRICS)


def is_released_participant(workload: str, version: str) -> bool:
    """Format 1 measured `cyclone` with a Python program, and recorded only the library's version."""
    return workload == "cyclone" and bool(re.fullmatch(r"[\d.]+", version))


def distortion(link: Shaping) -> str | None:
    """Why a run of format 1 on this link is not to be trusted, if it is not."""
    if link.rate and len(link.configuration) > 1:
        cause = "dropped packets instead of holding the sender back"
    elif link.jitter:
        cause = "reordered packets, which counts as loss"
    else:
        return None
    return f"not trusted: the link that an earlier ddsq made for this test {cause}"


def _link_values(link: Shaping) -> dict[str, Any]:
    return {parameter.name: getattr(link, key) for key, parameter in LINK_PARAMETERS.items()}


def upgraded_run(manifest: dict[str, Any]) -> dict[str, Any]:
    """The manifest of a run. Both workloads printed Perftest's format. Raises InputError or KeyError."""
    manifest = dict(manifest)
    test = parse_autoperf_name(manifest["test"])
    link = Shaping.parse(manifest.pop("shaping"))
    declarations = released_declarations(manifest["workload"])
    return manifest | {
        "format": 2,
        "configuration": declarations.complete({**test.configuration, **_link_values(link)}),
        "duration_sec": test.duration_sec,
        "latency_count": test.latency_count,
        "declarations": declarations,
        "reader": "perftest",
        "distrust": distortion(link),
    }


def is_whole_part(table: "pa.Table", keys: Sequence[int] | None) -> bool:
    """What can be checked with no checksum: the columns, the text, and the ids against the index."""
    table.validate(full=True)
    if table.column_names != _PART_COLUMNS:
        return False
    if any(table[name].null_count for name in ("result_id", "untrusted", *CONDITIONS, *BOOKKEEPING)):
        return False
    return keys is None or [key_of(result_id) for result_id in table["result_id"].to_pylist()] == list(keys)


def upgraded_part(table: "pa.Table") -> "tuple[pa.Table, dict[str, Declarations]]":
    """A part's rows, with the link as columns, and their declarations. Raises InputError or KeyError."""
    import pyarrow as pa

    labels = table["shaping"].to_pylist()
    links = {label: Shaping() if label == UNRECORDED else Shaping.parse(label) for label in set(labels)}
    values = {label: _link_values(link) for label, link in links.items()}
    for parameter in LINK_PARAMETERS.values():
        column = [values[label][parameter.name] for label in labels]
        table = table.append_column(
            parameter.name, pa.array(column, "str" if parameter.is_text else "double")
        )
    table = table.append_column(RATE_HZ.name, pa.repeat(0.0, len(table)))

    sources = table["source"].to_pylist()
    causes = {label: distortion(link) or "" for label, link in links.items()}
    notes = [
        causes[label] if source == OWN_RUN else "" for source, label in zip(sources, labels, strict=True)
    ]
    everything = " ".join(metric.name for metric in PAPER_METRICS)
    untrusted = [
        everything if note else earlier
        for note, earlier in zip(notes, table["untrusted"].to_pylist(), strict=True)
    ]
    table = table.drop_columns("untrusted").append_column("untrusted", pa.array(untrusted, "str"))
    table = table.append_column("notes", pa.array(notes, "str"))
    workloads = table["workload"].unique().to_pylist()
    return table, {workload: released_declarations(workload) for workload in workloads}


def upgraded_bundle_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """One test or table in the manifest of an import bundle."""
    entry = dict(entry)
    entry["options"] = {"duration_sec": entry.pop("duration_sec")}
    for fields in entry["rows"].values():
        if named := re.match(r"(\d+SEC_\w+LC)[.~]", fields["result_id"]):
            fields["test"] = named[1]  # with no digest of its link
    return entry


def released_model_request(content: bytes) -> dict[str, Any] | None:
    """The `where` and `pool` that a model of format 1 was trained with; None if it is no such model, or damaged."""
    import numpy as np

    try:
        arrays = np.load(io.BytesIO(content), allow_pickle=False)
        if arrays["format"] != 1:
            return None
        record = json.loads(arrays["model"].tobytes())["record"]
        return {"where": record["where"], "pool": record["pool"]}
    except (*ZIP_ERRORS, IndexError, SyntaxError, tokenize.TokenError):  # numpy parses its headers as Python
        return None
