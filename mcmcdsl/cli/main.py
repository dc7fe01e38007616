"""The entry point. It turns every outcome into a message and an exit status.

Commands import what they need when they run, so that `--help` and mistyped options answer at once.
"""

import gc
import os
import sys
from collections.abc import Sequence

import click

from mcmcdsl import __version__
from mcmcdsl.cli import kernel, models, predictions, report, sampling
from mcmcdsl.cli.streams import INTERRUPTED, REFUSED, tell
from mcmcdsl.errors import UserError


@click.group(
    commands=[
        sampling.sample,
        sampling.resume,
        sampling.summary,
        report.report,
        predictions.predict,
        predictions.export,
        models.check,
        models.show,
        models.optimize,
        kernel.kernel,
        models.examples,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(__version__, prog_name="mcmcdsl")
def commands() -> None:
    """Write a probability model in a few lines, and sample it with native code.

    Exit status: 0 done; 2 bad model, data or options; 3 the result should not be trusted; 130 interrupted.
    """


def run(arguments: Sequence[str] | None = None) -> int:
    try:
        return commands.main(arguments, prog_name="mcmcdsl", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
    except (click.Abort, KeyboardInterrupt):
        tell("Interrupted.")
        return INTERRUPTED
    except UserError as error:
        tell(str(error) if error.span and error.source else f"error: {error}")
    except OSError as error:
        tell(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        tell("error: there is not enough memory for this model and its data")
    return REFUSED


def main() -> None:
    # Chains are the threads here, and starting BLAS's own pool would only cost time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and SymPy make many objects and little garbage; and at exit, none needs collecting.
    gc.set_threshold(100_000)
    status = run()
    gc.freeze()
    sys.exit(status)
