"""The application, and the one place where an exception becomes a message."""

import atexit
import gc
import json
import logging
import signal
import sys
from typing import Annotated

import typer
import typer.core

from sitekit.system.imports import enable_fast_imports
from sitekit_calibration.errors import InputError
from sitekit_cli.commands import analysis, calibration, coordinator, data, federation, models, prediction, training
from sitekit_cli.output import print_sanitized

# Importing rich would double the time of --help. With only `rich_markup_mode`, typer still imports it.
typer.core.HAS_RICH = False
app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for module in (training, data, calibration, prediction, analysis, federation):
    app.add_typer(module.app)
app.add_typer(models.app, name="models")
app.add_typer(coordinator.app, name="coordinator")


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print_sanitized(f"sitekit {version('sitekit')}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Calibrated resistance calls, such as MRSA or MSSA, from MALDI-TOF spectra. For research and local validation."""


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_sanitized(self.format(record), to_stderr=True)


def main() -> None:
    """Run the command line. Unusable input exits with status 1."""
    for package in ("sitekit", "sitekit_cli", "sitekit_client", "sitekit_server"):
        logger = logging.getLogger(package)
        logger.handlers = [_StderrHandler()]
        logger.propagate = False
        logger.setLevel(logging.INFO)
    # As an exception, so that a service which is told to stop closes its files and ends its children.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    # The collection at exit traverses every imported library, which takes a sixth of a plate's time.
    atexit.register(gc.freeze)
    enable_fast_imports()
    try:
        app(prog_name="sitekit")
    except (InputError, OSError) as error:
        message = (
            f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else str(error)
        )
        print_sanitized(f"Error: {message}", to_stderr=True)
        if "--json" in sys.argv:
            print(json.dumps({"error": message}))
        sys.exit(1)
