"""Labels: their shared order, their numbers 1..J, and tables that have one row for each."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mcmcdsl.data import cells
from mcmcdsl.data.fields import Field, Group, folded, quoted
from mcmcdsl.errors import DataError, suggestion
from mcmcdsl.target import Floats, Ints


class LabelColumn:
    def __init__(self, field: Field) -> None:
        self.field = field
        self._distinct, self._codes = cells.labels(field)
        self.labels = {label for label in self._distinct if label is not None}

    def numbered(self, order: Sequence[str]) -> Floats:
        """Each cell's place in `order`, from 1; NaN if it is missing."""
        number = {cells.label(label): k for k, label in enumerate(order, 1)} | {None: np.nan}
        for code, label in enumerate(self._distinct):
            if label is not None and label not in number:
                place = self.field.place(int(np.argmax(self._codes == code)), self._codes.shape)
                raise DataError(
                    f"{place} holds {quoted(label)}, which is not one of {', '.join(map(quoted, order))}",
                    fix=suggestion(label, order),
                )
        return np.asarray(np.array([number[label] for label in self._distinct], float).take(self._codes))

    def row_of_each(self, order: Sequence[str]) -> Ints:
        """For a column that names each label once."""
        numbers = self.numbered(order)
        if np.isnan(numbers).any():
            raise DataError(
                f"{self.field.place(int(np.isnan(numbers).argmax()), numbers.shape)} has no label"
            )
        counts = np.bincount(numbers.astype(int) - 1, minlength=len(order))
        if (counts != 1).any():
            wrong = int(np.argmax(counts != 1))
            raise DataError(
                f"{self.field.origin} has {counts[wrong]} rows for {quoted(order[wrong])}",
                fix="Data with one value for each label needs a table with exactly one row for each.",
            )
        return np.argsort(numbers)


def sorted_labels(columns: Iterable[LabelColumn]) -> tuple[str, ...]:
    """Numbers by value, anything else by its characters."""
    origins = {label: column.field.origin for column in columns for label in column.labels}
    labels = sorted(origins)
    # Short codes such as Aa and AA differ on purpose; words do not.
    words = {label: folded(label).rstrip(".") for label in labels if not any(map(str.isdigit, label))}
    for word, count in Counter(words.values()).items():
        if count > 1 and len(word) > 2:
            first, second, *_ = (label for label in words if words[label] == word)
            raise DataError(
                f"{quoted(first)} in {origins[first]} and {quoted(second)} in {origins[second]} "
                "may be one label or two",
                fix='Spell them alike; or, if they differ, list all the labels: category("a", "b", ...).',
            )
    try:
        return tuple(sorted(labels, key=lambda label: float(label.replace(",", "."))))
    except ValueError:
        return tuple(labels)


def row_labels(field: Field, group: Group | None, keys: Sequence[str], known: set[str]) -> LabelColumn | None:
    """The labels that go with the rows of a field that has one row for each label.

    They are a column of its table, the keys of a mapping, or the index of a series. A bare array has
    none, and is in the labels' order already.
    """
    if group and group.table:
        for key in keys:
            for other in group.fields:
                if folded(other.key) == folded(key):
                    return LabelColumn(other)
        words = {label for label in known if not cells.is_number(label)}
        for other in group.fields:
            if (column := LabelColumn(other)).labels & words:
                return column
        raise DataError(
            f"{field.origin} has a value for each label, but {group.name} has no column of those labels",
            fix=f"Add a column {quoted(keys[0])}, so that its rows can be matched.",
        )
    if isinstance(field.cells, Mapping):
        return LabelColumn(Field(field.key, list(field.cells), f"the keys of {field.origin}"))
    if hasattr(field.cells, "iloc") and type(field.cells.index).__name__ != "RangeIndex":
        return LabelColumn(Field(field.key, field.cells.index, f"the index of {field.origin}"))
    return None
