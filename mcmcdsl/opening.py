"""Opens a saved run."""

from pathlib import Path

from mcmcdsl.fit import Fit
from mcmcdsl.model import rebuild
from mcmcdsl.storage.files import PathLike, read_run


def open_run(path: PathLike) -> Fit:
    """Of a `.nc` or `.csv` file that `sample` wrote."""
    fit = Fit(*read_run(path), rebuild)
    fit.output = Path(path)
    return fit
