"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
DatasetName = Annotated[str, typer.Argument(metavar="NAME", help="The campaign or dataset.")]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write everything, as .csv or .parquet.")
]
Where = Annotated[list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Use only these results.")]
Pool = Annotated[
    bool, typer.Option("--pool", help="Treat different testbeds, workloads and shaping as alike.")
]


def parse_where(texts: list[str] | None) -> dict[str, str]:
    pairs = (text.partition("=") for text in texts or ())
    return {column.strip(): value.strip() for column, _, value in pairs}
