"""The commands that compute from the draws of a saved run."""

import click

from mcmcdsl.cli.streams import tell

force_option = click.option("--force", is_flag=True, help="Replace the --output file if it exists.")


@click.command()
@click.argument("path", metavar="RUN")
@click.option("--output", metavar="FILE", required=True, help="A .nc or .csv file.")
@force_option
def export(path: str, output: str, force: bool) -> None:
    """Copy a run to .csv, or to .nc with its pointwise log-likelihood."""
    from mcmcdsl.opening import open_run
    from mcmcdsl.storage.files import Destination

    destination = Destination.checked(output, force)
    tell(f"Saved {open_run(path).save_to(destination, log_likelihood=not destination.is_table)}")
