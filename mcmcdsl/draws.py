"""Draws by name, with their summary: what a fit and a prediction have in common."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mcmcdsl.errors import suggestion
from mcmcdsl.report.table import annealing_lines, headline, summary_table
from mcmcdsl.runs.run import Run
from mcmcdsl.runs.summary import COLUMNS, summarise
from mcmcdsl.storage.layout import typed
from mcmcdsl.storage.spreadsheet import draw_columns
from mcmcdsl.target import Variable


class Draws:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.output: Path | None = None  # where it was last saved

    def __getitem__(self, name: str) -> np.ndarray:
        """The draws, shaped (chain, draw, ...). The array is the caller's own."""
        if name in self.run.moments:
            raise KeyError(f"The draws of `{name}` were not kept; fit.mean and fit.sd give its moments.")
        integer = self._variable(name).integer
        return typed(self.run.draws[name].copy(), integer)

    def __iter__(self) -> Iterator[str]:
        return iter(self.run.draws)

    def __repr__(self) -> str:
        verdict = ["Do not trust these draws:", *self.problems] if self.problems else []
        return "\n".join(
            [headline(self.run), summary_table(summarise(self.run)), *annealing_lines(self.run), *verdict]
        )

    @property
    def problems(self) -> list[str]:
        """Why the draws should not be trusted."""
        return self.run.problems + ["The run was interrupted."] * self.run.interrupted

    def mean(self, name: str) -> Any:
        """In the variable's own shape, whether or not its draws were kept."""
        return self._statistic(name, "mean")

    def sd(self, name: str) -> Any:
        return self._statistic(name, "sd")

    def summary(self) -> Any:
        """A pandas frame with a row for each element."""
        import pandas

        summary = summarise(self.run)
        return pandas.DataFrame(summary.values(), index=summary.names(), columns=list(COLUMNS))

    def to_pandas(self) -> Any:
        """A row for each draw: its chain, its number, and each element."""
        import pandas

        header, blocks = draw_columns(self.run)
        return pandas.concat(map(pandas.DataFrame, blocks), axis=1).set_axis(header, axis=1).copy()

    def _variable(self, name: str) -> Variable:
        known = {variable.name: variable for variable in self.run.variables}
        if name not in known:
            raise KeyError(f"The run recorded no `{name}`. {suggestion(str(name), known)}".strip())
        return known[name]

    def _statistic(self, name: str, column: str) -> Any:
        shape = self._variable(name).shape
        return getattr(summarise(self.run).statistics[name], column).reshape(shape).copy()[()]
