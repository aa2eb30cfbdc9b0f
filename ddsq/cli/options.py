"""Arguments and options that several commands share."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ddsq.errors import UnknownParameterError

#: The exit code when the answer is no: a regression, or nothing confirmed.
ANSWER_IS_NO = 3

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
DatasetName = Annotated[str, typer.Argument(metavar="NAME", help="The campaign or dataset.")]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write everything, as .csv or .parquet.")
]
Where = Annotated[list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Use only these results.")]
Pool = Annotated[
    bool, typer.Option("--pool", help="Treat results of different testbeds and latency counts as alike.")
]
Require = Annotated[
    list[str] | None,
    typer.Option(metavar="BOUND", help="Such as 'p99<=50ms' or 'sub_count>=10'. Repeatable."),
]
Maximise = Annotated[
    str | None, typer.Option("--maximise", "--maximize", metavar="COLUMN", help="Prefer the most of this.")
]
Minimise = Annotated[
    str | None, typer.Option("--minimise", "--minimize", metavar="COLUMN", help="Prefer the least of this.")
]
Candidates = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Consider only the configurations in this table.")
]
Chance = Annotated[
    float | None, typer.Option(help="The least chance of meeting the requirements.  [default: 0.8]")
]
Extrapolate = Annotated[
    bool, typer.Option("--extrapolate", help="Also consider what lies outside the measured range.")
]
ModelKind = Annotated[
    str | None, typer.Option("--model", help="auto, forest or linear.  [default: the kind trained last]")
]


def parse_where(texts: list[str] | None) -> dict[str, str]:
    pairs = (text.partition("=") for text in texts or ())
    return {column.strip(): value.strip() for column, _, value in pairs}


class ParameterFlags(TyperCommand):
    """A command that also takes a flag for any parameter, since only the dataset knows which there are."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_value = self._own_options(ctx)
        flags: dict[str, str] = {}
        own, words = [], iter(args)
        for word in words:
            option, equals, value = word.partition("=")
            if word == "--":
                own += [word, *words]
            elif option in takes_value or not option.startswith("--"):
                own.append(word)
                if takes_value.get(word) and (following := next(words, None)) is not None:
                    own.append(following)
            else:
                value = value if equals else next(words, "--")
                if value.startswith("--") and not ctx.resilient_parsing:
                    ctx.fail(f"{option} is not an option, or needs a value{self._hint(ctx, option)}")
                flags[option.removeprefix("--").replace("-", "_")] = value
        ctx.meta[__name__] = flags
        return super().parse_args(ctx, own)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except UnknownParameterError as error:
            if error.name not in parameter_flags(ctx):
                raise
            option = f"--{error.name.replace('_', '-')}"
            ctx.fail(f"No such option: {option}{self._hint(ctx, option) or f' ({error})'}")

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        formatter.write_paragraph()
        formatter.write_text(
            "Each parameter is an option too: one value, a list or a range, as in --datalen-bytes 300KB, "
            "--sub-count 1,5,10 or --link-loss-percent 0..5."
        )
        super().format_epilog(ctx, formatter)

    def _own_options(self, ctx: Any) -> dict[str, bool]:
        """Whether each takes a value."""
        options = [each for each in self.get_params(ctx) if each.param_type_name == "option"]
        return {
            spelling: not getattr(each, "is_flag", False)
            for each in options
            for spelling in (*each.opts, *each.secondary_opts)
        }

    def _hint(self, ctx: Any, option: str) -> str:
        close = get_close_matches(option, self._own_options(ctx), 1, cutoff=0.8)
        return f"; did you mean {close[0]}?" if close else ""


def parameter_flags(context: typer.Context) -> dict[str, str]:
    """What a `ParameterFlags` command was given, as typed, by parameter."""
    return dict(context.meta[__name__])


def flags_as_requirements(context: typer.Context) -> list[str]:
    """Such as `sub_count=1..25`."""
    return [f"{name}={value}" for name, value in parameter_flags(context).items()]
