"""The command line: it parses, calls and prints. Commands import what they need when they run."""

import atexit
import gc
import io
import logging
import os
import sys

import typer

from surrofem.cli import analysis, calibration, campaigns, equations, explain, models, plans, risk, studies
from surrofem.cli.stopping import INTERRUPTED, stoppable
from surrofem.core.errors import SurrofemError

app = typer.Typer(
    help="Simulation campaigns, designed experiments and surrogates for manufacturing. Try: surrofem run fixture",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    *(studies.run, studies.optimize, risk.risk, calibration.calibrate),
    *(studies.cases, studies.init, studies.solve, plans.design),
    *(campaigns.simulate, campaigns.status, campaigns.export, analysis.analyze),
    *(models.fit, models.predict, models.validate, explain.explain, equations.equation, equations.import_weights),
):
    app.command()(command)


def main() -> None:
    """Exit codes: 0 done, 1 the work failed, 2 bad input, 130 interrupted."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows gives pipes and files a code page that lacks most letters
            # Unbuffered lines make a closed pipe show inside the command, where Typer ends quietly on it.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    log = logging.getLogger("surrofem")
    log.handlers, log.level, log.propagate = [logging.StreamHandler()], logging.INFO, False
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # the default one holds on to hundreds of megabytes
    gc.set_threshold(20_000)  # importing and compiling make millions of objects, and next to no garbage
    try:
        with stoppable():
            app(prog_name="surrofem")
    except SurrofemError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except MemoryError:
        sys.exit("Error: there is not enough memory; ask for fewer runs, a coarser mesh or a smaller model.")
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            print("Stopped. Finished runs are stored; the same command, without --fresh, goes on.", file=sys.stderr)
        raise
    finally:
        atexit.register(gc.freeze)  # or the interpreter's last collections walk through every library's objects
