"""Puts the commands together, and turns errors into one message and a non-zero exit."""

import atexit
import gc
import signal
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ddsq.cli.output import note
from ddsq.errors import DdsqError

#: The commands under each heading of `--help`, by the module of this package that has them.
COMMANDS = {
    "Find settings": {"demo": ["demo"], "starting": ["init"], "tuning": ["tune"]},
    "Measure": {"campaigns": ["submit", "status", "pause", "resume", "cancel", "retry", "logs"]},
    "Ask the results": {
        "recommending": ["recommend"],
        "questions": ["capacity", "tradeoff"],
        "comparing": ["compare"],
        "suggesting": ["suggest"],
        "report": ["report"],
    },
    "Model": {"models": ["predict", "train", "evaluate", "reproduce"]},
    "Bring results in, and look after them": {
        "importing": ["import", "convert"],
        "datasets": ["datasets", "export", "rebuild"],
        "housekeeping": ["show", "exclude", "rename", "remove", "pack"],
    },
    "Run a testbed or a server": {"doctor": ["doctor"], "roles": ["worker", "flower"]},
}
_MODULE_OF = {name: module for job in COMMANDS.values() for module, names in job.items() for name in names}


class Commands(TyperGroup):
    """Loads only the command that is asked for, and lists them by job."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            for module in [_MODULE_OF[cmd_name]] if cmd_name in _MODULE_OF else set(_MODULE_OF.values()):
                holder = typer.Typer(rich_markup_mode=None, add_completion=False)
                holder.add_typer(import_module(f"ddsq.cli.{module}").app)
                self.commands.update(typer.main.get_group(holder).commands)
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _MODULE_OF))
        for heading, job in COMMANDS.items():
            names = [name for names in job.values() for name in names]
            with formatter.section(heading):
                formatter.write_dl(
                    [
                        (name.ljust(width), self.get_command(ctx, name).get_short_help_str(200))
                        for name in names
                    ]
                )


app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, and with them secrets
    rich_markup_mode=None,
    epilog="Exit codes: 0 for success, 1 for an error, 2 for wrong usage, and 3 when the answer is no.",
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"ddsq {version('ddsq')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Find DDS settings that meet your deadline, and prove them."""


def main() -> None:
    if sys.argv[1:2] not in (["worker"], ["flower"]):
        # A short command would spend a fifth of its time looking for garbage among the modules that it imports.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    for ending in (signal.SIGTERM, signal.SIGHUP):  # leave as tidily as on Ctrl-C, unless under nohup
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    try:
        app(prog_name="ddsq")
    except (DdsqError, OSError) as error:
        note(f"error: {error}")
        sys.exit(1)
    except ModuleNotFoundError as error:
        note(f"error: this command needs {error.name}, which only the full install of ddsq has")
        sys.exit(1)
