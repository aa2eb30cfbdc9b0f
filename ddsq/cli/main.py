"""Puts the commands together, and turns errors into one message and a non-zero exit."""

import signal
import sys

import typer

from ddsq.cli import advice, campaigns, data, demo, models, report, roles
from ddsq.cli.output import note
from ddsq.errors import DdsqError

app = typer.Typer(
    help="Measure a few DDS configurations, predict the rest, and recommend one.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, and with them secrets
    rich_markup_mode=None,
)
for module in (demo, campaigns, roles, data, demo, models, advice, report):
    app.add_typer(module.app)


def main() -> None:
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
